//! What tests in several crates need from outside the checkout. `make test` provides the Python.
#![allow(dead_code)]

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use serde_json::Value;

pub fn repository() -> &'static Path {
    // `make gpu-check` runs tests on another machine than the one that built them.
    static ELSEWHERE: LazyLock<Option<OsString>> =
        LazyLock::new(|| std::env::var_os("SWEEPR_TEST_REPOSITORY"));
    match &*ELSEWHERE {
        Some(folder) => Path::new(folder),
        None => Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap(),
    }
}

/// The published data sets. Without them, the calling test says that it was skipped.
pub fn published_data() -> Option<PathBuf> {
    let folder = std::env::var_os("SWEEPR_TEST_DATA")
        .map(PathBuf::from)
        .filter(|folder| folder.join("scan").is_dir());
    or_skip(folder, "SWEEPR_TEST_DATA names no folder of data sets")
}

/// The first of these that is on the `PATH`. Without one, the calling test says that it was skipped.
pub fn program(names: &[&str]) -> Option<PathBuf> {
    let folders: Vec<PathBuf> =
        std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    let found = names
        .iter()
        .flat_map(|name| folders.iter().map(move |folder| folder.join(name)))
        .find(|path| path.is_file());
    or_skip(found, &format!("{} is not installed", names[0]))
}

/// Whether the test may start system daemons. If not, it says that it was skipped.
pub fn as_root() -> Option<()> {
    let user = Command::new("id").arg("-u").output().unwrap().stdout;
    or_skip((user == b"0\n").then_some(()), "it has to run as root")
}

pub fn or_skip<T>(needed: Option<T>, reason: &str) -> Option<T> {
    if needed.is_none() {
        let note = format!(
            "SKIPPED {}: {reason}\n",
            std::thread::current().name().unwrap_or("a test")
        );
        // Written directly, since the test runner hides what `eprintln!` prints.
        std::io::stderr().write_all(note.as_bytes()).unwrap();
    }
    needed
}

/// Copies a page or a picture to the folder in `SWEEPR_TEST_KEEP`, for a person to look at.
pub fn keep_for_viewing(file: &Path) {
    if let Some(folder) = std::env::var_os("SWEEPR_TEST_KEEP") {
        std::fs::copy(file, Path::new(&folder).join(file.file_name().unwrap())).unwrap();
    }
}

pub fn python() -> Command {
    let python = std::env::var_os("SWEEPR_TEST_PYTHON")
        .expect("run the tests with `make test`, which sets up Python");
    Command::new(python)
}

/// Runs a script of tests/reference/, which reads JSON and prints JSON.
pub fn reference(script: &str, input: &Value) -> Value {
    let mut command = python();
    command.arg(repository().join("tests/reference").join(script));
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(input.to_string().as_bytes())
        .unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{script} failed");
    serde_json::from_slice(&output.stdout).unwrap()
}
