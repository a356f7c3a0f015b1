"""Tells two noisy spirals apart. It is a plain PyTorch script that knows nothing of sweepr."""

import argparse

import torch
from torch import Tensor, nn


def spirals(count: int) -> tuple[Tensor, Tensor]:
    labels, radius = torch.randint(2, (count,)), torch.rand(count).sqrt()
    angle = 3 * torch.pi * radius + torch.pi * labels
    return 3 * radius[:, None] * torch.stack([angle.cos(), angle.sin()], 1) + 0.15 * torch.randn(count, 2), labels


def accuracy(model: nn.Module, points: Tensor, labels: Tensor) -> float:
    return float((model(points).argmax(1) == labels).float().mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int, default=32)
    parser.add_argument("--lr", type=float, default=0.01)
    parser.add_argument("--epochs", type=int, default=200)
    parser.add_argument("--layer-norm", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    torch.manual_seed(args.seed)
    train, dev, test = spirals(500), spirals(500), spirals(2000)
    model = nn.Sequential()
    for inputs in (2, args.width):
        model.extend([nn.Linear(inputs, args.width), nn.LayerNorm(args.width) if args.layer_norm else nn.Identity()])
        model.append(nn.ReLU())
    model.append(nn.Linear(args.width, 2))

    optimizer = torch.optim.Adam(model.parameters(), args.lr)
    for epoch in range(1, args.epochs + 1):
        loss = nn.functional.cross_entropy(model(train[0]), train[1])
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        if epoch % 10 == 0:
            print(f"epoch {epoch}: loss {loss.item():.4f}")
    print(f"dev accuracy {accuracy(model, *dev):.4f}, test accuracy {accuracy(model, *test):.4f}")


if __name__ == "__main__":
    main()
