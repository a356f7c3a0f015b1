//! Built-in tasks, as far as planning needs to know them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;

use crate::error::unknown;
use crate::value::{self, Params, Value};

pub trait Task: Send + Sync {
    fn name(&self) -> &'static str;

    /// Part of every job's key: raise it whenever the same parameters would give other numbers.
    fn version(&self) -> u32;

    /// Every parameter that the task may read.
    fn parameters(&self) -> Vec<&'static str>;

    /// Reads the parameters that matter for this job. Those left unread stay out of its key.
    fn read(&self, reader: &mut ParamReader<'_>) -> Result<(), ParamError>;

    /// Refuses inputs that the job could not use.
    fn check_inputs(&self, params: &Params, inputs: &[TaskInput<'_>]) -> Result<(), String>;

    /// Whether it also gets the data sets and files of the first job that it needs.
    fn reads_data_of_input(&self) -> bool {
        false
    }

    /// The metrics that it reports.
    fn metrics(&self) -> &'static [&'static str];

    /// The labels on those metrics.
    fn labels(&self) -> &'static [&'static str];
}

pub struct TaskInput<'a> {
    /// `None` for a command.
    pub task: Option<&'a str>,
    /// With the seed, and with defaults filled in.
    pub params: &'a Params,
}

#[derive(Clone, Default)]
pub struct Tasks(Vec<Arc<dyn Task>>);

impl Tasks {
    pub fn new(tasks: Vec<Arc<dyn Task>>) -> Self {
        Self(tasks)
    }

    pub fn iter(&self) -> impl Iterator<Item = &dyn Task> {
        self.0.iter().map(AsRef::as_ref)
    }

    pub fn get(&self, name: &str) -> Result<&dyn Task, String> {
        self.iter()
            .find(|task| task.name() == name)
            .ok_or_else(|| unknown("task", name, self.iter().map(Task::name)))
    }
}

/// The published data sets on this machine.
pub trait Datasets: Send + Sync {
    /// Each file's name within a data folder, and where it is. An error says why the set is not here, or not whole.
    fn locate(&self, name: &str) -> Result<BTreeMap<String, PathBuf>, String>;
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct ParamError {
    /// The parameter to point at.
    pub name: String,
    pub message: String,
}

impl ParamError {
    pub fn new(name: &str, message: impl Into<String>) -> Self {
        Self {
            name: name.to_owned(),
            message: message.into(),
        }
    }
}

/// Typed access to a job's parameters. It notes each value read, default or given, in one spelling.
pub struct ParamReader<'a> {
    given: &'a Params,
    read: Params,
    needs: Needs,
}

/// What a task's parameters ask for besides a device.
#[derive(Debug, Default)]
pub struct Needs {
    /// Paths on the submitter's disk.
    pub files: Vec<String>,
    /// Published data sets, by name. Their content is pinned, so it is no part of a key.
    pub datasets: Vec<String>,
}

impl<'a> ParamReader<'a> {
    pub fn new(given: &'a Params) -> Self {
        Self {
            given,
            read: Params::new(),
            needs: Needs::default(),
        }
    }

    /// The values read, and what they ask for.
    pub fn finish(self) -> (Params, Needs) {
        (self.read, self.needs)
    }

    pub fn need_dataset(&mut self, name: &str) {
        self.needs.datasets.push(name.to_owned());
    }

    fn take<T: Clone + Into<Value>>(
        &mut self,
        name: &str,
        default: Option<T>,
        wanted: &str,
        convert: impl FnOnce(&Value) -> Option<T>,
    ) -> Result<T, ParamError> {
        let typed = match self.given.get(name).filter(|value| !value.is_null()) {
            Some(given) => convert(given)
                .ok_or_else(|| format!("`{name}` must be {wanted}, not {}", value::found(given))),
            None => default.ok_or_else(|| format!("`{name}` is required: {wanted}")),
        };
        let typed = typed.map_err(|message| ParamError::new(name, message))?;
        self.read.insert(name.to_owned(), typed.clone().into());
        Ok(typed)
    }

    /// Whether the job sets the parameter. Null counts as not set.
    pub fn has(&self, name: &str) -> bool {
        self.given.get(name).is_some_and(|value| !value.is_null())
    }

    pub fn integer(
        &mut self,
        name: &str,
        default: usize,
        range: RangeInclusive<usize>,
    ) -> Result<usize, ParamError> {
        let wanted = format!("a whole number from {} to {}", range.start(), range.end());
        self.take(name, Some(default), &wanted, |given| {
            let number = given
                .as_i64()
                .or_else(|| given.as_f64().and_then(value::whole))?;
            usize::try_from(number)
                .ok()
                .filter(|number| range.contains(number))
        })
    }

    pub fn optional_integer(
        &mut self,
        name: &str,
        range: RangeInclusive<usize>,
    ) -> Result<Option<usize>, ParamError> {
        if !self.has(name) {
            return Ok(None);
        }
        self.integer(name, 0, range).map(Some)
    }

    pub fn number(
        &mut self,
        name: &str,
        default: f64,
        range: RangeInclusive<f64>,
    ) -> Result<f64, ParamError> {
        let wanted = format!("a number from {} to {}", range.start(), range.end());
        self.take(name, Some(default), &wanted, |given| {
            given.as_f64().filter(|number| range.contains(number))
        })
    }

    pub fn flag(&mut self, name: &str, default: bool) -> Result<bool, ParamError> {
        self.take(name, Some(default), "true or false", Value::as_bool)
    }

    /// For a flag that a task has gained since its release. Unless it is given it stays out of the key, so that stored
    /// results stand.
    pub fn later_flag(&mut self, name: &str, default: bool) -> Result<bool, ParamError> {
        if !self.has(name) {
            return Ok(default);
        }
        self.flag(name, default)
    }

    pub fn optional_text(&mut self, name: &str) -> Result<Option<String>, ParamError> {
        if !self.has(name) {
            return Ok(None);
        }
        self.take(name, None, "text", as_text).map(Some)
    }

    /// A path that is hashed and sent with the job, as if it were listed under `data`.
    pub fn file(&mut self, name: &str) -> Result<String, ParamError> {
        let path: String = self.take(name, None, "the path of a file", as_text)?;
        self.needs.files.push(path.clone());
        Ok(path)
    }

    pub fn choice<T: Choice>(&mut self, name: &str, default: Option<T>) -> Result<T, ParamError> {
        let names = || T::ALL.iter().map(|choice| choice.name());
        let wanted = format!("one of {}", names().collect::<Vec<_>>().join(", "));
        let default = default.map(|choice| choice.name().to_owned());
        let given = self.take(name, default, &wanted, as_text)?;
        let chosen = T::ALL.iter().find(|choice| choice.name() == given);
        chosen
            .copied()
            .ok_or_else(|| ParamError::new(name, unknown(name, &given, names())))
    }
}

fn as_text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

/// One of a fixed set of words. Declare it with [`choices!`](crate::choices).
pub trait Choice: Copy + 'static {
    const ALL: &'static [Self];

    fn name(self) -> &'static str;
}

/// Declares an enum whose variants are written as words in a sweep file.
#[macro_export]
macro_rules! choices {
    ($(#[$doc:meta])* $choice:ident { $($(#[$variant_doc:meta])* $variant:ident = $name:literal),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $choice {
            $($(#[$variant_doc])* $variant),+
        }

        impl $crate::task::Choice for $choice {
            const ALL: &'static [Self] = &[$(Self::$variant),+];

            fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name),+
                }
            }
        }
    };
}
