//! One training in several processes, on the CPU.

use rustix::process::{Pid, Signal, kill_process};

use crate::project::{Project, assert_says, is_running, wait_until};
use crate::training::{assert_ranks_match_one_process, rank_processes};

#[test]
fn two_and_three_ranks_match_one_process_after_20_steps_with_uneven_and_empty_shards() {
    assert_ranks_match_one_process("{cpus: 1}", &[2, 3], &["--cpus", "2"]);
}

/// One process then has two threads and libtorch's products, and each of two ranks has one thread and sweepr's own.
#[test]
fn two_ranks_match_one_process_with_two_threads() {
    assert_ranks_match_one_process("{cpus: 2}", &[2], &["--cpus", "2"]);
}

#[test]
fn killing_a_rank_ends_the_others_and_the_job_is_retried() {
    let sweep = "task: ood-train\nretries: 2\nparams: {split: jump, arch: gru, dim: 16, layers: 1, batch: 6, epochs: 100000, \
                 train_examples: 600, test_examples: 9, ranks: 3}";
    let project = Project::new(&[("sweep.yaml", sweep)]);
    let server = project.serve("30s");
    let _worker = project.worker(&server, "a", 1);
    project.ok(&["submit", "sweep.yaml"]);
    let under_way = |attempt: &str| {
        let log = || {
            project
                .attempt(&["logs", "sweep", "--attempt", attempt])
                .stdout
        };
        wait_until("the training to get going", || {
            log().contains("validation accuracy")
        });
        rank_processes(&log())
    };
    for (attempt, next, victim) in [("1", "2", 2), ("2", "3", 0)] {
        let ranks = under_way(attempt);
        assert!(ranks.len() == 3 && ranks.iter().all(|rank| is_running(rank)));
        kill_process(
            Pid::from_raw(ranks[victim].parse().unwrap()).unwrap(),
            Signal::KILL,
        )
        .unwrap();
        under_way(next);
        assert!(!ranks.iter().any(|rank| is_running(rank)));
    }
    assert_says(
        &project.sql("SELECT error FROM attempt WHERE number = 1")[0],
        "rank 2 ended with signal: 9",
    );
}

#[test]
fn ranks_that_are_stopped_go_on_from_their_checkpoint_to_the_same_weights() {
    let sweep = "task: icl-train\nparams: {split: length, M: 3, dim: 16, heads: 2, layers: 1, batch: 3, steps: 1500, \
                 validate_every: 50, train_examples: 60, dev_examples: 9, ranks: 2}";
    crate::training::assert_resuming_changes_nothing(sweep, &[]);
}
