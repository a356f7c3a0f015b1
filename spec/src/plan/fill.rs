//! Making a slot into a job, once its values are known.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexSet;

use super::build::JobBuilder;
use super::combination::{Binding, Given, evaluate, nth_combination};
use super::inclusion::Inclusion;
use super::join::Joiner;
use super::planned::PlannedJob;
use super::variant::{Layers, Runs, Variant, case_paths};
use super::{Plan, sort_inputs};
use crate::error::{NO_LINE, Result, refuse};
use crate::ids::{Digest, JobId};
use crate::job::Input;
use crate::selection::{JOB, Selection};
use crate::task::Tasks;
use crate::value::{self, Params};

impl PlannedJob {
    /// The job with its inputs' ids, in place of their indexes.
    pub fn with_inputs(mut self, mut inputs: Vec<Input>) -> Self {
        sort_inputs(&mut inputs);
        self.spec.inputs = inputs;
        self.inputs.clear();
        self
    }
}

impl Plan {
    /// The slot's job for the `given` values. `None` if `where` or `exclude` leaves it out.
    /// `parent` is the job that the slot's parent has become.
    pub fn fill_slot(
        &self,
        index: usize,
        given: &Params,
        parent: Option<&PlannedJob>,
        tasks: &Tasks,
    ) -> Result<Option<PlannedJob>> {
        let template = &self.jobs[index];
        let origin = &template.origin;
        let Some(slot) = template
            .slot
            .as_ref()
            .filter(|_| !origin.unknown.is_empty())
        else {
            return Ok(Some(template.clone()));
        };
        let stage = &self.file.stages[template.stage].block;
        let top_paths = case_paths(&self.file.top);
        let stage_paths = case_paths(stage);
        let overrides = self.overrides.of_stage(template.stage);
        let layers = Layers {
            top: &self.file.top,
            top_cases: &top_paths[origin.top_path],
            top_path: origin.top_path,
            stage,
            stage_cases: &stage_paths[origin.stage_path],
            stage_path: origin.stage_path,
            overrides: &overrides,
            parent,
        };
        let variant = Variant::new(&layers, tasks)?;
        let from_winner = slot
            .contest
            .map_or(&[][..], |contest| &self.contests[contest].names);
        let given = Given::new(variant.given_names(from_winner), given, origin.line);
        let combination = given.put_into(&nth_combination(&variant.axes, slot.combination));
        let Some(mut job) = self.build_like(template, &variant, &combination)? else {
            return Ok(None);
        };

        job.inputs.extend(slot.parent);
        for need in variant.needs() {
            // The slot has all that the job could need, so the rest of that stage is not looked at again.
            let mut possible = template.inputs.clone();
            possible.retain(|input| self.stage_name(&self.jobs[*input]) == need.stage);
            let jobs: Vec<PlannedJob> = possible
                .iter()
                .map(|input| self.jobs[*input].clone())
                .collect();
            let found = Joiner::default().join(&job, need, &jobs, 0..jobs.len())?;
            job.inputs
                .extend(found.into_iter().map(|index| possible[index]));
        }
        job.inputs.sort_unstable();
        job.inputs.dedup();
        Ok(Some(job))
    }

    fn build_like(
        &self,
        template: &PlannedJob,
        variant: &Variant<'_>,
        combination: &[Binding<'_>],
    ) -> Result<Option<PlannedJob>> {
        let scope = evaluate(combination, template.seed())?;
        if !Inclusion::new(&self.file)?.includes(&variant.blocks, &scope)? {
            return Ok(None);
        }
        let builder = JobBuilder {
            stage: template.stage,
            variant,
            origin: &template.origin,
        };
        let mut requests = IndexSet::new();
        let mut job = builder.build(scope, combination, &mut requests)?;
        let captured = template.request.map(|request| &self.requests[request]);
        if matches!(variant.program, Runs::Task(task) if task.reads_data_of_input()) {
            job.spec.datasets = template.datasets().to_vec();
        } else if requests.first() != captured || job.datasets() != template.datasets() {
            refuse!(
                template.origin.line,
                "a job's data cannot depend on a value that comes only as the sweep runs"
            );
        }
        Ok(Some(PlannedJob {
            position: template.position,
            request: template.request,
            has_short_label: template.has_short_label,
            slot: template.slot.clone(),
            ..job
        }))
    }

    /// The same sweep with other jobs, such as those that its slots have become.
    pub fn with_jobs(&self, jobs: Vec<PlannedJob>) -> Self {
        Self {
            name: self.name.clone(),
            file: self.file.clone(),
            jobs,
            requests: self.requests.clone(),
            contests: Vec::new(),
            warnings: Vec::new(),
            overrides: self.overrides.clone(),
        }
    }

    /// Which slots `--only` picks, not counting what they need.
    pub fn select_slots(&self, selection: &Selection) -> Result<Vec<bool>> {
        let origins = self.jobs.chunk_by(|a, b| Arc::ptr_eq(&a.origin, &b.origin));
        let mut open: HashSet<&str> = HashSet::new();
        for same in origins {
            open.extend(same[0].origin.unknown.iter().map(String::as_str));
        }
        if !self.jobs.iter().any(|job| job.params.contains_key(JOB)) {
            open.insert(JOB);
        }
        if let Some(name) = open.into_iter().filter(|name| selection.names(name)).min() {
            refuse!(
                NO_LINE,
                "--only: in this sweep `{name}` is known only as it runs, so it cannot pick jobs"
            );
        }
        let no_id = JobId::new(Digest::of(""), 0);
        let mut picked = self.select(selection, &vec![no_id; self.jobs.len()])?;

        // A trial has a score only with all of its seeds.
        let setting_of = |job: &PlannedJob| {
            let tuning = job.origin.tuning.as_ref()?;
            tuning
                .search
                .as_ref()
                .map(|_| (job.stage, value::canonical_params(&job.setting())))
        };
        let settings: Vec<_> = self.jobs.iter().map(setting_of).collect();
        let of_picked = settings
            .iter()
            .zip(&picked)
            .filter(|(_, is_picked)| **is_picked);
        let searches: HashSet<_> = of_picked
            .filter_map(|(setting, _)| setting.as_ref())
            .collect();
        for (setting, is_picked) in settings.iter().zip(&mut picked) {
            *is_picked |= setting
                .as_ref()
                .is_some_and(|setting| searches.contains(setting));
        }
        Ok(picked)
    }
}
