//! Whether a built-in task can use the parameters and the inputs that a stage gives it.

use super::{Planner, Shared};
use crate::error::{Result, refuse, unknown};
use crate::file::{Block, Run};
use crate::plan::join::Joiner;
use crate::plan::planned::PlannedJob;
use crate::plan::variant::Variant;
use crate::task::{Task, TaskInput};

impl Planner<'_> {
    pub(super) fn check_task_inputs(&self, task: &dyn Task, job: &PlannedJob) -> Result<()> {
        let mut inputs = Vec::with_capacity(job.inputs.len());
        for &index in &job.inputs {
            let input = &self.jobs[index];
            inputs.push(TaskInput {
                task: input.task(),
                params: &input.spec.params,
            });
        }
        task.check_inputs(&job.spec.params, &inputs)
            .map_err(|message| job.refusal(job.origin.line, &message))
    }

    pub(super) fn add_data_of_input(&self, job: &mut PlannedJob, shared: &mut Shared) {
        let Some(input) = job.inputs.first().map(|index| &self.jobs[*index]) else {
            return;
        };
        job.spec.datasets.clone_from(&input.spec.datasets);
        let Some(inherited) = input.request else {
            return;
        };
        let mut request = shared.requests[inherited].clone();
        for path in job
            .request
            .iter()
            .flat_map(|own| &shared.requests[*own].data)
        {
            if !request.data.contains(path) {
                request.data.push(path.clone());
            }
        }
        job.request = Some(shared.requests.insert_full(request).0);
    }

    /// A name that the task does not know is a mistake, unless it has another use in the sweep.
    pub(super) fn refuse_unknown_parameters(
        &self,
        task: &dyn Task,
        variant: &Variant<'_>,
        parent: Option<usize>,
        shared: &mut Shared,
    ) -> Result<()> {
        let known = task.parameters();
        for (name, line) in &variant.origin.declared {
            let has_a_use = known.contains(&name.as_str())
                || variant.origin.tags.contains(name)
                || parent.is_some_and(|parent| self.jobs[parent].origin.declares(name))
                || *shared
                    .shared_and_used
                    .entry(name.clone())
                    .or_insert_with(|| self.is_shared_and_used(name))
                || self.is_joined_on(name, variant, &mut shared.joiner)
                || variant.derives_from(name);
            if !has_a_use {
                let message = unknown(&format!("{} parameter", task.name()), name, &known);
                refuse!(
                    *line,
                    "{message} (one that only describes jobs is listed under `tags`)"
                );
            }
        }
        Ok(())
    }

    /// Whether the top level sets the parameter for all stages, and some block has a use for it.
    fn is_shared_and_used(&self, name: &str) -> bool {
        let is_shared = self.file.top.family().iter().any(|block| block.sets(name));
        is_shared && self.file.blocks().any(|block| self.uses(block, name))
    }

    fn uses(&self, block: &Block, parameter: &str) -> bool {
        let is_tag = block.tags.iter().any(|(tag, _)| tag == parameter);
        if is_tag || block.axes.iter().any(|axis| axis.reads(parameter)) {
            return true;
        }
        match &block.run {
            Some(Run::Command(_)) => true,
            Some(Run::Task { name, .. }) => {
                let task = self.tasks.get(name);
                task.is_ok_and(|task| task.parameters().contains(&parameter))
            }
            None => false,
        }
    }

    /// Whether a stage that the variant needs sweeps the parameter.
    fn is_joined_on(&self, name: &str, variant: &Variant<'_>, joiner: &mut Joiner) -> bool {
        let needs = variant.needs();
        needs
            .iter()
            .any(|need| joiner.is_swept(name, &self.jobs, self.range(&need.stage)))
    }
}
