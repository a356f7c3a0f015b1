//! A user's folder, and the processes started in it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

pub const SWEEPR: &str = env!("CARGO_BIN_EXE_sweepr");
pub const TOKEN: &str = "a-token-for-tests";
/// Only a hang should ever reach it.
const PATIENCE: Duration = Duration::from_secs(600);

pub struct Project {
    root: tempfile::TempDir,
    /// Options of `nsenter`, if its coordinator is in a network of the test's own.
    pub network: Vec<String>,
}

#[derive(Debug)]
pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Killed when dropped.
pub struct Process {
    child: Child,
    output: tempfile::TempDir,
}

pub struct Server {
    pub process: Process,
    pub url: String,
}

impl Project {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let project = Self {
            root: tempfile::tempdir().unwrap(),
            network: Vec::new(),
        };
        fs::create_dir_all(project.path("")).unwrap();
        fs::create_dir_all(project.note("")).unwrap();
        files
            .iter()
            .for_each(|(name, content)| project.write(name, content));
        project
    }

    /// `sweep.yaml`, named `sweep`, runs `job.sh` with these further keys.
    pub fn script(script: &str, keys: &str) -> Self {
        Self::new(&[
            ("job.sh", script),
            (
                "sweep.yaml",
                &format!("command: [sh, job.sh, \"${{args}}\"]\n{keys}"),
            ),
        ])
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join("project").join(name)
    }

    /// A file in `$NOTES`, a folder outside the project through which jobs and tests talk.
    pub fn note(&self, name: &str) -> PathBuf {
        self.root.path().join("notes").join(name)
    }

    pub fn noted(&self, name: &str) -> Vec<String> {
        fs::read_to_string(self.note(name))
            .unwrap_or_default()
            .lines()
            .map(str::to_owned)
            .collect()
    }

    pub fn signal_jobs(&self, name: &str) {
        fs::write(self.note(name), "").unwrap();
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// A Python script that has `log(name=value)`, and `note(name)` for a line in `$NOTES`.
    pub fn write_python(&self, name: &str, body: &str) {
        let start = r#"import json, os, sys, time
def log(**metrics): open(os.environ["SWEEPR_METRICS"], "a").write(json.dumps(metrics) + "\n")
def note(name): open(os.environ["NOTES"] + "/" + name, "a").write("x\n")
def wait_for(name):
    while not os.path.exists(os.environ["NOTES"] + "/" + name): time.sleep(0.02)
"#;
        self.write(name, format!("{start}{body}\n"));
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Runs another program in the project's folder, and returns what it printed.
    pub fn shell(&self, script: &str) -> String {
        let mut command = Command::new("sh");
        self.isolate(command.args(["-ec", script]));
        Process::start(command).finish().succeeded().stdout
    }

    /// Starts Python on this code, with the package and the program as a user has them installed.
    pub fn start_python(&self, code: &str) -> Process {
        let mut command = crate::support::python();
        self.isolate(command.args(["-c", code]));
        let path = command.get_envs().find(|(name, _)| *name == "PATH");
        let inherited = path.and_then(|(_, value)| value).unwrap().to_owned();
        let folders = [Path::new(SWEEPR).with_file_name("")];
        let folders = folders.into_iter().chain(std::env::split_paths(&inherited));
        command
            .env("PATH", std::env::join_paths(folders).unwrap())
            .env("PYTHONPATH", crate::support::repository().join("python"));
        Process::start(command)
    }

    /// What that code prints.
    pub fn python(&self, code: &str) -> String {
        self.start_python(code).finish().succeeded().stdout
    }

    /// Each point as `metric step value`, with any labels after the metric.
    pub fn curves(&self) -> Vec<String> {
        self.sql(
            "SELECT metric || replace(labels, '{}', ''), step, value FROM curves ORDER BY 1, 2",
        )
    }

    /// Each as `metric value`.
    pub fn results(&self) -> Vec<String> {
        self.sql("SELECT metric || replace(labels, '{}', ''), value FROM results ORDER BY 1, 2")
    }

    pub fn job_notes(&self) -> String {
        self.sql("SELECT DISTINCT notes FROM jobs WHERE notes IS NOT NULL")
            .join("\n")
    }

    /// The results as whole numbers, by seed.
    pub fn values(&self) -> Vec<String> {
        self.sql("SELECT CAST(value AS INTEGER) FROM results ORDER BY seed, sweep, stage, params, metric")
    }

    pub fn replace(&self, name: &str, old: &str, new: &str) {
        let content = fs::read_to_string(self.path(name)).unwrap();
        assert!(content.contains(old), "{name} lacks {old}");
        self.write(name, content.replace(old, new));
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        // `make gpu-check` runs tests on another machine than the one that built them.
        let program = std::env::var("SWEEPR_TEST_PROGRAM").unwrap_or(SWEEPR.to_owned());
        let mut command = Command::new(&program);
        if !self.network.is_empty() {
            command = Command::new("nsenter");
            command.args(&self.network).arg(program);
        }
        self.isolate(command.args(arguments));
        command
    }

    pub fn isolate(&self, command: &mut Command) {
        command
            .current_dir(self.path(""))
            .env("NOTES", self.note(""))
            .env("CUDA_VISIBLE_DEVICES", "");
        // Jobs get the Python that has the tests' libraries, or before it one that the test has made.
        let python = std::env::var_os("SWEEPR_TEST_PYTHON")
            .map(|python| PathBuf::from(python).with_file_name(""));
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let path = [self.note("env/bin")]
            .into_iter()
            .chain(python)
            .chain(std::env::split_paths(&inherited));
        if command.get_envs().all(|(name, _)| name != "PATH") {
            command.env("PATH", std::env::join_paths(path).unwrap());
        }
        command
            .env("UV_OFFLINE", "1")
            .env("UV_PYTHON_DOWNLOADS", "never")
            .env_remove("VIRTUAL_ENV");
        // Without bytecode, importing torch takes ten times as long.
        command.env_remove("PYTHONDONTWRITEBYTECODE");
        // An empty data folder keeps any command from downloading.
        command
            .env("SWEEPR_DATA", self.note("data"))
            .env("XDG_CACHE_HOME", self.note("cache"));
        // Without the library path, the binaries have to find libtorch as they would for a user.
        for name in [
            "SWEEPR_HOME",
            "SWEEPR_URL",
            "SWEEPR_TOKEN",
            "SWEEPR_DATA_MIRROR",
            "SLURM_JOB_ID",
            "LD_LIBRARY_PATH",
        ] {
            command.env_remove(name);
        }
    }

    pub fn start(&self, arguments: &[&str]) -> Process {
        Process::start(self.command(arguments))
    }

    pub fn attempt(&self, arguments: &[&str]) -> Outcome {
        self.start(arguments).finish()
    }

    pub fn ok(&self, arguments: &[&str]) -> Outcome {
        self.attempt(arguments).succeeded()
    }

    /// What the command says when it fails, as it has to.
    pub fn refused(&self, arguments: &[&str]) -> String {
        let outcome = self.attempt(arguments);
        assert_eq!(outcome.code, Some(1), "{outcome:#?}");
        outcome.stderr
    }

    pub fn json(&self, arguments: &[&str]) -> Vec<Value> {
        serde_json::from_str(&self.ok(&[arguments, &["--format", "json"]].concat()).stdout).unwrap()
    }

    /// Each row as its values with spaces between.
    pub fn sql(&self, query: &str) -> Vec<String> {
        let row = |row: &Value| {
            row.as_object()
                .unwrap()
                .values()
                .map(sweepr_spec::value::plain)
                .collect::<Vec<_>>()
                .join(" ")
        };
        self.json(&["sql", query]).iter().map(row).collect()
    }

    pub fn wait_for_sql(&self, query: &str, rows: &[&str]) {
        wait_until("the database to be made", || {
            self.path(".sweepr/sweepr.db").exists()
        });
        wait_until(&format!("{query} to give {rows:?}"), || {
            self.sql(query) == rows
        });
    }

    pub fn wait_for_notes(&self, name: &str, lines: usize) {
        wait_until(&format!("{lines} lines in {name}"), || {
            self.noted(name).len() >= lines
        });
    }

    pub fn serve(&self, lease: &str) -> Server {
        self.serve_at("127.0.0.1:0", lease)
    }

    pub fn serve_at(&self, address: &str, lease: &str) -> Server {
        self.serve_with(self.command(&["serve", "--listen", address, "--lease", lease]))
    }

    pub fn serve_with(&self, mut command: Command) -> Server {
        command.env("SWEEPR_TOKEN", TOKEN);
        let process = Process::start(command);
        wait_until("the coordinator to start", || {
            process.stderr().contains("start workers")
        });
        let address: Value =
            serde_json::from_slice(&fs::read(self.path(".sweepr/address.json")).unwrap()).unwrap();
        Server {
            process,
            url: address["public_url"].as_str().unwrap().to_owned(),
        }
    }

    /// A worker with a folder of its own, which knows the coordinator only by its URL.
    pub fn worker_command(&self, server: &Server, name: &str, arguments: &[&str]) -> Command {
        let folder = self.root.path().join(name);
        fs::create_dir_all(&folder).unwrap();
        let mut command = self.command(&[&["worker"], arguments].concat());
        command
            .current_dir(folder)
            .env("SWEEPR_URL", &server.url)
            .env("SWEEPR_TOKEN", TOKEN)
            .env("WORKER", name);
        command
    }

    pub fn worker(&self, server: &Server, name: &str, cpus: u32) -> Process {
        Process::start(self.worker_command(server, name, &["--cpus", &cpus.to_string()]))
    }
}

impl Outcome {
    pub fn succeeded(self) -> Self {
        assert_eq!(self.code, Some(0), "\n{}\n{}", self.stdout, self.stderr);
        self
    }
}

impl Process {
    pub fn start(mut command: Command) -> Self {
        let output = tempfile::tempdir().unwrap();
        let file = |name: &str| File::create(output.path().join(name)).unwrap();
        let child = command
            .stdin(Stdio::null())
            .stdout(file("stdout"))
            .stderr(file("stderr"))
            .spawn()
            .unwrap();
        Self { child, output }
    }

    pub fn stderr(&self) -> String {
        fs::read_to_string(self.output.path().join("stderr")).unwrap()
    }

    pub fn id(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.id(), signal).unwrap();
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn finish(mut self) -> Outcome {
        let start = Instant::now();
        while !self.has_ended() {
            assert!(
                start.elapsed() < PATIENCE,
                "the command hangs:\n{}",
                self.stderr()
            );
            std::thread::sleep(Duration::from_millis(5));
        }
        let stdout = fs::read_to_string(self.output.path().join("stdout")).unwrap();
        Outcome {
            code: self.child.wait().unwrap().code(),
            stdout,
            stderr: self.stderr(),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("--- process {} said:\n{}", self.child.id(), self.stderr());
        }
    }
}

pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(30));
    }
}

pub fn is_running(process_id: &str) -> bool {
    let stat =
        fs::read_to_string(Path::new("/proc").join(process_id).join("stat")).unwrap_or_default();
    stat.rsplit(") ")
        .next()
        .is_some_and(|rest| !rest.is_empty() && !rest.starts_with('Z'))
}

#[track_caller]
pub fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
