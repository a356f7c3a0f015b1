//! Starting the other ranks, and making sure that none outlives another.

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};

const RANK_VARIABLE: &str = "SWEEPR_RANK";
const VISIBLE_GPUS: &str = "CUDA_VISIBLE_DEVICES";
const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub fn own_rank() -> usize {
    std::env::var(RANK_VARIABLE)
        .ok()
        .and_then(|rank| rank.parse().ok())
        .unwrap_or(0)
}

/// Ranks 1 and up. They are killed when this is dropped.
pub struct ChildRanks(Arc<Mutex<Vec<Child>>>);

/// Each of the others gets a socket to this process as its standard input.
pub fn start(ranks: usize) -> Result<(ChildRanks, Vec<UnixStream>)> {
    let children = ChildRanks(Arc::default());
    let mut links = Vec::new();
    for rank in 1..ranks {
        let (ours, theirs) = UnixStream::pair()?;
        let child = command_for(rank)?
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .spawn()
            .with_context(|| format!("cannot start rank {rank}"))?;
        println!("rank {rank} is process {}", child.id());
        lock(&children.0).push(child);
        links.push(ours);
    }
    start_watchdog(&children);
    Ok((children, links))
}

/// This very program again, as another rank.
fn command_for(rank: usize) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(std::env::args_os().skip(1));
    command.env(RANK_VARIABLE, rank.to_string());
    // Every rank uses its first GPU. The others stay visible, so that NCCL can reach them directly.
    let visible = std::env::var(VISIBLE_GPUS).unwrap_or_default();
    let mut gpus: Vec<&str> = visible.split(',').collect();
    let own_gpu = rank % gpus.len();
    gpus.rotate_left(own_gpu);
    command.env(VISIBLE_GPUS, gpus.join(","));
    if rank >= gpus.len() {
        // NCCL lets ranks share a GPU only if it takes them for different machines.
        command.env("NCCL_HOSTID", format!("sweepr-{}", rank / gpus.len()));
    }
    Ok(command)
}

/// NCCL waits for a dead rank for ever, so the main thread cannot be the one to notice.
fn start_watchdog(children: &ChildRanks) {
    let watched = Arc::downgrade(&children.0);
    std::thread::spawn(move || {
        while let Some(children) = watched.upgrade() {
            exit_if_any_failed(&mut lock(&children));
            std::thread::sleep(POLL_INTERVAL);
        }
    });
}

fn exit_if_any_failed(children: &mut Vec<Child>) {
    if let Some((rank, status)) = first_failure(children) {
        kill(children);
        eprintln!("error: rank {rank} ended with {status}, so the others were stopped");
        // A plain exit would run CUDA's teardown, which waits for the kernel that waits for the dead rank.
        signal_hook::low_level::exit(1);
    }
}

fn first_failure(children: &mut [Child]) -> Option<(usize, ExitStatus)> {
    for (index, child) in children.iter_mut().enumerate() {
        if let Ok(Some(status)) = child.try_wait()
            && !status.success()
        {
            return Some((index + 1, status));
        }
    }
    None
}

fn lock(children: &Mutex<Vec<Child>>) -> MutexGuard<'_, Vec<Child>> {
    children.lock().unwrap_or_else(PoisonError::into_inner)
}

fn kill(children: &mut Vec<Child>) {
    for mut child in children.drain(..) {
        let _ = child.kill();
        let _ = child.wait();
    }
}

impl ChildRanks {
    /// A broken connection shows a moment before the death that caused it, which is the better message.
    pub fn wait_for_watchdog(&self) {
        std::thread::sleep(10 * POLL_INTERVAL);
    }
}

impl Drop for ChildRanks {
    fn drop(&mut self) {
        kill(&mut lock(&self.0));
    }
}

/// The socket to rank 0.
pub fn join() -> Result<UnixStream> {
    // Rank 0 starts the others from its main thread, so the signal comes only when that process ends.
    #[cfg(target_os = "linux")]
    rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
    Ok(std::io::stdin().as_fd().try_clone_to_owned()?.into())
}
