"""The models in stock PyTorch, on padded batches.

Reads a list of cases. For each, loads sweepr's weights and writes the logits and the gradients beside them.
"""

import json
import math
import sys

import torch
from safetensors.torch import load_file, save_file
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

START, END, IGNORED = 0, 1, -100
BLANK = IGNORED


def pad(rows, value=0):
    return pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=value)


def padding(rows):
    return pad([[token == BLANK for token in row] for row in rows], True)


def hiding(hidden):
    return torch.zeros(hidden.shape).masked_fill(hidden, -math.inf)


def call(module, weights, names, *args, **kwargs):
    """Runs a stock module with sweepr's tensors in the place of all its own."""
    given = {}
    for own, stock in module.named_parameters():
        prefix = next(prefix for prefix in names if own.startswith(prefix))
        parts = [name + own[len(prefix) :] for name in names[prefix].split()]
        # A stock layer has biases everywhere or nowhere.
        is_absent = own.endswith("bias") and parts[0] not in weights
        given[own] = torch.zeros_like(stock) if is_absent else torch.cat([weights[part] for part in parts])
    return torch.func.functional_call(module, given, args, kwargs, strict=True)


def linear(weights, name, x):
    return nn.functional.linear(x, weights[f"{name}.weight"], weights.get(f"{name}.bias"))


def angles(length, dim):
    return torch.arange(length)[:, None] / 10_000 ** (torch.arange(0, dim, 2) / dim)


class RotaryAttention(nn.MultiheadAttention):
    """PyTorch has no rotary positions, so this one is written out."""

    def forward(self, x, _key, _value, attn_mask, key_padding_mask, **_):
        projected = nn.functional.linear(x, self.in_proj_weight, self.in_proj_bias)
        q, k, v = (part.unflatten(2, (self.num_heads, -1)).transpose(1, 2) for part in projected.chunk(3, 2))
        angle = angles(x.size(1), self.head_dim)

        def turn(t):
            a, b = t[..., 0::2], t[..., 1::2]
            return torch.stack([a * angle.cos() - b * angle.sin(), a * angle.sin() + b * angle.cos()], 4).flatten(3)

        scores = turn(q) @ turn(k).mT / math.sqrt(self.head_dim) + attn_mask + key_padding_mask[:, None, None]
        return self.out_proj((scores.softmax(3) @ v).transpose(1, 2).flatten(2)), None


class VectorAttention(nn.MultiheadAttention):
    """Nor has it relative positions on keys and values. `vectors` are those two, for each query and key."""

    def forward(self, x, _key, _value, attn_mask, key_padding_mask, **_):
        projected = nn.functional.linear(x, self.in_proj_weight, self.in_proj_bias)
        q, k, v = (part.unflatten(2, (self.num_heads, -1)) for part in projected.chunk(3, 2))
        on_keys, on_values = (part.unflatten(2, (self.num_heads, -1)) for part in self.vectors)
        scores = torch.einsum("bthd,tshd->bhts", q, on_keys)
        scores = scores + torch.einsum("bthd,bshd->bhts", q, k) / math.sqrt(self.head_dim)
        weights = (scores + attn_mask + key_padding_mask[:, None, None]).softmax(3)
        context = torch.einsum("bhts,bshd->bthd", weights, v) + torch.einsum("bhts,tshd->bthd", weights, on_values)
        return self.out_proj(context.flatten(2)), None


def stack(weights, name, config, rows, causal, memory=None):
    dim, heads, tokens = config["dim"], config["heads"], pad(rows).clamp_min(START)
    length, limit = tokens.size(1), config["max_distance"]
    distances = (torch.arange(length)[None] - torch.arange(length)[:, None]).clamp(-limit, limit) + limit
    x = weights[f"{name}.words.weight"][tokens]
    mask = nn.Transformer.generate_square_subsequent_mask(length) if causal else torch.zeros(length, length)
    if config["positions"] == "learned":
        x = x + weights[f"{name}.positions.weight"][:length]
    elif config["positions"] == "sinusoidal":
        angle = angles(length, dim)
        x = x + torch.stack([angle.sin(), angle.cos()], 2).flatten(1)
    elif config["positions"] == "relative":
        bias = weights[f"{name}.distances.weight"][distances]
        mask = (mask + bias.permute(2, 0, 1)).repeat(len(rows), 1, 1)
    norm = nn.LayerNorm(dim, bias=config["norm_bias"])
    if config["embedding_norm"] and not causal:
        x = call(norm, weights, {"": f"{name}.embedding_norm."}, x)

    options = {"dropout": 0.0, "batch_first": True, "bias": config["norm_bias"]}
    kind = nn.TransformerDecoderLayer if memory else nn.TransformerEncoderLayer
    layer = kind(dim, heads, config["feedforward"], norm_first=config["norm"] == "pre", **options)
    if config["positions"] == "rotary":
        layer.self_attn = RotaryAttention(dim, heads, **options)
    if config["positions"] == "relative_vectors":
        layer.self_attn = VectorAttention(dim, heads, **options)
        layer.self_attn.vectors = [weights[f"{name}.{part}_distances"][distances] for part in ("key", "value")]
    for depth in range(config["layers"]):
        at = f"{name}.layers.{0 if config['shared_layers'] else depth}"
        names = {
            "self_attn.in_proj_": f"{at}.self.qkv.",
            "self_attn.out_proj.": f"{at}.self.out.",
            "multihead_attn.in_proj_": f"{at}.cross.q. {at}.cross.kv.",
            "multihead_attn.out_proj.": f"{at}.cross.out.",
            "linear1.": f"{at}.feed.up.",
            "linear2.": f"{at}.feed.down.",
            "norm1.": f"{at}.self.norm.",
            "norm2.": f"{at}.cross.norm." if memory else f"{at}.feed.norm.",
            "norm3.": f"{at}.feed.norm.",
        }
        own_padding = hiding(padding(rows))
        arguments = (memory[0], mask, None, own_padding, memory[1]) if memory else (mask, own_padding)
        x = call(layer, weights, names, x, *arguments)
    if config["norm"] == "pre":
        x = call(norm, weights, {"": f"{name}.norm."}, x)
    return x


def transformer(weights, config, inputs, prefixes):
    memory = stack(weights, "encoder", config, inputs, False), hiding(padding(inputs))
    return linear(weights, "out", stack(weights, "decoder", config, prefixes, True, memory))


def causal(weights, config, inputs, prefixes):
    states = stack(weights, "body", config, [a + b for a, b in zip(inputs, prefixes, strict=True)], True)
    wanted = [row[len(a) : len(a) + len(b)] for row, a, b in zip(states, inputs, prefixes, strict=True)]
    return linear(weights, "out", pad_sequence(wanted, batch_first=True))


def gru(weights, config, inputs, prefixes):
    dim, layers = config["dim"], config["layers"]
    encoder = nn.GRU(dim, dim // 2, layers, batch_first=True, bidirectional=True)
    names = {
        f"{tensor}_l{layer}{suffix}": f"encoder.{layer}.{direction}.{tensor}"
        for suffix, direction in (("_reverse", "backward"), ("", "forward"))
        for layer in range(layers)
        for tensor in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
    }
    embedded = weights["input_words.weight"][pad(inputs)]
    packed = pack_padded_sequence(embedded, [len(row) for row in inputs], batch_first=True, enforce_sorted=False)
    memory, _ = pad_packed_sequence(call(encoder, weights, names, packed)[0], batch_first=True)

    context = torch.zeros(len(inputs), dim)
    states, logits = [context] * layers, []
    for words in weights["output_words.weight"][pad(prefixes)].unbind(1):
        x = torch.cat([words, context], 1)
        for layer in range(layers):
            x = states[layer] = call(nn.GRUCell(x.size(1), dim), weights, {"": f"decoder.{layer}."}, x, states[layer])
        attention = (torch.einsum("bsd,bd->bs", memory, x) + hiding(padding(inputs))).softmax(1)
        context = torch.einsum("bs,bsd->bd", attention, memory)
        logits.append(linear(weights, "out", linear(weights, "merge", torch.cat([x, context], 1))))
    return torch.stack(logits, 1)


def check(case):
    weights = {name: tensor.requires_grad_() for name, tensor in load_file(case["weights"]).items()}
    prefixes = [[START, *output[:-1]] for output in case["outputs"]]
    model = {"transformer": transformer, "causal": causal, "gru": gru}[case["config"]["arch"]]
    inputs = [[START, *row, END] if case["config"]["encoder"] == "original" else row for row in case["inputs"]]
    logits, targets = model(weights, case["config"], inputs, prefixes), pad(case["outputs"], IGNORED)
    nn.functional.cross_entropy(logits.transpose(1, 2), targets, ignore_index=IGNORED, reduction="sum").backward()
    results = {name: tensor.grad.contiguous() for name, tensor in weights.items()}
    unpadded = torch.cat([row[: len(prefix)] for row, prefix in zip(logits, prefixes, strict=True)])
    save_file({"logits": unpadded.detach(), **results}, case["results"])


cases = json.load(sys.stdin)
for case in cases:
    check(case)
json.dump(len(cases), sys.stdout)
