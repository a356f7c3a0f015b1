//! The task that scores a set of trained models.

use std::collections::BTreeSet;

use sweepr_spec::task::{Choice, ParamError, ParamReader, Task, TaskInput};
use sweepr_spec::text::count;
use sweepr_spec::{Params, choices, value};

use super::train::{TrainParams, TrainTask};

choices!(Method {
    Single = "single",
    McDropout = "mc_dropout",
    Ensemble = "ensemble",
    HeteroEnsemble = "hetero_ensemble",
    HeteroMcDropout = "hetero_mc_dropout",
});

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DetectParams {
    pub method: Method,
    /// Passes with dropout for each model. `None` for the methods without MC dropout.
    pub samples: Option<usize>,
    pub count_end_token: bool,
    /// Overrides the data set's limit on decoding.
    pub max_steps: Option<usize>,
    pub eval_batch: usize,
    /// Also report how many outputs have each length.
    pub lengths: bool,
}

impl DetectParams {
    pub fn read(reader: &mut ParamReader<'_>) -> Result<Self, ParamError> {
        let method = reader.choice("method", None)?;
        let uses_dropout = matches!(method, Method::McDropout | Method::HeteroMcDropout);
        let samples = if uses_dropout {
            Some(reader.integer("samples", 5, 1..=10_000)?)
        } else {
            None
        };
        Ok(Self {
            method,
            samples,
            // The default follows the authors' code.
            count_end_token: reader.flag("count_end_token", uses_dropout)?,
            max_steps: reader.optional_integer("max_steps", 1..=100_000)?,
            eval_batch: reader.integer("eval_batch", 128, 1..=1_000_000)?,
            lengths: reader.flag("lengths", false)?,
        })
    }
}

pub struct DetectTask;

impl Task for DetectTask {
    fn name(&self) -> &'static str {
        "ood-detect"
    }

    fn version(&self) -> u32 {
        3
    }

    fn parameters(&self) -> Vec<&'static str> {
        vec![
            "method",
            "samples",
            "count_end_token",
            "max_steps",
            "eval_batch",
            "lengths",
        ]
    }

    fn read(&self, reader: &mut ParamReader<'_>) -> Result<(), ParamError> {
        DetectParams::read(reader).map(drop)
    }

    fn check_inputs(&self, params: &Params, inputs: &[TaskInput<'_>]) -> Result<(), String> {
        let params =
            DetectParams::read(&mut ParamReader::new(params)).map_err(|error| error.message)?;
        let is_model = |input: &TaskInput<'_>| input.task == Some(TrainTask.name());
        if inputs.is_empty() || !inputs.iter().all(is_model) {
            return Err(format!(
                "{} scores the models of {} jobs: name those under `needs`",
                self.name(),
                TrainTask.name()
            ));
        }
        for name in TrainParams::test_set_names() {
            if distinct_values(inputs, name) > 1 {
                return Err(format!(
                    "the models differ in `{name}`, so they have no test set in common"
                ));
            }
        }
        if params.samples.is_some() && inputs.iter().any(lacks_dropout) {
            return Err(
                "MC dropout needs models that were trained with `dropout` above 0".to_owned(),
            );
        }
        check_models_suit(params.method, inputs)
    }

    fn reads_data_of_input(&self) -> bool {
        true
    }

    fn metrics(&self) -> &'static [&'static str] {
        &[
            "auroc",
            "auprc",
            "average_precision",
            "fpr90",
            "error_auroc",
            "aurc",
            "risk",
            "id_accuracy",
            "ood_accuracy",
            "outputs",
        ]
    }

    fn labels(&self) -> &'static [&'static str] {
        &["score", "part", "length", "coverage"]
    }
}

/// How many different values the inputs have for a parameter. Having none counts as one value.
fn distinct_values(inputs: &[TaskInput<'_>], name: &str) -> usize {
    let mut values = BTreeSet::new();
    for input in inputs {
        values.insert(input.params.get(name).map(value::plain));
    }
    values.len()
}

fn lacks_dropout(input: &TaskInput<'_>) -> bool {
    input.params.get("dropout").is_some_and(|rate| rate == 0.0)
}

fn check_models_suit(method: Method, inputs: &[TaskInput<'_>]) -> Result<(), String> {
    let models = inputs.len();
    let architectures = distinct_values(inputs, "arch");
    let wanted = match method {
        Method::Single | Method::McDropout if models != 1 => "one model",
        Method::Ensemble if architectures != 1 => "models of one architecture",
        Method::HeteroEnsemble if architectures < 2 => "models of both architectures",
        Method::HeteroMcDropout if architectures < 2 || models != architectures => {
            "one model of each architecture"
        }
        _ => return Ok(()),
    };
    let found = format!(
        "{} of {}",
        count(models, "model"),
        count(architectures, "architecture")
    );
    Err(format!(
        "method {} takes {wanted}, but `needs` gives it {found}",
        method.name()
    ))
}
