//! A job's processes: starting them, stopping them, and making sure that none is left.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use rustix::process::{Pid, Signal, kill_process, kill_process_group, test_kill_process_group};
use sweepr_spec::job::OUT_VARIABLE;
use tokio::process::{Child, Command};

use crate::reaper::Reaper;

/// Looking through /proc would double the cost of a job that ends sooner than this.
const BRIEF: Duration = Duration::from_millis(250);

pub struct Group<'a> {
    child: Child,
    id: Pid,
    folder: PathBuf,
    started: Instant,
    reaper: &'a Reaper,
}

impl<'a> Group<'a> {
    pub async fn start(mut command: Command, folder: &Path, reaper: &'a Reaper) -> Result<Self> {
        command.process_group(0);
        let mut tries = 0;
        let child = loop {
            match command.spawn() {
                // Another job's fork may still hold the descriptor with which this script was copied.
                Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy && tries < 100 => tries += 1,
                Err(error) => return Err(cannot_start(&command, &error)),
                Ok(child) => break child,
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        };
        let id = child
            .id()
            .and_then(|id| Pid::from_raw(id.try_into().ok()?))
            .ok_or_else(|| anyhow!("the job has no process id"))?;
        reaper.add(id);
        Ok(Self { child, id, folder: folder.to_owned(), started: Instant::now(), reaper })
    }

    pub fn is_brief(&self) -> bool {
        self.started.elapsed() < BRIEF
    }

    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.child.wait().await
    }

    /// SIGTERM, and time for all of the group to save: a wrapping shell dies at once, before the script under it.
    pub async fn stop(&mut self, grace: Duration) {
        _ = kill_process_group(self.id, Signal::TERM);
        let all_gone = async {
            _ = self.child.wait().await;
            while is_alive(self.id) {
                tokio::time::sleep(Duration::from_millis(25)).await;
            }
        };
        _ = tokio::time::timeout(grace, all_gone).await;
    }

    /// When this returns, nothing of the job holds a device any more.
    pub async fn kill(mut self, was_stopped: bool) {
        let had_survivors = kill_process_group(self.id, Signal::KILL).is_ok();
        _ = self.child.wait().await;
        if was_stopped || had_survivors || !self.is_brief() {
            let (id, folder) = (self.id, self.folder.clone());
            let finish = move || {
                kill_strays(&folder);
                wait_until(|| !is_alive(id));
            };
            _ = tokio::task::spawn_blocking(finish).await;
        }
        self.reaper.forget(self.id);
    }
}

pub fn cannot_start(command: &Command, error: &io::Error) -> anyhow::Error {
    let advice = match error.kind() {
        io::ErrorKind::NotFound => "; it, or the interpreter on its first line, is not on this worker",
        io::ErrorKind::PermissionDenied => "; make it executable, or put its interpreter before it",
        _ => "",
    };
    anyhow!("cannot start {}: {error}{advice}", command.as_std().get_program().display())
}

pub fn describe_exit(status: ExitStatus) -> String {
    match (status.code(), status.signal()) {
        (Some(code), _) => format!("exit status {code}"),
        (_, Some(9)) => "killed by SIGKILL, which often means that memory ran out".to_owned(),
        _ => format!("killed by {status}"),
    }
}

fn processes() -> impl Iterator<Item = (Pid, PathBuf)> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| Some((Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?, entry.path())))
}

/// Zombies do not count: in a container, nobody may ever collect them.
fn is_alive(group: Pid) -> bool {
    let is_member = |(_, folder): (Pid, PathBuf)| {
        let stat = std::fs::read_to_string(folder.join("stat")).unwrap_or_default();
        let fields: Vec<&str> = stat.rsplit(')').next().unwrap_or_default().split_whitespace().take(3).collect();
        matches!(fields[..], [state, _, id] if state != "Z" && id.parse() == Ok(group.as_raw_pid()))
    };
    test_kill_process_group(group).is_ok() && (!Path::new("/proc/self").exists() || processes().any(is_member))
}

/// Kills the processes of the jobs under `folder` that left their group, as torchrun's do. They are known by the
/// environment that they inherited.
pub fn kill_strays(folder: &Path) {
    let mark = [OUT_VARIABLE.as_bytes(), b"=", folder.as_os_str().as_bytes(), b"/"].concat();
    let is_stray = |(_, process): &(Pid, PathBuf)| {
        std::fs::read(process.join("environ"))
            .is_ok_and(|all| all.split(|byte| *byte == 0).any(|entry| entry.starts_with(&mark)))
    };
    wait_until(|| processes().filter(is_stray).filter(|(id, _)| kill_process(*id, Signal::KILL).is_ok()).count() == 0);
}

/// Gives up in the end, since a process that is stuck in a driver cannot be killed.
fn wait_until(is_done: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_done() && start.elapsed() < Duration::from_secs(30) {
        std::thread::sleep(Duration::from_millis(10));
    }
}
