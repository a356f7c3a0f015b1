//! Slurm on two nodes and a login node, which `two_nodes.sh` makes, with TLS between them.

use crate::cluster::{COUNTER, NUMBERS, local_numbers, project};
use crate::project::{assert_says, wait_until};
use crate::site::{ADDRESS, Site, TLS};

#[test]
fn a_job_outlives_pre_emption_with_requeue_and_then_the_death_of_its_node() {
    let pool = "main: {time: 1h, max_allocations: 2, sbatch: [--requeue]}";
    let Some(site) = Site::slurm(project(COUNTER, "seeds: [3]", pool)) else {
        return;
    };
    site.shell("scontrol update NodeName=node2 State=DRAIN Reason=repair");
    site.shell("scontrol update NodeName=node1 State=DRAIN Reason=repair");
    let run = site.spawn(&format!("SBATCH_EXPORT=NONE $SWEEPR run sweep.yaml --cluster cluster.yml --lease 6s --advertise {ADDRESS} {TLS}"));
    wait_until("an allocation to wait for the drained partition", || {
        let listed = site
            .project
            .attempt(&["allocations", "--format", "json"])
            .stdout;
        listed.contains("pending") && !listed.contains(r#""note":"""#)
    });
    site.shell("scontrol update NodeName=node1 State=RESUME");
    site.project.wait_for_notes("waiting", 1);

    site.shell("sbatch --partition=urgent --output=/dev/null --wait --wrap true");
    site.shell("scontrol update JobId=1 StartTime=now || true");
    site.wait_for_resumed_jobs(1);

    // The namespace holds only what this test has started. Slurm would take minutes to notice by itself.
    site.shell("ip netns pids node1 | xargs kill -KILL || true; scontrol update NodeName=node1 State=DOWN Reason=dead");
    site.shell("scontrol update NodeName=node2 State=RESUME");
    site.wait_for_resumed_jobs(2);
    site.project.signal_jobs("go");
    run.finish().succeeded();

    assert_eq!(site.shell("squeue --noheader"), "");
    assert_eq!(
        site.project
            .sql("SELECT host || ' ' || ending FROM attempt ORDER BY number"),
        ["node1 preempted", "node1 lost", "node2 succeeded"]
    );
    assert_eq!(site.project.sql(NUMBERS), local_numbers("seeds: [3]"));
}

#[test]
fn doctor_tries_each_pool_and_a_name_that_nodes_cannot_resolve_is_explained() {
    let pools = "good: {time: 1h}, bare: {time: 1h, setup: [missing_module]}, typo: {time: 1h, partition: nowhere},
                 held: {time: 1h, sbatch: [--hold]}";
    let Some(site) = Site::slurm(project("", "", pools)) else {
        return;
    };
    let findings = |options: &str| {
        let outcome = site
            .spawn(&format!(
                "$SWEEPR doctor --cluster cluster.yml {TLS} {options}"
            ))
            .finish();
        assert_eq!(site.shell("squeue --noheader --states=pending,running"), "");
        let words: Vec<&str> = outcome.stdout.split_whitespace().collect();
        (outcome.code, words.join(" "), outcome.stderr)
    };
    let (code, said, _) = findings(&format!("--advertise {ADDRESS} --wait 20s"));
    assert_eq!(code, Some(1));
    for part in [
        "good: worker ok starts on node",
        "good: coordinator ok answers at https://192.0.2.10:",
        "good: project ok",
        "missing_module: command not found",
        "Invalid partition name specified",
        "held: worker BROKEN not checked: its allocation was still pending JobHeldUser",
    ] {
        assert_says(&said, part);
    }

    site.project.write(
        "cluster.yml",
        "poll: 300ms\npools: {good: {time: 1h, idle: 1s}}",
    );
    assert_eq!(findings(&format!("--advertise {ADDRESS}")).0, Some(0));
    let (code, said, warnings) = findings("");
    assert_eq!(code, Some(1));
    assert_says(&warnings, "this machine's name, login, does not resolve");
    assert_says(&said, "good: coordinator BROKEN");

    // Now the login node knows its own name, but the nodes have no way to it.
    site.shell("echo 127.0.1.1 login >> /etc/hosts");
    let outcome = site
        .spawn(&format!(
            "$SWEEPR run sweep.yaml --cluster cluster.yml {TLS}"
        ))
        .finish();
    let verdict = outcome
        .stderr
        .lines()
        .find(|line| line.contains("cannot start"));
    assert_says(verdict.unwrap(), "start the coordinator with --advertise");
}
