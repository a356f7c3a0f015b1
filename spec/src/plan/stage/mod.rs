//! Expands one stage after another into jobs.

mod growth;
mod task_checks;

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use indexmap::IndexSet;

use super::build::JobBuilder;
use super::combination::{Binding, combinations, evaluate};
use super::contest::{self, Contest, Contests, Offer};
use super::inclusion::Inclusion;
use super::join::Joiner;
use super::large_values::LargeValues;
use super::overrides::Overrides;
use super::planned::PlannedJob;
use super::stand_ins::{SlotBuilder, Stores};
use super::variant::{Layers, Runs, Variant, case_paths};
use super::{checks, trials};
use crate::error::{Line, Result, refuse};
use crate::file::{Block, Need, SweepFile};
use crate::files::FileRequest;
use crate::ids::Digest;
use crate::limits;
use crate::task::Tasks;
use crate::value::{self, Value};

/// Once a variant's large values take this much, the rest of its jobs are measured before any more are kept.
const MEASURE_AHEAD_BYTES: usize = 32 << 20;

pub struct Planner<'a> {
    file: &'a SweepFile,
    tasks: &'a Tasks,
    overrides: &'a Overrides,
    top_paths: Vec<Vec<&'a Block>>,
    inclusion: Inclusion<'a>,
    jobs: Vec<PlannedJob>,
    /// Where each finished stage's jobs are.
    ranges: HashMap<&'a str, Range<usize>>,
    grows: bool,
    warnings: Vec<String>,
    shared: Shared,
}

/// What all stages have come to.
pub struct Expanded {
    pub jobs: Vec<PlannedJob>,
    pub requests: IndexSet<FileRequest>,
    pub contests: Vec<Contest>,
    pub warnings: Vec<String>,
}

/// What each stage's expansion adds to, and hands on to the next.
#[derive(Default)]
struct Shared {
    joiner: Joiner,
    requests: IndexSet<FileRequest>,
    contests: Contests,
    input_count: usize,
    large_values: LargeValues,
    /// The answers of [`Planner::is_shared_and_used`], which goes through the whole file.
    shared_and_used: HashMap<String, bool>,
}

/// A stage's jobs so far.
struct Expansion {
    jobs: Vec<PlannedJob>,
    /// By the digest of their parameters.
    seen: HashMap<Digest, Seen>,
    /// Set if the stage has `best`.
    offer: Option<Offer>,
    /// The searched parameters that some job has.
    searched: HashSet<String>,
    shared: Shared,
}

/// Where a job came from, in case another has the same parameters.
struct Seen {
    line: Line,
    /// Whether its variant was collapsed.
    collapsed: bool,
    parent: Option<usize>,
}

/// What the top level, or with `each` an earlier job, hands to a stage.
struct Start {
    /// Which choice among the top level's cases it is.
    top_path: usize,
    parent: Option<usize>,
}

impl<'a> Planner<'a> {
    pub fn new(file: &'a SweepFile, tasks: &'a Tasks, overrides: &'a Overrides) -> Result<Self> {
        Ok(Self {
            file,
            tasks,
            overrides,
            top_paths: case_paths(&file.top),
            inclusion: Inclusion::new(file)?,
            jobs: Vec::new(),
            ranges: HashMap::new(),
            grows: file.grows(),
            warnings: [file.warnings.clone(), file.growth_warnings()].concat(),
            shared: Shared::default(),
        })
    }

    pub fn finish(self) -> Expanded {
        Expanded {
            jobs: self.jobs,
            requests: self.shared.requests,
            contests: self.shared.contests.all,
            warnings: self.warnings,
        }
    }

    /// Counts without expanding. Stages with `each` are counted as they are expanded.
    pub fn refuse_too_many_jobs(&self, order: &[usize]) -> Result<()> {
        let mut total = 0_usize;
        let top_paths = self.top_paths.len();
        for &stage in order {
            let block = &self.file.stages[stage].block;
            if block.each.is_some() {
                continue;
            }
            let paths = top_paths.saturating_mul(case_paths(block).len());
            check_size(paths, block.line)?;
            self.for_each_variant(stage, &self.top_starts(), |variant, _| {
                total = total.saturating_add(variant.size());
                check_size(total, variant.origin.line)
            })?;
        }
        Ok(())
    }

    fn for_each_variant(
        &self,
        stage: usize,
        starts: &[Start],
        mut visit: impl FnMut(Variant<'_>, Option<usize>) -> Result<()>,
    ) -> Result<()> {
        let top = &self.file.top;
        let block = &self.file.stages[stage].block;
        let stage_paths = case_paths(block);
        let overrides = self.overrides.of_stage(stage);
        for start in starts {
            for (stage_path, stage_cases) in stage_paths.iter().enumerate() {
                let layers = Layers {
                    top,
                    top_cases: &self.top_paths[start.top_path],
                    top_path: start.top_path,
                    stage: block,
                    stage_cases,
                    stage_path,
                    overrides: &overrides,
                    parent: start.parent.map(|index| &self.jobs[index]),
                };
                visit(Variant::new(&layers, self.tasks)?, start.parent)?;
            }
        }
        Ok(())
    }

    fn starts(&self, stage: &Block, joiner: &mut Joiner) -> Result<Vec<Start>> {
        let Some(each) = &stage.each else {
            return Ok(self.top_starts());
        };
        let mut starts = Vec::new();
        for parent in joiner.each(each, &self.jobs, self.range(&each.stage))? {
            starts.push(Start {
                top_path: self.jobs[parent].origin.top_path,
                parent: Some(parent),
            });
        }
        Ok(starts)
    }

    fn top_starts(&self) -> Vec<Start> {
        let start = |top_path| Start {
            top_path,
            parent: None,
        };
        (0..self.top_paths.len()).map(start).collect()
    }

    fn range(&self, stage: &str) -> Range<usize> {
        self.ranges.get(stage).cloned().unwrap_or_default()
    }

    pub fn add_stage(&mut self, stage: usize) -> Result<()> {
        let name = &self.file.stages[stage].name;
        let block = &self.file.stages[stage].block;
        let mut shared = std::mem::take(&mut self.shared);
        for need in block.dependencies() {
            let needed = self.range(&need.stage);
            shared.joiner.check_filters(need, &self.jobs, needed)?;
        }
        let starts = self.starts(block, &mut shared.joiner)?;
        let offer = block
            .best
            .as_ref()
            .map(|best| Offer::of(best, &self.jobs[self.range(&best.stage)]));
        let mut expansion = Expansion {
            jobs: Vec::new(),
            seen: HashMap::new(),
            offer: offer.transpose()?,
            searched: HashSet::new(),
            shared,
        };
        let mut counted = self.jobs.len();
        self.for_each_variant(stage, &starts, |variant, parent| {
            counted = counted.saturating_add(variant.size());
            check_size(counted, variant.origin.line)?;
            self.expand(stage, variant, parent, &mut expansion)
        })?;
        if expansion.jobs.is_empty() {
            refuse!(
                block.line,
                "`exclude` and `where` leave stage `{name}` without a job"
            );
        }
        self.review_growth(stage, &expansion)?;
        let first = self.jobs.len();
        self.jobs.append(&mut expansion.jobs);
        self.ranges.insert(name, first..self.jobs.len());
        self.shared = expansion.shared;
        Ok(())
    }

    fn expand(
        &self,
        stage: usize,
        mut variant: Variant<'_>,
        parent: Option<usize>,
        out: &mut Expansion,
    ) -> Result<()> {
        let block = &self.file.stages[stage].block;
        let mut entry = None;
        if let (Some(best), Some(offer)) = (&block.best, &out.offer) {
            entry = Some(contest::Entry::new(
                best,
                offer,
                self.range(&best.stage),
                &mut variant,
            )?);
        }
        if self.grows {
            trials::describe(&mut variant, self.file, stage)?;
        }
        if let Runs::Task(task) = variant.program {
            self.refuse_unknown_parameters(task, &variant, parent, &mut out.shared)?;
            if let Some(objective) = &block.objective {
                checks::objective_of_task(objective, task)?;
            }
        }
        variant.origin.policy.protocol = variant.protocol();
        let origin = Arc::new(std::mem::take(&mut variant.origin));
        let needs = variant.needs();
        let builder = JobBuilder {
            stage,
            variant: &variant,
            origin: &origin,
        };
        let before = out.shared.large_values;
        let has_stand_ins = entry.is_some() || !origin.unknown.is_empty();
        let mut slots = SlotBuilder {
            builder: &builder,
            inclusion: &self.inclusion,
            entry,
            earlier: &self.jobs,
            found: HashMap::new(),
        };
        // Measuring ahead takes values, and stand-ins would tell nothing.
        let mut is_measured = has_stand_ins;
        for &seed in &variant.seeds {
            for (index, combination) in combinations(&variant.axes).enumerate() {
                let built = if has_stand_ins {
                    slots.build(index, &combination, seed, &mut out.stores())?
                } else {
                    self.build(&builder, &combination, seed, &mut out.shared.requests)?
                };
                let Some(mut job) = built else {
                    continue;
                };
                out.shared.large_values.add_job(&job)?;
                if !is_measured
                    && out.shared.large_values.bytes - before.bytes > MEASURE_AHEAD_BYTES
                {
                    self.measure(&builder, before)?;
                    is_measured = true;
                }
                if !out.is_new(&job, variant.collapsed, parent)? {
                    continue;
                }
                job.inputs = self.inputs_of(&job, parent, &needs, &mut out.shared.joiner)?;
                if let Runs::Task(task) = variant.program {
                    self.check_task_inputs(task, &job)?;
                    if task.reads_data_of_input() {
                        self.add_data_of_input(&mut job, &mut out.shared);
                    }
                }
                if self.grows {
                    self.complete_slot(&mut job, &variant, index, parent, &mut out.shared.joiner)?;
                }
                out.count_inputs(&job)?;
                out.shared.large_values.add_inputs(&job, &self.jobs)?;
                out.jobs.push(job);
            }
        }
        Ok(())
    }

    /// `None` if `where` or `exclude` leaves it out.
    fn build(
        &self,
        builder: &JobBuilder<'_>,
        combination: &[Binding<'_>],
        seed: Option<i64>,
        requests: &mut IndexSet<FileRequest>,
    ) -> Result<Option<PlannedJob>> {
        let scope = evaluate(combination, seed)?;
        if !self.inclusion.includes(&builder.variant.blocks, &scope)? {
            return Ok(None);
        }
        builder.build(scope, combination, requests).map(Some)
    }

    /// Makes a variant's jobs and keeps none, so that too many large values are refused before they are in memory.
    fn measure(&self, builder: &JobBuilder<'_>, mut total: LargeValues) -> Result<()> {
        for &seed in &builder.variant.seeds {
            for combination in combinations(&builder.variant.axes) {
                match self.build(builder, &combination, seed, &mut IndexSet::new()) {
                    Ok(Some(job)) => total.add_job(&job)?,
                    Ok(None) => {}
                    // The expansion will get here, unless it finds an earlier fault.
                    Err(_) => return Ok(()),
                }
            }
        }
        Ok(())
    }

    fn inputs_of(
        &self,
        job: &PlannedJob,
        parent: Option<usize>,
        needs: &[&Need],
        joiner: &mut Joiner,
    ) -> Result<Vec<usize>> {
        let mut inputs = Vec::new();
        if let Some(parent) = parent {
            inputs.push(parent);
        }
        for need in needs {
            inputs.extend(joiner.join(job, need, &self.jobs, self.range(&need.stage))?);
        }
        inputs.sort_unstable();
        inputs.dedup();
        Ok(inputs)
    }
}

impl Expansion {
    fn stores(&mut self) -> Stores<'_> {
        Stores {
            joiner: &mut self.shared.joiner,
            contests: &mut self.shared.contests,
            requests: &mut self.shared.requests,
            searched: &mut self.searched,
        }
    }

    /// False for a repeat that an override has caused. Any other repeat is refused.
    fn is_new(&mut self, job: &PlannedJob, collapsed: bool, parent: Option<usize>) -> Result<bool> {
        let line = job.origin.line;
        let digest = Digest::of(value::match_key(&Value::Object(job.params.clone())));
        let first = match self.seen.entry(digest) {
            Entry::Vacant(slot) => {
                slot.insert(Seen {
                    line,
                    collapsed,
                    parent,
                });
                return Ok(true);
            }
            Entry::Occupied(first) => first.into_mut(),
        };
        if (collapsed || first.collapsed) && first.parent == parent {
            return Ok(false);
        }
        let mut message = "two jobs have the same parameters".to_owned();
        if first.line != line {
            message += &format!(", here and on line {}", first.line);
        }
        message += &format!(": {}", job.label());
        for name in job.unread.keys() {
            message += &format!("; this job has no use for `{name}`");
        }
        refuse!(line, "{message}")
    }

    fn count_inputs(&mut self, job: &PlannedJob) -> Result<()> {
        self.shared.input_count += job.inputs.len();
        if self.shared.input_count > limits::INPUTS_PER_SWEEP {
            refuse!(
                job.origin.line,
                "the jobs have more than {} inputs in all",
                limits::INPUTS_PER_SWEEP
            );
        }
        Ok(())
    }
}

fn check_size(jobs: usize, line: Line) -> Result<()> {
    if jobs > limits::JOBS_PER_SWEEP {
        refuse!(
            line,
            "the sweep has more than {} jobs, which is the limit",
            limits::JOBS_PER_SWEEP
        );
    }
    Ok(())
}
