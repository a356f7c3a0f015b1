//! The sizes and options of models and optimisers.

use sweepr_spec::choices;
use sweepr_spec::task::{ParamError, ParamReader};

use crate::limits::{MAX_LAYERS, MAX_WIDTH};

choices!(Positions {
    Learned = "learned",
    Sinusoidal = "sinusoidal",
    /// A learned bias on attention for each head and distance.
    Relative = "relative",
    Rotary = "rotary",
    /// Learned vectors on keys and values for each head and distance.
    RelativeVectors = "relative_vectors",
});
choices!(Norm { Pre = "pre", Post = "post" });
choices!(Init {
    /// Normal, with a variance of one over the fan-in.
    T5 = "t5",
    /// As `torch.nn` does it.
    Pytorch = "pytorch",
    /// As in the code of the paper on OOD detection: like `t5`, but queries begin smaller by the root of a head's width,
    /// and the output layer as in `torch.nn`.
    Original = "original",
});
choices!(Encoder {
    /// As in the code of the paper on OOD detection: inputs stand between a start and an end token. A GRU's also begins
    /// with small embeddings, and by default has dropout on its output.
    Original = "original",
    /// Stock layers over the words alone.
    Plain = "plain",
});
choices!(Decay {
    None = "none",
    Cosine = "cosine",
    /// Linear, over the last quarter of training.
    Late = "late",
});
choices!(
    /// Which checkpoint becomes the trained model.
    Keep {
        /// The most accurate on the validation set, and the latest of those.
        Best = "best",
        Last = "last",
    }
);
choices!(OptimizerKind { Adam = "adam", RAdam = "radam" });
choices!(
    /// Of a GPU's matrix products in training. Weights, optimiser and testing stay in 32 bits.
    Precision { Fp32 = "fp32", Tf32 = "tf32", Bf16 = "bf16" }
);

/// How a training's arithmetic is carried out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Execution {
    pub precision: Precision,
    /// Processes that share each batch. `None` for one on each GPU.
    pub ranks: Option<usize>,
}

impl Execution {
    pub const NAMES: &[&str] = &["precision", "ranks"];

    pub fn read(reader: &mut ParamReader<'_>) -> Result<Self, ParamError> {
        let precision = reader.choice("precision", Some(Precision::Fp32))?;
        Ok(Self {
            precision,
            ranks: reader.optional_integer("ranks", 1..=256)?,
        })
    }
}

/// Where the transformer in the code of the paper on OOD detection differs from a stock one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Details {
    pub attention_dropout: bool,
    /// Layer norms have biases, even if other layers have none.
    pub norm_bias: bool,
    /// So has the output layer.
    pub output_bias: bool,
    /// The encoder's embeddings get a layer norm and a second dropout.
    pub embedding_norm: bool,
}

impl Details {
    pub const NAMES: &[&str] = &[
        "attention_dropout",
        "norm_bias",
        "output_bias",
        "embedding_norm",
    ];
    pub const PLAIN: Self = Self {
        attention_dropout: true,
        norm_bias: false,
        output_bias: false,
        embedding_norm: false,
    };

    pub fn read(reader: &mut ParamReader<'_>) -> Result<Self, ParamError> {
        let plain = Self::PLAIN;
        Ok(Self {
            attention_dropout: reader.later_flag("attention_dropout", plain.attention_dropout)?,
            norm_bias: reader.later_flag("norm_bias", plain.norm_bias)?,
            output_bias: reader.later_flag("output_bias", plain.output_bias)?,
            embedding_norm: reader.later_flag("embedding_norm", plain.embedding_norm)?,
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TransformerConfig {
    pub dim: usize,
    pub layers: usize,
    pub heads: usize,
    pub feedforward: usize,
    pub dropout: f64,
    pub positions: Positions,
    /// Relative positions treat all greater distances alike.
    pub max_distance: usize,
    pub norm: Norm,
    pub bias: bool,
    pub init: Init,
    /// One layer applied `layers` times: the Universal Transformer.
    pub shared_layers: bool,
    pub encoder: Encoder,
    pub details: Details,
}

impl TransformerConfig {
    pub const NAMES: &[&str] = &[
        "dim",
        "layers",
        "heads",
        "feedforward",
        "dropout",
        "positions",
        "max_distance",
        "norm",
        "bias",
        "init",
    ];

    pub fn has_norm_bias(&self) -> bool {
        self.bias || self.details.norm_bias
    }

    /// Reads the changes to these defaults. The feed-forward width keeps its ratio to `dim` unless it is given.
    pub fn read(self, reader: &mut ParamReader<'_>) -> Result<Self, ParamError> {
        let dim = reader.integer("dim", self.dim, 2..=MAX_WIDTH)?;
        let mut config = Self {
            dim,
            layers: reader.integer("layers", self.layers, 1..=MAX_LAYERS)?,
            heads: reader.integer("heads", self.heads, 1..=MAX_WIDTH)?,
            feedforward: reader.integer(
                "feedforward",
                dim * self.feedforward / self.dim,
                1..=4 * MAX_WIDTH,
            )?,
            dropout: reader.number("dropout", self.dropout, 0.0..=0.99)?,
            positions: reader.choice("positions", Some(self.positions))?,
            norm: reader.choice("norm", Some(self.norm))?,
            bias: reader.flag("bias", self.bias)?,
            init: reader.choice("init", Some(self.init))?,
            ..self
        };
        if matches!(
            config.positions,
            Positions::Relative | Positions::RelativeVectors
        ) {
            config.max_distance =
                reader.integer("max_distance", self.max_distance, 1..=MAX_WIDTH)?;
        }
        let (multiple, meaning) = match config.positions {
            Positions::Rotary => (2 * config.heads, "twice `heads`, for rotary positions"),
            _ => (config.heads, "`heads`"),
        };
        if dim % multiple != 0 {
            return Err(ParamError::new(
                "dim",
                format!("`dim` is {dim}, which is not a multiple of {multiple} ({meaning})"),
            ));
        }
        Ok(config)
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct GruConfig {
    pub dim: usize,
    pub layers: usize,
    pub dropout: f64,
    pub encoder: Encoder,
    /// Dropout on the encoder's output. Only the original encoder can have it.
    pub memory_dropout: bool,
}

impl GruConfig {
    pub fn read(self, reader: &mut ParamReader<'_>) -> Result<Self, ParamError> {
        let dim = reader.integer("dim", self.dim, 2..=MAX_WIDTH)?;
        if dim % 2 != 0 {
            return Err(ParamError::new(
                "dim",
                format!("`dim` is {dim}, but the encoder's two directions need an even one"),
            ));
        }
        let layers = reader.integer("layers", self.layers, 1..=MAX_LAYERS)?;
        Ok(Self {
            memory_dropout: self.encoder == Encoder::Original
                && reader.later_flag("memory_dropout", self.memory_dropout)?,
            dim,
            layers,
            dropout: reader.number("dropout", self.dropout, 0.0..=0.99)?,
            ..self
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ModelConfig {
    Transformer(TransformerConfig),
    /// One stack that reads inputs and outputs alike, from left to right.
    Causal(TransformerConfig),
    Gru(GruConfig),
}

impl ModelConfig {
    pub fn dropout(&self) -> f64 {
        match self {
            Self::Transformer(config) | Self::Causal(config) => config.dropout,
            Self::Gru(config) => config.dropout,
        }
    }

    /// Whether the model puts a start and an end token around each input.
    pub fn marks_inputs(&self) -> bool {
        match self {
            Self::Transformer(TransformerConfig { encoder, .. })
            | Self::Gru(GruConfig { encoder, .. }) => *encoder == Encoder::Original,
            Self::Causal(_) => false,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct OptimizerConfig {
    pub kind: OptimizerKind,
    pub lr: f64,
    pub betas: (f64, f64),
    /// The greatest norm of the whole gradient. 0 turns clipping off.
    pub clip: f64,
    pub decay: Decay,
}

impl OptimizerConfig {
    pub const NAMES: &[&str] = &["optimizer", "lr", "beta1", "beta2", "clip", "decay"];

    pub fn read(self, reader: &mut ParamReader<'_>) -> Result<Self, ParamError> {
        Ok(Self {
            kind: reader.choice("optimizer", Some(self.kind))?,
            lr: reader.number("lr", self.lr, 0.0..=1000.0)?,
            betas: (
                reader.number("beta1", self.betas.0, 0.0..=0.999_999)?,
                reader.number("beta2", self.betas.1, 0.0..=0.999_999)?,
            ),
            clip: reader.number("clip", self.clip, 0.0..=1e9)?,
            decay: reader.choice("decay", Some(self.decay))?,
        })
    }

    /// The learning rate when a share of the warm-up and a share of all training are done.
    pub fn rate(&self, warmed_up: f64, done: f64) -> f64 {
        let decayed = match self.decay {
            Decay::None => 1.0,
            Decay::Cosine => (1.0 + (std::f64::consts::PI * done).cos()) / 2.0,
            Decay::Late => (4.0 * (1.0 - done)).min(1.0),
        };
        self.lr * warmed_up.min(1.0) * decayed
    }
}
