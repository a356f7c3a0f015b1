//! The parameters that choose a data set, and what follows from them: its examples, and when an output is correct.

use std::path::Path;

use anyhow::Result;
use sweepr_spec::task::{Choice, ParamError, ParamReader};

use super::choices::{CfqSplit, CogsSplit, Dataset, ScanSplit, SexprOrPlain, ShortOrPlain};
use super::example::{Example, Parts};
use super::library::Library;
use super::{catalogue, pairs, scan};
use crate::forms;

#[derive(Debug, Clone, PartialEq, Eq)]
enum Source {
    Scan(ScanSplit),
    Cogs(CogsSplit),
    Cfq(CfqSplit),
    Files(OwnFiles),
}

/// The paths of a user's own examples.
#[derive(Debug, Clone, PartialEq, Eq)]
struct OwnFiles {
    train: String,
    dev: Option<String>,
    test: String,
    columns: pairs::Columns,
}

/// A split that is read from a published data set's files.
struct PublishedSplit {
    /// The data set's name in the catalogue.
    set: String,
    split: &'static str,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DataParams {
    pub dataset: Dataset,
    source: Source,
    /// Whether outputs are in the data set's other form: short, or s-expressions.
    is_rewritten: bool,
}

impl DataParams {
    pub const NAMES: &[&str] = &[
        "dataset",
        "split",
        "form",
        "train",
        "dev",
        "test",
        "input_column",
        "output_column",
    ];

    pub fn read(reader: &mut ParamReader<'_>, prefers_short: bool) -> Result<Self, ParamError> {
        let default_dataset = if reader.has("train") {
            Dataset::Files
        } else {
            Dataset::Scan
        };
        let dataset = reader.choice("dataset", Some(default_dataset))?;
        let source = match dataset {
            Dataset::Scan => Source::Scan(reader.choice("split", None)?),
            Dataset::Cogs => Source::Cogs(reader.choice("split", Some(CogsSplit::Gen))?),
            Dataset::Cfq => Source::Cfq(reader.choice("split", None)?),
            Dataset::Files => {
                // It only names the files here, but tables and later stages go by it.
                reader.optional_text("split")?;
                Source::Files(OwnFiles::read(reader)?)
            }
        };
        let default_form = if prefers_short {
            ShortOrPlain::Short
        } else {
            ShortOrPlain::Plain
        };
        let is_rewritten = match dataset {
            Dataset::Scan | Dataset::Cogs => {
                reader.choice("form", Some(default_form))? == ShortOrPlain::Short
            }
            Dataset::Cfq => {
                reader.choice("form", Some(SexprOrPlain::Sexpr))? == SexprOrPlain::Sexpr
            }
            Dataset::Files => false,
        };
        let params = Self {
            dataset,
            source,
            is_rewritten,
        };
        if let Some(published) = params.published() {
            reader.need_dataset(&published.set);
        }
        Ok(params)
    }

    /// `None` if the examples are generated, or are the user's own.
    fn published(&self) -> Option<PublishedSplit> {
        let (set, split) = match self.source {
            Source::Scan(split @ ScanSplit::Random) => ("scan-random".to_owned(), split.name()),
            Source::Scan(split) if self.is_mcd() => ("scan-mcd".to_owned(), split.name()),
            Source::Cogs(split) => ("cogs".to_owned(), split.name()),
            Source::Cfq(split) => (format!("cfq-{}", split.name()), split.name()),
            Source::Scan(_) | Source::Files(_) => return None,
        };
        Some(PublishedSplit { set, split })
    }

    pub fn is_mcd(&self) -> bool {
        matches!(
            self.source,
            Source::Scan(ScanSplit::Mcd1 | ScanSplit::Mcd2 | ScanSplit::Mcd3) | Source::Cfq(_)
        )
    }

    /// An MCD split's validation set is out of distribution, and a user's own may be.
    pub fn validates_in_distribution(&self) -> bool {
        match &self.source {
            Source::Files(files) => files.dev.is_none(),
            _ => !self.is_mcd(),
        }
    }

    pub fn load(&self, library: &Library) -> Result<Parts> {
        let mut parts = self.load_plain(library)?;
        if self.is_rewritten {
            for rows in [&mut parts.train, &mut parts.dev, &mut parts.test] {
                for row in rows {
                    row.output = self.rewritten_output(row)?;
                }
            }
        }
        Ok(parts)
    }

    /// With the outputs in their original form.
    fn load_plain(&self, library: &Library) -> Result<Parts> {
        if let Some(published) = self.published() {
            return library.load(catalogue::find(&published.set)?, published.split);
        }
        Ok(match &self.source {
            Source::Files(files) => files.load()?,
            Source::Scan(ScanSplit::Jump) => scan::primitive_split("jump"),
            Source::Scan(ScanSplit::TurnLeft) => scan::primitive_split("turn left"),
            Source::Scan(ScanSplit::JumpAnywhere) => scan::jump_anywhere_split(),
            // Every other split is published.
            _ => scan::length_split(),
        })
    }

    fn rewritten_output(&self, row: &Example) -> Result<String> {
        match self.dataset {
            Dataset::Scan => forms::scan::short(&row.input),
            Dataset::Cogs => Ok(forms::cogs::short(&row.output)),
            Dataset::Cfq | Dataset::Files => forms::cfq::sexpr(&row.output),
        }
    }

    /// The most tokens that decoding produces, the end token included.
    pub fn decoding_steps(&self, parts: &Parts) -> usize {
        let longest = parts
            .all()
            .map(|row| row.output.split(' ').count() + 1)
            .max()
            .unwrap_or(1);
        match self.dataset {
            // The limits in the first paper's code.
            Dataset::Scan if !self.is_rewritten => longest.max(50),
            Dataset::Cfq if self.is_rewritten => longest.max(155),
            _ => longest + 2,
        }
    }

    /// Whether the two mean the same, which in some forms they can without being equal.
    pub fn is_correct(&self, predicted: &str, expected: &str) -> bool {
        if predicted == expected {
            return true;
        }
        match self.dataset {
            Dataset::Scan if self.is_rewritten => {
                let actions = forms::scan::expand(predicted);
                actions.is_some() && actions == forms::scan::expand(expected)
            }
            Dataset::Cfq if self.is_rewritten => forms::cfq::is_equivalent(predicted, expected),
            Dataset::Cfq => match (forms::cfq::sexpr(predicted), forms::cfq::sexpr(expected)) {
                (Ok(predicted), Ok(expected)) => forms::cfq::is_equivalent(&predicted, &expected),
                _ => false,
            },
            _ => false,
        }
    }
}

impl OwnFiles {
    fn read(reader: &mut ParamReader<'_>) -> Result<Self, ParamError> {
        let train = reader.file("train")?;
        let dev = if reader.has("dev") {
            Some(reader.file("dev")?)
        } else {
            None
        };
        let test = reader.file("test")?;
        let columns = [
            reader.optional_text("input_column")?,
            reader.optional_text("output_column")?,
        ];
        Ok(Self {
            train,
            dev,
            test,
            columns,
        })
    }

    fn load(&self) -> Result<Parts> {
        let read = |path: &str| pairs::read(Path::new(path), &self.columns);
        let train = read(&self.train)?;
        let dev = match &self.dev {
            Some(path) => read(path)?,
            None => Vec::new(),
        };
        let test = read(&self.test)?;
        Ok(Parts { train, dev, test })
    }
}
