//! The dashboard in real browsers. Each test runs one file of tests/browser/.

use crate::project::{Process, Project, SWEEPR};
use crate::support::{program, python, repository};

const CHROMIUM: [&str; 3] = ["chromium", "chromium-browser", "google-chrome"];

/// `programs` are the further ones that it needs, each with the variable that is to name it.
fn run(file: &str, programs: &[(&str, &[&str])]) {
    let project = Project::new(&[]);
    let mut command = python();
    command
        .args([
            "-m",
            "pytest",
            "-q",
            "-p",
            "no:cacheprovider",
            "--tb=short",
            "--basetemp",
        ])
        .arg(project.path("pytest"))
        .arg(repository().join("tests/browser").join(file))
        .env("SWEEPR", SWEEPR);
    for (variable, names) in [("CHROMIUM", CHROMIUM.as_slice())].iter().chain(programs) {
        let Some(path) = program(names) else {
            return;
        };
        command.env(variable, path);
    }
    project.isolate(&mut command);
    let output = command.output().unwrap();
    let printed = [output.stdout, output.stderr].concat();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&printed)
    );
}

#[test]
fn the_leaderboard_and_the_jobs_agree_with_sql() {
    run("test_leaderboard.py", &[]);
}

#[test]
fn the_plots_agree_with_sql_and_become_figures() {
    run("test_plots.py", &[("PDFTOTEXT", &["pdftotext"])]);
}

#[test]
fn revisions_are_shown_compared_and_submitted() {
    run("test_editing.py", &[]);
}

#[test]
fn a_sweep_under_way_is_shown_as_it_is() {
    run("test_watching.py", &[]);
}

#[test]
fn every_page_is_safe_accessible_and_works_behind_a_proxy() {
    run("test_access.py", &[("OPENSSL", &["openssl"])]);
}

#[test]
fn the_main_paths_work_in_firefox() {
    run(
        "test_firefox.py",
        &[("FIREFOX", &["firefox-esr", "firefox"])],
    );
}

#[cfg(feature = "trainer")]
#[test]
fn a_user_submits_watches_cancels_retries_and_queries() {
    let Some(chromium) = program(&CHROMIUM) else {
        return;
    };
    let project = Project::new(&[]);
    let mut command = python();
    command
        .arg(repository().join("tests/browser/dashboard.py"))
        .arg(SWEEPR)
        .arg(chromium);
    project.isolate(&mut command);
    Process::start(command).finish().succeeded();
}

/// Of the coordinator that runs on the project's home folder.
pub fn assert_page_says(project: &Project, path: &str, words: &str) {
    let Some(chromium) = program(&CHROMIUM) else {
        return;
    };
    let link = project.ok(&["dashboard"]).stdout;
    // The link has the machine's name if the coordinator listens for others.
    let (_, port_and_key) = link.trim().rsplit_once(':').unwrap();
    let mut command = python();
    command
        .arg(repository().join("tests/browser/look.py"))
        .arg(chromium);
    command.args([&format!("http://127.0.0.1:{port_and_key}"), path, words]);
    Process::start(command).finish().succeeded();
}
