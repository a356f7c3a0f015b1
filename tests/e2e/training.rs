//! Checks of training that are made on the CPU and on a GPU.

use rustix::process::Signal;
use serde_json::json;

use crate::project::{Process, Project, assert_says, wait_until};
use crate::support::reference;

/// With NCCL kept to loopback.
pub fn start(project: &Project, arguments: &[&str]) -> Process {
    let mut command = project.command(arguments);
    command.env("NCCL_SOCKET_IFNAME", "lo");
    // OpenMP's threads would spin for minutes while other tests have the cores.
    command.env("OMP_WAIT_POLICY", "passive");
    Process::start(command)
}

/// The process ids of all ranks, from a training's log.
pub fn rank_processes(log: &str) -> Vec<String> {
    let others: Vec<String> = log
        .lines()
        .filter_map(|line| Some(line.split_once(" is process ")?.1.to_owned()))
        .collect();
    let status = std::fs::read_to_string(format!("/proc/{}/status", others[0])).unwrap();
    let lead = status
        .lines()
        .find_map(|line| line.strip_prefix("PPid:"))
        .unwrap()
        .trim()
        .to_owned();
    [vec![lead], others].concat()
}

/// Batches of 7 give uneven shards, and each epoch's last batch of 1 leaves a rank with nothing.
///
/// Only the GRU has biases. The true gradient of a bias on attention's keys is zero, so the optimiser moves it by
/// rounding alone, and by another amount on each processor.
pub fn assert_ranks_match_one_process(resources: &str, ranks: &[usize], machine: &[&str]) {
    let sweep = format!(
        "resources: {resources}
params: {{split: length, dim: 16, heads: 2, layers: 2, dropout: 0, batch: 7, train_examples: 29, keep: last}}
grid: {{ranks: {:?}}}
stages:
  ood: {{task: ood-train, grid: {{arch: [transformer, gru]}}, params: {{epochs: 4, test_examples: 9, warmup_epochs: 0}}}}
  icl: {{task: icl-train, params: {{arch: causal, bias: false, M: 3, steps: 20, dev_examples: 9, warmup_steps: 0, lr: 1e-3}}}}",
        [&[1], ranks].concat()
    );
    let project = Project::new(&[("sweep.yaml", &sweep)]);
    start(&project, &[&["run", "sweep.yaml"], machine].concat())
        .finish()
        .succeeded();
    assert_eq!(
        project.sql("SELECT DISTINCT max(step) FROM curves GROUP BY job"),
        ["20"]
    );
    let spread = "SELECT max(value) - min(value) < 1e-5 * max(value) AS is_same FROM results WHERE metric = 'loss' GROUP BY params ->> 'arch'";
    assert_eq!(project.sql(spread), ["1"; 3]);

    let weights = |arch: &str, ranks: usize| {
        let folder = format!("{arch}{ranks}");
        let only = [format!("arch={arch}"), format!("ranks={ranks}")];
        project.ok(&[
            "artifacts",
            "sweep",
            "--only",
            &only[0],
            "--only",
            &only[1],
            "--out",
            &folder,
        ]);
        project.path(&format!("{folder}/weights.safetensors"))
    };
    let pairs = |arch| {
        ranks
            .iter()
            .map(move |ranks| json!([weights(arch, 1), weights(arch, *ranks)]))
    };
    let differences = reference(
        "differences.py",
        &["transformer", "gru", "causal"]
            .into_iter()
            .flat_map(pairs)
            .collect(),
    );
    let differences: Vec<f64> = serde_json::from_value(differences).unwrap();
    println!(
        "the weights differ by at most {:.1e}",
        differences.iter().copied().fold(0.0, f64::max)
    );
    assert!(
        differences.len() == 3 * ranks.len() && differences.iter().all(|most| *most < 1e-5),
        "{differences:?}"
    );
}

pub fn assert_resuming_changes_nothing(sweep: &str, machine: &[&str]) {
    let [whole, stopped] = [(); 2].map(|()| Project::new(&[("sweep.yaml", sweep)]));
    let run = [&["run", "sweep.yaml"], machine].concat();
    let uninterrupted = start(&whole, &run);
    let first = start(&stopped, &run);
    // The worker's own copy, since the coordinator's comes up to half a second later.
    let has_validated = || {
        let descend = |folders: Vec<std::path::PathBuf>, _| {
            folders
                .iter()
                .flat_map(std::fs::read_dir)
                .flatten()
                .flatten()
                .map(|entry| entry.path())
                .collect()
        };
        let attempts: Vec<_> = (0..3).fold(vec![stopped.path(".sweepr/work")], descend);
        attempts.iter().any(|attempt| {
            std::fs::read_to_string(attempt.join("log"))
                .is_ok_and(|log| log.contains("validation accuracy"))
        })
    };
    wait_until("the training to get going", has_validated);
    first.signal(Signal::INT);
    assert_eq!(first.finish().code, Some(130));
    start(&stopped, &run).finish().succeeded();
    assert_says(
        &stopped.ok(&["logs", "sweep"]).stdout,
        "resuming after step",
    );
    uninterrupted.finish().succeeded();
    for query in [
        "SELECT metric, step, value FROM curves ORDER BY 1, 2",
        "SELECT artifacts FROM result",
    ] {
        assert_eq!(stopped.sql(query), whole.sql(query), "{sweep}");
    }
}
