//! The worker's loop: ask for jobs, start them, and keep their leases alive.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use backon::{BackoffBuilder, ExponentialBuilder};
use futures_util::future::BoxFuture;
use sweepr_client::Client;
use sweepr_spec::ids::LeaseId;
use sweepr_spec::resources::{Capacity, Share};
use sweepr_spec::wire::{Assignment, LeaseRequest, WorkQuery, WorkerInfo};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::Options;
use crate::attempt::{self, Attempt};
use crate::cache::Cache;
use crate::connection::Connection;
use crate::context::WorkerContext;
use crate::copy::Copies;
use crate::gpu_load::LoadMonitor;
use crate::prefetch::Prefetch;
use crate::reaper::Reaper;
use crate::slot::Slot;

/// The longest pause between two requests for leases.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// The jitter keeps all workers from meeting a restarted coordinator at once.
const LEASE_BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(200))
    .with_max_delay(Duration::from_secs(1))
    .with_jitter()
    .without_max_times();

/// What an attempt's task tells the loop.
enum Event {
    /// The job's share is free, though its files may still be on their way.
    Released(LeaseId),
    Ended(LeaseId),
}

struct HeldLease {
    /// `None` once the job's processes have ended.
    share: Option<Share>,
    revoked: CancellationToken,
}

/// A request that returns when there may be work.
struct LongPoll {
    /// Gives whether the coordinator has answered.
    request: BoxFuture<'static, bool>,
    /// Whether it was made while the worker was full.
    was_full: bool,
}

struct Worker {
    context: Arc<WorkerContext>,
    info: WorkerInfo,
    held: HashMap<LeaseId, HeldLease>,
    event_sender: mpsc::UnboundedSender<Event>,
    events: mpsc::UnboundedReceiver<Event>,
    sequence: u64,
    lease_duration: Duration,
    /// The last request has failed. This keeps the warning from being repeated.
    is_disconnected: bool,
    /// The last answer said why the worker is kept from some jobs. That too is logged only once.
    has_trouble: bool,
    gpu_loads: LoadMonitor,
    idle_limit: Option<Duration>,
    last_busy: Instant,
    long_poll: Option<LongPoll>,
}

/// Works until `stopping` is cancelled, then has its jobs save and hands them back.
pub fn run(
    client: Client,
    options: Options,
    stopping: CancellationToken,
) -> BoxFuture<'static, Result<()>> {
    // Boxed, so that it is compiled here and not in the caller's crate, which is optimised less.
    Box::pin(async move { Worker::new(client, options, &stopping)?.work().await })
}

impl Worker {
    fn new(client: Client, options: Options, stopping: &CancellationToken) -> Result<Self> {
        let slot = Slot::take(&options.folder)?;
        let tasks = options
            .trainer
            .as_ref()
            .map(|trainer| trainer.tasks.clone());
        let info = WorkerInfo {
            id: slot.id,
            host: sweepr_client::host(),
            capacity: options.capacity,
            tasks: tasks.unwrap_or_default(),
            only_revision: options.only_revision,
            replaces: slot.former,
            allocation: options.allocation,
            protocol: sweepr_spec::wire::PROTOCOL,
        };
        let context = Arc::new(WorkerContext {
            connection: Connection {
                client,
                stopping: stopping.child_token(),
            },
            cache: Cache::new(slot.scratch.join("cache")),
            copies: Copies::new(&slot.scratch)?,
            trainer: options.trainer,
            grace: options.grace,
            deadline: options.deadline,
            is_in_allocation: info.allocation.is_some(),
            prefetch: Prefetch::new(info.capacity.cpus),
            spare_folders: Default::default(),
            reaper: Reaper::start(&options.reaper, &slot.scratch)?,
            slot,
        });
        if let Some(deadline) = options.deadline {
            tokio::spawn(stop_at(deadline, context.connection.stopping.clone()));
        }
        let (event_sender, events) = mpsc::unbounded_channel();
        let own_jobs = options.only_free_gpus.then(|| context.slot.scratch.clone());
        Ok(Self {
            gpu_loads: LoadMonitor::start(&info.capacity.gpus, own_jobs)?,
            idle_limit: options.idle,
            last_busy: Instant::now(),
            context,
            info,
            held: HashMap::new(),
            event_sender,
            events,
            sequence: 0,
            lease_duration: 3 * LONGEST_PAUSE,
            is_disconnected: false,
            has_trouble: false,
            long_poll: None,
        })
    }

    async fn work(mut self) -> Result<()> {
        let stopping = self.context.connection.stopping.clone();
        let mut refusal = None;
        let mut retry_pauses = LEASE_BACKOFF.build();
        loop {
            let is_stopping = stopping.is_cancelled();
            let is_last_request = is_stopping && self.held.is_empty();
            // A failed request is not repeated: the next one says what is held and free by then.
            let mut pause = match self.ask(is_stopping).await {
                Ok(()) => {
                    retry_pauses = LEASE_BACKOFF.build();
                    (self.lease_duration / 4).min(LONGEST_PAUSE)
                }
                Err(error) if error.is_transient() => {
                    let pause = retry_pauses.next().unwrap_or(LONGEST_PAUSE);
                    pause.min(self.lease_duration / 10)
                }
                Err(error) => {
                    stopping.cancel();
                    refusal.get_or_insert(error);
                    LONGEST_PAUSE
                }
            };
            if is_last_request {
                return match refusal {
                    Some(error) => Err(error.into()),
                    None => Ok(()),
                };
            }
            if let Some(limit) = self.idle_limit
                && self.held.is_empty()
            {
                let time_left = limit.saturating_sub(self.last_busy.elapsed());
                if time_left.is_zero() && !stopping.is_cancelled() {
                    tracing::info!("no job has come, so the worker ends");
                    stopping.cancel();
                }
                pause = pause.min(time_left);
            }
            self.wait(pause, &stopping, is_stopping).await;
        }
    }

    /// Returns after `pause`, or as soon as there is a reason to ask again.
    async fn wait(&mut self, pause: Duration, stopping: &CancellationToken, was_stopping: bool) {
        let mut pause = std::pin::pin!(tokio::time::sleep(pause));
        loop {
            let mut is_time_to_ask = true;
            tokio::select! {
                Some(event) = self.events.recv() => {
                    is_time_to_ask = self.handle(event);
                    while let Ok(event) = self.events.try_recv() {
                        is_time_to_ask |= self.handle(event);
                    }
                }
                Some(has_answered) = finish(&mut self.long_poll) => {
                    self.long_poll = None;
                    if !has_answered {
                        tokio::time::sleep(Duration::from_millis(100)).await;
                    }
                }
                () = stopping.cancelled(), if !was_stopping => {}
                () = &mut pause => {}
            }
            if is_time_to_ask || (stopping.is_cancelled() && self.held.is_empty()) {
                return;
            }
        }
    }

    /// Returns whether to ask for more. Jobs that are leased ahead are asked for many at a time.
    fn handle(&mut self, event: Event) -> bool {
        self.last_busy = Instant::now();
        let freed = match event {
            Event::Released(lease) => self.held.get_mut(&lease).and_then(|held| held.share.take()),
            Event::Ended(lease) => self.held.remove(&lease).and_then(|held| held.share),
        };
        let held_cpus: u32 = self.held_shares().map(|share| share.cpus).sum();
        let reserve = self.context.prefetch.cpus_ahead() / 3;
        freed.is_some() && held_cpus < self.info.capacity.cpus.saturating_add(reserve)
    }

    fn held_shares(&self) -> impl Iterator<Item = &Share> {
        self.held.values().filter_map(|held| held.share.as_ref())
    }

    fn free_capacity(&self) -> Capacity {
        let mut free = self.info.capacity.clone();
        free.cpus = free.cpus.saturating_add(self.context.prefetch.cpus_ahead());
        for share in self.held_shares() {
            free.take(share);
        }
        free
    }

    /// One request, which renews all leases and asks for jobs.
    async fn ask(&mut self, is_stopping: bool) -> sweepr_client::Result<()> {
        self.info.capacity.seconds_left = self.context.deadline.map(seconds_until);
        let gpus = self.gpu_loads.read();
        let mut free = self.free_capacity();
        for gpu in &mut free.gpus {
            if gpus.taken.contains(&gpu.id) {
                gpu.thousandths = 0;
            }
        }
        self.sequence += 1;
        let request = LeaseRequest {
            worker: self.info.clone(),
            sequence: self.sequence,
            held: self.held.keys().copied().collect(),
            free: if is_stopping {
                None
            } else {
                Some(free.clone())
            },
            gpu_loads: gpus.loads,
        };
        let timeout = if is_stopping {
            Duration::from_secs(2)
        } else {
            (self.lease_duration / 3).max(LONGEST_PAUSE)
        };

        let answer = self
            .context
            .connection
            .client
            .lease(&request, timeout)
            .await;
        self.log_connection(answer.as_ref().err(), is_stopping);
        let answer = answer?;
        if let Some(trouble) = &answer.trouble
            && !self.has_trouble
        {
            tracing::warn!("{trouble}");
        }
        self.has_trouble = answer.trouble.is_some();
        self.lease_duration = Duration::from_millis(answer.lease_ms);
        for lease in &answer.revoked {
            if let Some(held) = self.held.get(lease) {
                held.revoked.cancel();
            }
        }
        for assignment in answer.assignments {
            free.take(&assignment.share);
            self.start(assignment);
        }
        self.renew_long_poll(WorkQuery {
            after: answer.epoch,
            is_full: is_stopping || free.cpus == 0,
        });
        Ok(())
    }

    /// Says when the coordinator is lost, and when it is back.
    fn log_connection(&mut self, error: Option<&sweepr_client::Error>, is_stopping: bool) {
        match error {
            Some(error) if !self.is_disconnected && error.is_transient() && !is_stopping => {
                if self.sequence == 1 {
                    tracing::warn!(
                        "{error}; the worker tries again. If this machine knows the coordinator's by another name, \
                         start the coordinator with --advertise"
                    );
                } else {
                    tracing::warn!("{error}; jobs go on while the worker tries again");
                }
            }
            None if self.is_disconnected => tracing::info!("connected to the coordinator"),
            _ => {}
        }
        self.is_disconnected = error.is_some();
    }

    fn renew_long_poll(&mut self, query: WorkQuery) {
        // The request in flight is kept if it will do, since dropping it closes its connection.
        if let Some(current) = &self.long_poll
            && (query.is_full || !current.was_full)
        {
            return;
        }
        let client = self.context.connection.client.clone();
        self.long_poll = Some(LongPoll {
            was_full: query.is_full,
            request: Box::pin(async move { client.wait_for_work(query).await.is_ok() }),
        });
    }

    fn start(&mut self, assignment: Assignment) {
        let lease = assignment.lease;
        let job = assignment.work.job;
        tracing::info!("job {job}: starting attempt {}", assignment.attempt);
        let revoked = CancellationToken::new();
        let held = HeldLease {
            share: Some(assignment.share.clone()),
            revoked: revoked.clone(),
        };
        self.held.insert(lease, held);

        let attempt = Attempt::new(self.context.clone(), assignment, revoked);
        let sender = self.event_sender.clone();
        let release = move || {
            _ = sender.send(Event::Released(lease));
        };
        let task = tokio::spawn(attempt::run(attempt, release));
        let sender = self.event_sender.clone();
        tokio::spawn(async move {
            // Whatever became of the task, the lease has to be let go.
            _ = task.await;
            _ = sender.send(Event::Ended(lease));
        });
    }
}

/// Whether the coordinator has answered, or `None` at once if no request is in flight.
async fn finish(long_poll: &mut Option<LongPoll>) -> Option<bool> {
    let long_poll = long_poll.as_mut()?;
    Some(long_poll.request.as_mut().await)
}

async fn stop_at(deadline: Instant, stopping: CancellationToken) {
    tokio::time::sleep_until(deadline.into()).await;
    tracing::info!("the time limit is near, so jobs are saving their checkpoints");
    stopping.cancel();
}

fn seconds_until(deadline: Instant) -> u64 {
    deadline.saturating_duration_since(Instant::now()).as_secs()
}
