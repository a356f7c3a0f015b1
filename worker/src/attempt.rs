//! One attempt at one job, from its assignment to its acknowledged outcome.

use std::fs::File;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use sweepr_client::folder;
use sweepr_spec::files::Files;
use sweepr_spec::resources::WHOLE_GPU;
use sweepr_spec::text::shorten;
use sweepr_spec::wire::{Assignment, Outcome, Report, Shelf};
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

use crate::cache::Cache;
use crate::checkpoint::Checkpoints;
use crate::link::Link;
use crate::output::Output;
use crate::pace::Pace;
use crate::process::{Group, describe_exit};
use crate::reaper::Reaper;
use crate::slot::{self, Slot};
use crate::stage::Stage;
use crate::trainer::Trainer;

const REPORT_EVERY: Duration = Duration::from_millis(500);
/// A job that nobody wants any more has nothing to save.
const GRACE_WHEN_REVOKED: Duration = Duration::from_secs(3);
const ERROR_LINES: usize = 6;

/// What all of a worker's attempts use.
pub struct Workshop {
    pub link: Link,
    pub cache: Cache,
    pub trainer: Option<Trainer>,
    pub grace: Duration,
    pub deadline: Option<Instant>,
    pub is_under_slurm: bool,
    pub pace: Pace,
    /// Cleared folders of earlier jobs. They are kept only while jobs are leased ahead.
    pub spare_folders: Mutex<Vec<PathBuf>>,
    pub reaper: Reaper,
    pub slot: Slot,
}

impl Workshop {
    fn is_being_preempted(&self) -> bool {
        self.is_under_slurm || self.deadline.is_some_and(|deadline| deadline <= Instant::now())
    }

    /// How long after a job's exit a signal to the worker still counts as its cause.
    fn signal_lag(&self) -> Duration {
        Duration::from_millis(if self.is_under_slurm { 1000 } else { 50 })
    }
}

pub struct Attempt {
    shop: Arc<Workshop>,
    assignment: Assignment,
    stage: Stage,
    revoked: CancellationToken,
}

enum End {
    Finished,
    Failed(String),
    Interrupted,
    /// It was leased ahead, and its turn did not come.
    Unstarted,
}

struct Reporter<'a> {
    attempt: &'a Attempt,
    output: Output,
    sequence: u64,
}

impl Attempt {
    pub fn new(shop: Arc<Workshop>, assignment: Assignment, revoked: CancellationToken) -> Self {
        let folder = shop.slot.scratch.join(&assignment.lease.to_string()[..13]);
        Self { stage: Stage::new(folder, assignment.attempt, &assignment.share), shop, assignment, revoked }
    }

    /// Calls `release` as soon as the job's share of the worker is free, which is before its files are uploaded.
    pub async fn run(self, release: impl FnOnce()) {
        let output = Output::new(self.stage.log(), self.stage.metrics(), &self.assignment.work.spec.patterns);
        let mut reporter = Reporter { attempt: &self, output, sequence: 0 };
        let prepared = tokio::select! {
            biased;
            () = self.interruption() => Err(End::Interrupted),
            prepared = self.prepare() => prepared.map_err(|error| End::Failed(format!("{error:#}"))),
        };
        let mut checkpoints = Checkpoints::new(self.stage.checkpoint());
        let end = match prepared {
            Ok(command) => {
                let has_ended = CancellationToken::new();
                let supervision = async {
                    let end = self.take_turn(command, release).await;
                    has_ended.cancel();
                    end
                };
                tokio::join!(
                    supervision,
                    self.revoked.run_until_cancelled(reporter.follow(&mut checkpoints, &has_ended))
                )
                .0
            }
            Err(end) => {
                release();
                end
            }
        };
        if let Some(Err(error)) = self.revoked.run_until_cancelled(reporter.conclude(end, &mut checkpoints)).await
            && !error.is_stale_lease()
        {
            tracing::warn!(
                "job {} will run again, since its outcome could not be reported: {error}",
                self.assignment.work.job
            );
        }
        _ = tokio::task::spawn_blocking(move || self.clean_up()).await;
    }

    fn clean_up(self) {
        if self.shop.pace.ahead() > 0 && self.stage.clear().is_ok() {
            self.shop.spare_folders.lock().unwrap_or_else(PoisonError::into_inner).push(self.stage.folder);
        } else {
            slot::remove(&self.stage.folder);
        }
    }

    async fn interruption(&self) {
        self.revoked.run_until_cancelled(self.shop.link.stopping.cancelled()).await;
    }

    fn checkpoint_shelf(&self) -> Shelf {
        Shelf { checkpoint_of: Some(self.assignment.work.job) }
    }

    async fn prepare(&self) -> Result<Command> {
        let (Workshop { link, cache, trainer, .. }, Assignment { work, share, checkpoint, .. }) =
            (&*self.shop, &self.assignment);
        let spare = self.shop.spare_folders.lock().unwrap_or_else(PoisonError::into_inner).pop();
        // If that fails, the folders are made anew.
        spare.iter().for_each(|spare| _ = std::fs::rename(spare, &self.stage.folder));
        self.stage.set(link, cache, work).await?;
        let start = self.stage.set_code(link, cache, work).await?;
        let folder = self.stage.checkpoint();
        let restored = link.persist(|| link.client.download_all(self.checkpoint_shelf(), checkpoint, &folder)).await;
        let mut log =
            File::options().create(true).append(true).open(self.stage.log()).context("cannot make the log")?;
        // A checkpoint only saves time, so losing one must not fail the job for good.
        if let Err(error) = restored {
            std::fs::remove_dir_all(&folder).and_then(|()| std::fs::create_dir(&folder))?;
            std::io::Write::write_all(
                &mut log,
                format!("[sweepr] starting over without the checkpoint: {error}\n").as_bytes(),
            )?;
        }
        let mut command = self.stage.command(work, share, trainer.as_ref(), &start)?;
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        Ok(command)
    }

    async fn take_turn(&self, command: Command, release: impl FnOnce()) -> End {
        let turn = tokio::select! {
            biased;
            () = self.interruption() => None,
            turn = self.shop.pace.turn(self.assignment.share.cpus) => turn,
        };
        let started = Instant::now();
        let end = match turn {
            Some(_turn) => self.supervise(command).await.unwrap_or_else(|error| End::Failed(format!("{error:#}"))),
            None => End::Unstarted,
        };
        self.shop.pace.note(matches!(end, End::Finished), started.elapsed());
        release();
        // Slurm may have stopped a brief job too. Its share is free by now, so waiting to see costs nothing.
        let is_unchecked =
            self.shop.is_under_slurm && started.elapsed() < self.shop.signal_lag() && !matches!(end, End::Unstarted);
        if is_unchecked && self.is_signalled_soon().await { End::Interrupted } else { end }
    }

    async fn is_signalled_soon(&self) -> bool {
        tokio::time::timeout(self.shop.signal_lag(), self.interruption()).await.is_ok()
    }

    /// Does not touch the network, so a job is stopped on time whatever the coordinator does.
    async fn supervise(&self, command: Command) -> Result<End> {
        let mut group = Group::start(command, &self.stage.folder, &self.shop.reaper).await?;
        let limit = self.assignment.timeout_ms.map_or(Duration::MAX, Duration::from_millis);
        let (end, must_stop) = tokio::select! {
            biased;
            () = self.interruption() => (End::Interrupted, true),
            status = group.wait() => match status {
                // Slurm signals a job and its worker together, and a job that then saves and exits 0 is not done.
                _ if !group.is_brief() && self.is_signalled_soon().await => {
                    (End::Interrupted, true)
                }
                Ok(status) if status.success() => (End::Finished, false),
                Ok(status) => (End::Failed(describe_exit(status)), false),
                Err(error) => (End::Failed(format!("cannot wait for the job: {error}")), true),
            },
            () = tokio::time::sleep(limit) => (End::Failed(format!("timed out after {}", humantime::format_duration(limit))), true),
        };
        if must_stop {
            let is_wanted = !self.revoked.is_cancelled();
            group.stop(if is_wanted { self.shop.grace } else { self.shop.grace.min(GRACE_WHEN_REVOKED) }).await;
        }
        group.kill(must_stop).await;
        Ok(end)
    }
}

impl Reporter<'_> {
    async fn follow(&mut self, checkpoints: &mut Checkpoints, has_ended: &CancellationToken) {
        while tokio::time::timeout(REPORT_EVERY, has_ended.cancelled()).await.is_err() {
            let checkpoint = self.upload_checkpoint(checkpoints, false).await;
            match self.send_output(checkpoint, None).await {
                Err(error) if error.is_stale_lease() => self.attempt.revoked.cancel(),
                Err(error) => tracing::warn!("cannot report on job {}: {error}", self.attempt.assignment.work.job),
                Ok(()) => {}
            }
        }
    }

    async fn conclude(&mut self, end: End, checkpoints: &mut Checkpoints) -> sweepr_client::Result<()> {
        let outcome = match end {
            End::Finished => match self.upload_artifacts().await {
                Ok(artifacts) => return self.send_output(Ok(None), Some(Outcome::Succeeded { artifacts })).await,
                Err(error) if error.is_transient() => return Err(error),
                Err(error) => Outcome::Failed { error: format!("cannot keep the job's artifacts: {error}") },
            },
            End::Failed(cause) => {
                let (log, share) = (self.output.log_tail(), &self.attempt.assignment.share);
                let (error, is_shared) =
                    (with_last_lines(cause, &log), !share.gpus.is_empty() && share.thousandths_of_each < WHOLE_GPU);
                if is_shared && crate::gpus::ran_out_of_memory(&log) {
                    Outcome::OutOfGpuMemory { error }
                } else {
                    Outcome::Failed { error }
                }
            }
            End::Interrupted if self.attempt.shop.is_being_preempted() => Outcome::Preempted,
            End::Interrupted | End::Unstarted => Outcome::HandedBack,
        };
        let checkpoint = self.upload_checkpoint(checkpoints, true).await;
        self.send_output(checkpoint, Some(outcome)).await
    }

    async fn upload_artifacts(&self) -> sweepr_client::Result<Files> {
        let (link, out) = (&self.attempt.shop.link, self.attempt.stage.out());
        if std::fs::read_dir(&out).is_ok_and(|mut entries| entries.next().is_none()) {
            return Ok(Files::new());
        }
        let hash = move || folder::hash_all(&out, folder::list(&out, |_| true)?.into_keys());
        let hashed = tokio::task::spawn_blocking(hash).await.map_err(anyhow::Error::new)??;
        link.persist(|| link.client.upload(Shelf::default(), &hashed.sources)).await?;
        self.attempt.shop.cache.adopt(&hashed.files, &self.attempt.stage.out()).await;
        Ok(hashed.files)
    }

    async fn upload_checkpoint(&self, checkpoints: &mut Checkpoints, has_ended: bool) -> Result<Option<Files>> {
        let Some(hashed) = checkpoints.catch(has_ended).await? else { return Ok(None) };
        let (link, start) = (&self.attempt.shop.link, Instant::now());
        let uploaded = link.persist(|| link.client.upload(self.attempt.checkpoint_shelf(), &hashed.sources)).await;
        checkpoints.note_upload(start.elapsed().min(Duration::from_secs(60)), uploaded.is_ok());
        uploaded?;
        Ok(Some(hashed.files))
    }

    /// The checkpoint goes with the last report, so that no metric from before it can be lost.
    async fn send_output(
        &mut self,
        checkpoint: Result<Option<Files>>,
        outcome: Option<Outcome>,
    ) -> sweepr_client::Result<()> {
        loop {
            let (mut report, has_more) = self.output.read(outcome.is_some());
            if has_more {
                self.send(report).await?;
                continue;
            }
            match checkpoint {
                Ok(checkpoint) => report.checkpoint = checkpoint,
                Err(error) => self.output.warn(&mut report, format!("a checkpoint was not kept: {error:#}")),
            }
            return self.send(Report { outcome, ..report }).await;
        }
    }

    async fn send(&mut self, mut report: Report) -> sweepr_client::Result<()> {
        let Report { log, points, progress, checkpoint, outcome, .. } = &report;
        if log.is_empty() && points.is_empty() && progress.is_none() && checkpoint.is_none() && outcome.is_none() {
            return Ok(());
        }
        self.sequence += 1;
        report.sequence = self.sequence;
        let link = &self.attempt.shop.link;
        link.persist(|| link.client.report(self.attempt.assignment.lease, &report)).await
    }
}

/// The cause and the log's last line, which is usually the message, then the few lines before it.
fn with_last_lines(cause: String, log: &str) -> String {
    let lines: Vec<&str> = log.split(['\n', '\r']).map(str::trim_end).filter(|line| !line.is_empty()).collect();
    let last: Vec<String> =
        lines[lines.len().saturating_sub(ERROR_LINES)..].iter().map(|line| shorten(line, 400)).collect();
    match last.as_slice() {
        [] => cause,
        [only] => format!("{cause}: {}", only.trim()),
        [.., message] => format!("{cause}: {}\n{}", message.trim(), last.join("\n")),
    }
}
