//! From a submitted file to the jobs that it stands for in this home folder.

use std::collections::{HashMap, HashSet};

use sweepr_spec::files::Snapshot;
use sweepr_spec::ids::{Digest, JobId};
use sweepr_spec::job::JobSpec;
use sweepr_spec::plan::Plan;
use sweepr_spec::selection::Selection;
use sweepr_spec::task::Tasks;
use sweepr_spec::text::count;
use sweepr_spec::wire::{PreviewJob, SoleWork, Submission, Work};

use crate::error::{Error, Result};
use crate::store::jobs::{self, Generation};
use crate::store::revisions::{self, Member};
use crate::store::{Db, datasets, results};

/// The lists go with the plan's jobs, index by index.
pub struct Resolved {
    pub submission: Submission,
    pub plan: Plan,
    pub snapshots: Vec<Digest>,
    pub ids: Vec<JobId>,
    pub is_done: Vec<bool>,
    pub is_picked: Vec<bool>,
    /// Picked, or needed by a job that is.
    pub is_wanted: Vec<bool>,
    /// The index, key and generation of each job that is not stored yet.
    pub new: Vec<(usize, Digest, u32)>,
    /// The jobs of the sweep's latest revision by stage and label.
    previous: HashMap<(String, String), JobId>,
}

impl Resolved {
    pub async fn new(db: &mut Db, tasks: &Tasks, submission: Submission) -> Result<Self> {
        let tasks = tasks.clone();
        let (plan, submission) =
            tokio::task::spawn_blocking(move || (checked_plan(&submission, &tasks), submission)).await?;
        let (plan, selection) = (plan?, Selection::parse(&submission.only)?);
        let members = match revisions::latest(db, &plan.name).await? {
            Some(latest) => revisions::members(db, latest.id(), None).await?,
            None => Vec::new(),
        };
        let held: HashSet<JobId> = members.iter().map(|member| member.job).collect();
        let previous = members.into_iter().map(|Member { stage, label, job, .. }| ((stage, label), job)).collect();
        let snapshots = submission.snapshots.iter().map(Snapshot::digest).collect();
        let (ids, is_done, is_picked, is_wanted, new) = Default::default();
        let mut resolved = Self { submission, plan, snapshots, ids, is_done, is_picked, is_wanted, new, previous };

        // A key depends on the ids of the job's inputs, which are in earlier stages.
        let stages: Vec<usize> = resolved.plan.jobs.chunk_by(|a, b| a.stage == b.stage).map(<[_]>::len).collect();
        // `--only job=…` names a job by the id that it had before any `--fresh`.
        let (mut chosen_for_key, mut known_as) = (HashMap::new(), Vec::new());
        for size in stages {
            let indexes: Vec<usize> = (resolved.ids.len()..).take(size).collect();
            for indexes in indexes.chunks(4000) {
                let keys: Vec<Digest> = indexes.iter().map(|index| resolved.spec(*index).key()).collect();
                let stored = jobs::generations(db, &keys).await?;
                for (index, key) in indexes.iter().zip(keys) {
                    let generations = stored.get(&key).map(Vec::as_slice).unwrap_or_default();
                    let reused = reusable(key, generations, &held);
                    let job = &resolved.plan.jobs[*index];
                    let is_picked =
                        selection.selects((resolved.plan.stage_name(job), JobId::new(key, reused), &job.params));
                    known_as.push(JobId::new(key, reused));
                    let own = if resolved.submission.fresh && is_picked { unfinished(generations) } else { reused };
                    let generation = *chosen_for_key.entry(key).or_insert(own);
                    let known = generations.iter().find(|known| known.number == generation);
                    resolved.ids.push(JobId::new(key, generation));
                    resolved.is_done.push(known.is_some_and(|known| known.has_result));
                    resolved.is_picked.push(is_picked);
                    resolved.new.extend(known.is_none().then_some((*index, key, generation)));
                }
            }
        }
        resolved.plan.select(&selection, &known_as)?;
        resolved.is_wanted = resolved.plan.with_inputs(resolved.to_run());
        Ok(resolved)
    }

    /// The picked jobs and, with `--fresh`, what follows from them.
    fn to_run(&self) -> Vec<bool> {
        let mut picked = self.is_picked.clone();
        for (index, job) in self.plan.jobs.iter().enumerate().filter(|_| self.submission.fresh) {
            picked[index] |= job.inputs.iter().any(|input| picked[*input]);
        }
        picked
    }

    pub fn spec(&self, index: usize) -> JobSpec {
        self.plan.spec(&self.plan.jobs[index], &self.snapshots, &self.ids)
    }

    pub async fn preview(&self, db: &mut Db) -> Result<Vec<PreviewJob>> {
        let mut indexes: Vec<usize> = (0..self.ids.len()).filter(|index| self.is_wanted[*index]).collect();
        indexes.sort_by_key(|index| self.plan.jobs[*index].position);
        let (mut jobs, mut file_changes) = (Vec::new(), HashMap::new());
        for index in indexes {
            let job = &self.plan.jobs[index];
            let place = (self.plan.stage_name(job).to_owned(), job.label());
            let reason = match self.previous.get(&place).filter(|old| **old != self.ids[index] && !self.is_done[index])
            {
                Some(old) => Some(self.reason(db, index, *old, &mut file_changes).await?),
                None => None,
            };
            jobs.push(PreviewJob {
                stage: place.0,
                params: job.params.clone(),
                job: self.ids[index],
                label: place.1,
                done: self.is_done[index],
                picked: self.is_picked[index],
                reason,
                inputs: job.inputs.iter().map(|input| self.ids[*input]).collect(),
            });
        }
        Ok(jobs)
    }

    async fn reason(
        &self,
        db: &mut Db,
        index: usize,
        old: JobId,
        known: &mut HashMap<(Digest, usize), Vec<String>>,
    ) -> Result<String> {
        const MOST_NAMED: usize = 3;
        let (old, _) = jobs::specification(db, old).await?;
        let mut changes = self.spec(index).changes_since(&old);
        if let Some(pair @ (before, request)) = old.snapshot.zip(self.plan.jobs[index].request) {
            if !known.contains_key(&pair) {
                let before = jobs::snapshot(db, before).await?;
                known.extend([(pair, self.submission.snapshots[request].changes_since(&before))]);
            }
            changes.extend(known[&pair].iter().cloned());
        }
        Ok(match changes.len() {
            0 if self.submission.fresh => "--fresh".to_owned(),
            0 => "its code or data changed".to_owned(),
            1..=MOST_NAMED => changes.join(", "),
            all => format!("{}, and {}", changes[..MOST_NAMED].join(", "), count(all - MOST_NAMED, "other change")),
        })
    }

    /// The one picked job, ready to be run by hand.
    pub async fn sole_work(&self, db: &mut Db) -> Result<SoleWork> {
        let picked: Vec<usize> = (0..self.ids.len()).filter(|index| self.is_picked[*index]).collect();
        let name = |index: usize| {
            format!("{} {}", self.plan.stage_name(&self.plan.jobs[index]), self.plan.jobs[index].label())
        };
        let &[index] = picked.as_slice() else {
            let examples: String = picked.iter().take(5).map(|index| format!("\n  {}", name(*index))).collect();
            return Err(Error::Invalid(format!(
                "{} match; pick one with --only key=value. Among them:{examples}",
                count(picked.len(), "job")
            )));
        };
        if let Some(&input) = self.plan.jobs[index].inputs.iter().find(|input| !self.is_done[**input]) {
            let remedy = format!("sweepr run {} --only job={}", self.submission.path, self.ids[input]);
            return Err(Error::Invalid(format!(
                "the job needs {}, which has no result yet; make it with `{remedy}`",
                name(input)
            )));
        }
        let (spec, mut inputs) = (self.spec(index), Vec::new());
        for input in &spec.inputs {
            inputs.push(results::artifacts(db, input.job).await?.unwrap_or_default());
        }
        let resources = self.plan.jobs[index].origin.policy.resources.clone();
        let data = datasets::files(db, &spec.datasets).await?;
        Ok(SoleWork { work: Work { job: self.ids[index], spec, inputs, data }, resources })
    }
}

fn checked_plan(submission: &Submission, tasks: &Tasks) -> Result<Plan> {
    let plan = Plan::new(&submission.path, &submission.source, &submission.set, tasks)?;
    if plan.requests.len() != submission.snapshots.len() {
        let message =
            "this sweep needs files from your disk (a command's code, or data), so submit it with `sweepr submit`";
        return Err(Error::Invalid(message.to_owned()));
    }
    submission.snapshots.iter().try_for_each(Snapshot::check).map_err(Error::Invalid)?;
    for table in &plan.file.tables {
        sweepr_report::table::check_published(table, &submission.attachments)
            .map_err(|error| error.in_file(&submission.path))?;
    }
    Ok(plan)
}

/// A sweep keeps the generation that it has. Otherwise it takes the newest with a result, or else the newest.
fn reusable(key: Digest, generations: &[Generation], held: &HashSet<JobId>) -> u32 {
    let rank = |known: &&Generation| (held.contains(&JobId::new(key, known.number)), known.has_result, known.number);
    generations.iter().max_by_key(rank).map_or(0, |known| known.number)
}

/// Repeating an interrupted `--fresh` goes on with the jobs that it had started.
fn unfinished(generations: &[Generation]) -> u32 {
    generations.last().map_or(0, |newest| newest.number + u32::from(newest.has_result))
}
