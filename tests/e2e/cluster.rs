//! Sweeps on a real Slurm cluster.

use std::process::Command;

use rustix::process::Signal;

use crate::project::{Process, Project, SWEEPR, assert_says, wait_until};
use crate::slurm::Slurm;

/// Counts to 10 with a checkpoint, and stops at 5 until it is let go. Stopped, it exits 0 as if it were done.
pub const COUNTER: &str = r#"seed=${1#*=}; count=$(cat $SWEEPR_CHECKPOINT/count 2>/dev/null || echo 0)
trap 'echo $count > $SWEEPR_CHECKPOINT/count; exit 0' TERM
echo "$SLURM_JOB_ID from $count" >> $NOTES/started
while [ $count -lt 10 ]; do
    [ $count = 5 ] && { echo $seed >> $NOTES/waiting; until [ -e $NOTES/go ]; do sleep 0.1; done; }
    count=$((count + 1)); echo "{\"step\": $count, \"value\": $((count * seed))}" >> $SWEEPR_METRICS
done"#;
pub const NUMBERS: &str = "SELECT job, metric, step, value FROM curves ORDER BY 1, 2, 3";
pub const RUN: [&str; 6] = [
    "run",
    "sweep.yaml",
    "--cluster",
    "cluster.yml",
    "--listen",
    "127.0.0.1:0",
];

pub fn project(script: &str, keys: &str, pools: &str) -> Project {
    let project = Project::script(script, keys);
    project.write("cluster.yml", format!("poll: 300ms\npools: {{{pools}}}"));
    project
}

pub fn command(project: &Project, slurm: &Slurm, words: &[&str]) -> Command {
    let mut command = slurm.command(words);
    project.isolate(&mut command);
    command
}

fn start(project: &Project, slurm: &Slurm, arguments: &[&str]) -> Process {
    Process::start(command(project, slurm, &[&[SWEEPR], arguments].concat()))
}

/// With the same job ids, since a cluster file is no part of the code.
pub fn local_numbers(seeds: &str) -> Vec<String> {
    let local = Project::script(COUNTER, seeds);
    local.signal_jobs("go");
    local.ok(&["run", "sweep.yaml"]);
    local.sql(NUMBERS)
}

#[test]
fn a_sweep_scales_up_from_nothing_survives_scancel_and_leaves_no_allocation() {
    let Some(slurm) = Slurm::start() else { return };
    let project = project(
        COUNTER,
        "seeds: 8",
        "main: {cpus: 2, time: 1h, max_allocations: 3}",
    );
    // A sweep that goes on waiting must not keep the allocations.
    project.write("other.yaml", "command: [\"true\"]\nresources: {cpus: 99}");
    project.ok(&["submit", "other.yaml"]);
    let run = start(&project, &slurm, &RUN);
    project.wait_for_notes("waiting", 6);
    let first = slurm.live_jobs();
    assert_eq!(first.len(), 3);
    let script = slurm
        .call(&["scontrol", "write", "batch_script", &first[0], "-"])
        .concat();
    assert!(
        script.contains("worker")
            && !script.contains(
                std::fs::read_to_string(project.path(".sweepr/token"))
                    .unwrap()
                    .trim()
            )
    );

    slurm.call(&["scancel", &first[0]]);
    project.wait_for_notes("waiting", 8);
    assert_eq!(
        project
            .noted("started")
            .iter()
            .filter(|line| line.ends_with("from 5"))
            .count(),
        2
    );
    let states = || {
        project
            .json(&["allocations"])
            .iter()
            .map(|row| row["state"].to_string())
            .collect::<Vec<_>>()
            .join(" ")
    };
    wait_until("the list of allocations", || {
        states() == r#""running" "running" "running" "cancelled""#
    });
    crate::browser::assert_page_says(&project, "/workers", "3 of at most 3");

    project.signal_jobs("go");
    run.finish().succeeded();
    assert_eq!(slurm.live_jobs(), [""; 0]);
    assert_eq!(project.sql(NUMBERS), local_numbers("seeds: 8"));
}

#[test]
fn a_coordinator_that_is_a_slurm_job_moves_and_finds_its_allocations_again() {
    let Some(slurm) = Slurm::start() else { return };
    let project = project(
        COUNTER,
        "seeds: 6",
        "main: {cpus: 2, time: 1h, max_allocations: 2}",
    );
    let submit = || {
        let wrapped = format!("exec {SWEEPR} {}", RUN.join(" "));
        let mut sbatch = command(
            &project,
            &slurm,
            &[
                "sbatch",
                "--parsable",
                "--mem=100M",
                "--output=%j.out",
                "--wrap",
                &wrapped,
            ],
        );
        sbatch.env("SWEEPR_SHARED_HOME", "1");
        Process::start(sbatch)
            .finish()
            .succeeded()
            .stdout
            .trim()
            .to_owned()
    };
    let first = submit();
    project.wait_for_notes("waiting", 4);
    assert_eq!(
        project.sql("SELECT count(*) FROM jobs WHERE state = 'running'"),
        ["4"]
    );
    assert!(
        project.path(".sweepr/sweepr.db-wal").exists()
            && !project.path(".sweepr/sweepr.db-shm").exists()
    );
    slurm.call(&["scancel", &first]);
    wait_until("the coordinator to end", || {
        !slurm.live_jobs().contains(&first)
    });
    assert_eq!(slurm.live_jobs().len(), 2);

    // These jobs end while there is no coordinator.
    project.signal_jobs("go");
    let second = submit();
    wait_until("the sweep to end", || !slurm.live_jobs().contains(&second));
    assert_says(
        &std::fs::read_to_string(project.path(&format!("{second}.out"))).unwrap(),
        "6 of 6 jobs done",
    );
    assert_eq!(
        (
            slurm.live_jobs().len(),
            slurm.jobs("all").len(),
            project.noted("started").len()
        ),
        (0, 4, 6)
    );
    assert_eq!(project.sql(NUMBERS), local_numbers("seeds: 6"));
}

#[test]
fn at_the_time_limit_a_job_goes_on_from_its_checkpoint_in_the_next_allocation() {
    let Some(slurm) = Slurm::start() else { return };
    let project = project(COUNTER, "seeds: [3]", "main: {time: 14s, grace: 4s}");
    let run = start(&project, &slurm, &RUN);
    wait_until("the job to go on", || {
        project
            .noted("started")
            .iter()
            .any(|line| line.ends_with("from 5"))
    });
    project.signal_jobs("go");
    run.finish().succeeded();
    let started = project.noted("started");
    assert!(
        started[0].ends_with("from 0")
            && started[0].split(' ').next() != started[1].split(' ').next(),
        "{started:?}"
    );
    assert_eq!(
        project.sql("SELECT ending FROM attempt WHERE number = 1"),
        ["preempted"]
    );
    assert_eq!(project.sql(NUMBERS), local_numbers("seeds: [3]"));
}

#[test]
fn jobs_go_to_the_pool_that_fits_and_one_that_fits_none_is_explained_without_sbatch() {
    let Some(slurm) = Slurm::start() else { return };
    let pools = "cpu: {time: 1h, setup: [export POOL=cpu]},
                 gpu: {cpus: 2, gpus: 1, gpu_type: fake, memory: 2G, time: 3h, setup: [export POOL=gpu]}";
    let project = project("echo $POOL:$CUDA_VISIBLE_DEVICES >> $NOTES/runs", "", pools);
    let run = |resource: &str| {
        start(
            &project,
            &slurm,
            &[&RUN[..], &["--fresh", "--set", resource]].concat(),
        )
        .finish()
    };
    for resource in [
        "resources.cpus=3",
        "resources.gpus=2",
        "resources.memory=3G",
        "resources.time=3h",
    ] {
        let outcome = run(resource);
        assert_eq!(outcome.code, Some(1));
        assert_says(&outcome.stderr, "no worker or pool fits");
        assert_says(
            &outcome.stderr,
            "`gpu` gives 2 CPUs and 1 GPU (fake) with 2.0 GiB for 2h 57m",
        );
    }
    assert_eq!(slurm.jobs("all"), [""; 0]);
    run("resources.cpus=1").succeeded();
    run("resources.time=2h").succeeded();
    project.write(
        "sweep.yaml",
        "command: [sh, job.sh]\nresources: {gpus: 0.5, gpu_type: fake}",
    );
    run("resources.memory=1G").succeeded();
    assert_eq!(project.noted("runs"), ["cpu:", "gpu:", "gpu:0"]);
}

#[test]
fn failures_pause_a_pool_and_show_what_slurm_or_the_node_said() {
    let Some(slurm) = Slurm::start() else { return };
    for (pool, message, most_submitted) in [
        ("partition: nowhere", "Invalid partition name specified", 0),
        (
            "setup: [module_that_is_missing]",
            "module_that_is_missing: command not found",
            4,
        ),
        (
            "partition: brief",
            "Slurm will never start it: Partition",
            8,
        ),
    ] {
        let project = project(
            "",
            "seeds: 20",
            &format!(
                "main: {{time: 1h, max_allocations: 2, {pool}}}, spare: {{time: 1h, gpus: 1}}"
            ),
        );
        let outcome = start(&project, &slurm, &RUN).finish();
        assert_eq!(outcome.code, Some(1));
        let verdict = outcome
            .stderr
            .lines()
            .find(|line| line.contains("cannot start"))
            .unwrap();
        assert_says(verdict, "pool `main` is paused after 3 failures in a row");
        assert_says(verdict, message);
        assert!(slurm.jobs("all").len() <= most_submitted);
    }
}

#[test]
fn allocations_go_when_idle_when_no_longer_needed_and_at_ctrl_c() {
    let Some(slurm) = Slurm::start() else { return };
    let pools =
        "main: {time: 1h, idle: 2s}, closed: {partition: closed, time: 1h, max_allocations: 2}";
    let project = project(COUNTER, "seeds: 3", pools);
    let serve = start(&project, &slurm, &[&["serve"], &RUN[2..]].concat());
    wait_until("the coordinator to start", || {
        serve.stderr().contains("start workers")
    });
    project.ok(&["submit", "sweep.yaml"]);
    wait_until("the reason for waiting", || {
        project
            .ok(&["allocations"])
            .stdout
            .matches("PartitionDown")
            .count()
            == 2
    });
    project.signal_jobs("go");
    project.ok(&["submit", "sweep.yaml", "--wait"]);
    wait_until("every allocation to go", || slurm.live_jobs().is_empty());

    std::fs::remove_file(project.note("go")).unwrap();
    project.ok(&["submit", "sweep.yaml", "--set", "seeds=[9]"]);
    project.wait_for_notes("waiting", 4);
    serve.signal(Signal::INT);
    serve.finish().succeeded();
    assert_eq!(slurm.live_jobs(), [""; 0]);
    assert_eq!(project.sql("SELECT count(checkpoint) FROM job"), ["1"]);
}
