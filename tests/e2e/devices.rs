//! Which GPUs jobs are given, on machines that a stand-in for the driver's management library describes.

use std::process::Command;

use crate::project::{Process, Project, assert_says, wait_until};
use crate::support::repository;

const SHARES: &str = "SELECT DISTINCT share ->> 'thousandths_of_each' FROM attempt";
/// Ends only once $TOGETHER jobs have started.
const SCRIPT: &str = "echo $CUDA_DEVICE_ORDER $CUDA_VISIBLE_DEVICES >> $NOTES/runs
until [ $(wc -l < $NOTES/runs) -ge $TOGETHER ]; do sleep 0.05; done";

fn project(seeds: usize, together: usize, gpus: &str) -> Project {
    let keys =
        format!("seeds: {seeds}\nenv: {{TOGETHER: '{together}'}}\nresources: {{gpus: {gpus}}}");
    Project::script(SCRIPT, &keys)
}

/// `nvml.c` says what the letters of `cards` mean.
fn run_on(project: &Project, cards: &str) -> Command {
    let mut compiler = Command::new("cc");
    compiler
        .args(["-shared", "-fPIC", "-o"])
        .arg(project.note("libnvidia-ml.so.1"))
        .arg(repository().join("tests/e2e/nvml.c"));
    Process::start(compiler).finish().succeeded();
    let mut command = project.command(&["run", "sweep.yaml", "--cpus", "4"]);
    command
        .env_remove("CUDA_VISIBLE_DEVICES")
        .env_remove("CUDA_DEVICE_ORDER")
        .env("CUDA_MPS_PIPE_DIRECTORY", project.note(""))
        .env("LD_LIBRARY_PATH", project.note(""))
        .env("CARDS", cards);
    command
}

fn devices_of_jobs(project: &Project, command: Command) -> Vec<String> {
    Process::start(command).finish().succeeded();
    let mut devices = Vec::new();
    for line in project.noted("runs") {
        devices.push(line.strip_prefix("PCI_BUS_ID ").unwrap().to_owned());
    }
    devices.sort();
    devices
}

#[test]
fn cards_have_nvidia_smis_numbers_and_a_prohibited_one_is_left_out() {
    let project = project(2, 2, "1");
    let devices = devices_of_jobs(&project, run_on(&project, "dpd"));
    assert_eq!(devices, ["0", "2"]);
}

#[test]
fn each_slice_is_a_device_but_no_job_gets_two() {
    let single = project(3, 3, "1");
    let devices = devices_of_jobs(&single, run_on(&single, "dm"));
    assert_eq!(devices, ["GPU-1", "MIG-110", "MIG-112"]);

    let double = project(1, 1, "2");
    let outcome = Process::start(run_on(&double, "m")).finish();
    assert_eq!(outcome.code, Some(1));
    assert_says(&outcome.stderr, "cannot start");
}

#[test]
fn a_card_in_exclusive_mode_is_shared_only_through_the_multi_process_service() {
    let plain = project(4, 1, "0.25");
    assert_eq!(devices_of_jobs(&plain, run_on(&plain, "e")), ["0"; 4]);
    assert_eq!(plain.sql(SHARES), ["1000"]);

    let served = project(4, 4, "0.25");
    served.signal_jobs("control");
    assert_eq!(devices_of_jobs(&served, run_on(&served, "e")), ["GPU-1"; 4]);
    assert_eq!(served.sql(SHARES), ["250"]);
}

#[test]
fn a_card_that_others_use_gets_no_job_until_they_are_done_but_one_with_our_own_job_does() {
    let script =
        "echo $$ >> $NOTES/on-$CUDA_VISIBLE_DEVICES; echo $CUDA_VISIBLE_DEVICES >> $NOTES/runs
        until [ -e $NOTES/go ]; do sleep 0.05; done";
    let project = Project::script(script, "seeds: 1\nresources: {gpus: 0.5}");
    std::fs::write(project.note("on-0"), "1\n").unwrap();
    let mut command = run_on(&project, "dhd");
    command
        .args(["--only-free-gpus", "--lease", "4s"])
        .env("SWEEPR_LOG", "info");
    let first = Process::start(command);
    project.wait_for_notes("runs", 1);
    assert_eq!(project.noted("runs"), ["2"]);

    // By the time that this is noticed, so is the job on the other card.
    std::fs::write(project.note("on-0"), "").unwrap();
    wait_until("the card to be free", || {
        first.stderr().contains("GPU 0 is free again")
    });
    assert_says(&first.stderr(), "GPU 1 is in use by others");
    assert!(!first.stderr().contains("GPU 2 is in use"));
    project.signal_jobs("go");
    first.finish().succeeded();

    // Now nothing is free at first.
    std::fs::write(project.note("on-0"), "1\n").unwrap();
    let mut command = run_on(&project, "d");
    command
        .args(["--only-free-gpus", "--lease", "4s", "--fresh"])
        .env("SWEEPR_LOG", "info");
    let second = Process::start(command);
    wait_until("the card to be taken", || {
        second.stderr().contains("GPU 0 is in use")
    });
    assert_eq!(project.noted("runs"), ["2"]);
    std::fs::write(project.note("on-0"), "").unwrap();
    second.finish().succeeded();
    assert_eq!(project.noted("runs"), ["2", "0"]);
}

#[test]
fn a_worker_that_was_promised_a_gpu_does_not_go_on_without() {
    let refusal = Project::new(&[]).refused(&["worker", "--require-gpu"]);
    assert_says(&refusal, "should have a GPU, but finds none");
}
