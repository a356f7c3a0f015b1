//! What tests in several crates need from outside the checkout. `make test` provides both.
#![allow(dead_code)]

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The published data sets. Without them, the calling test says that it was skipped.
pub fn published_data() -> Option<PathBuf> {
    let folder = std::env::var_os("SWEEPR_TEST_DATA").map(PathBuf::from).filter(|folder| folder.join("scan").is_dir());
    if folder.is_none() {
        let test = std::thread::current().name().unwrap_or("a test").to_owned();
        // Written directly, since the test runner hides what `eprintln!` prints.
        let note = format!("SKIPPED {test}: SWEEPR_TEST_DATA names no folder of data sets\n");
        std::io::stderr().write_all(note.as_bytes()).unwrap();
    }
    folder
}

/// Runs a script of tests/reference/, which reads JSON and prints JSON.
pub fn reference(script: &str, input: &Value) -> Value {
    let python = std::env::var_os("SWEEPR_TEST_PYTHON").expect("run the tests with `make test`, which sets up Python");
    let mut command = Command::new(python);
    command.arg("-B").arg(repository().join("tests/reference").join(script));
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.to_string().as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{script} failed");
    serde_json::from_slice(&output.stdout).unwrap()
}
