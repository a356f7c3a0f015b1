//! One unchanged sweep file on this machine, through Slurm on two nodes, and through Kubernetes.

use crate::kubernetes::{pods, write_pools};
use crate::project::Project;
use crate::site::{Site, TLS};

const SWEEP: &str = r#"command: [sh, job.sh, "${rate}", "${seed}", "${kind}"]
stages:
  grid: {params: {kind: grid}, seeds: 2, grid: {rate: [20, 55]}}
  tune:
    params: {kind: trial}
    seeds: 1
    objective: {metric: loss, better: lower}
    search: {trials: 5, sampler: sobol, parallel: 1, params: {rate: {integer: [0, 100]}}}
    prune: {}
tables:
  grid: {stage: grid, rows: [rate], metrics: [loss], better: lower}
"#;
/// A trial that is worse than all before it waits to be pruned. One job of the grid takes `$NOTES/hold`, if that is there:
/// it saves at step 3, and kills its worker when it is told to.
const JOB: &str = r#"step=$(cat $SWEEPR_CHECKPOINT/step 2>/dev/null || echo 0)
[ $step = 3 ] && echo $step >> $NOTES/resumed
miss=$((($1 - 40) * ($1 - 40)))
worst=$(sort -n $NOTES/misses 2>/dev/null | tail -n 1)
[ $3 = trial ] && echo $miss >> $NOTES/misses
while [ $step -lt 9 ]; do
    step=$((step + 1))
    echo "{\"step\": $step, \"loss\": $((miss + 90 / step + $2))}" >> $SWEEPR_METRICS
    [ $3 = trial ] && [ $miss -gt ${worst:-$miss} ] && sleep 600
    if [ $3 = grid ] && [ $step = 3 ] && rm $NOTES/hold 2>/dev/null; then
        echo $step > $SWEEPR_CHECKPOINT/step
        until [ -e $NOTES/kill ]; do sleep 0.1; done
        kill -KILL $PPID; sleep 600
    fi
done"#;

fn project() -> Project {
    Project::new(&[("sweep.yaml", SWEEP), ("job.sh", JOB)])
}

/// The grid's table and curves, and the search's trials and winner.
fn findings(project: &Project) -> Vec<String> {
    assert_ne!(
        project.sql("SELECT count(*) FROM trials WHERE state = 'pruned'"),
        ["0"]
    );
    let mut findings = vec![project.ok(&["table", "sweep", "grid"]).stdout];
    for query in [
        "SELECT job, step, value FROM curves WHERE stage = 'grid' ORDER BY 1, 2",
        "SELECT job FROM trials ORDER BY trial",
        "SELECT job, value FROM results WHERE stage = 'tune' ORDER BY value LIMIT 1",
    ] {
        findings.extend(project.sql(query));
    }
    findings
}

fn assert_survives_a_kill_and_agrees_with_a_local_run(site: &Site) {
    site.project.signal_jobs("hold");
    let run = site.run(TLS);
    site.project
        .wait_for_sql("SELECT count(checkpoint) FROM job", &["1"]);
    site.project.signal_jobs("kill");
    run.finish().succeeded();
    assert_eq!(site.project.noted("resumed"), ["3"]);
    assert_ne!(
        site.project
            .sql("SELECT count(*) FROM attempt WHERE ending = 'lost'"),
        ["0"]
    );

    let local = project();
    local.ok(&["run", "sweep.yaml"]);
    assert_eq!(findings(&site.project), findings(&local));
}

#[test]
fn through_slurm_on_two_nodes() {
    let project = project();
    write_pools(&project, "main: {time: 1h, max_allocations: 2}");
    if let Some(site) = Site::slurm(project) {
        assert_survives_a_kill_and_agrees_with_a_local_run(&site);
    }
}

#[test]
fn through_kubernetes() {
    let project = project();
    write_pools(
        &project,
        &format!(
            "main: {{max_allocations: 2, {}}}",
            pods(&project, "image: localhost/bare:1")
        ),
    );
    if let Some(site) = Site::kubernetes(project) {
        assert_survives_a_kill_and_agrees_with_a_local_run(&site);
    }
}
