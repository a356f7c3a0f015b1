//! The ledger's decisions, without a cluster.

use sweepr_spec::cluster::Cluster;
use sweepr_spec::resources::Resources;

use super::*;
use crate::launcher::slurm::parse_line;

fn waiting(jobs: usize) -> Survey {
    let mut survey = Survey::default();
    if jobs > 0 {
        survey.demand.push((Resources::default(), jobs));
    }
    survey
}

fn list(ledger: &mut Ledger, states: &[(&str, &str)], jobs: usize, now: Time) {
    let mut listed = Vec::new();
    for (id, state) in states {
        listed.extend(parse_line(&format!("{id}|{state}|||a|main|None"), ""));
    }
    ledger.on_listing(listed, &waiting(jobs), now, |_| "no module".into());
}

fn batch(pool: usize, count: usize) -> Batch {
    Batch { pool, count }
}

fn ledger() -> Ledger {
    let cluster = Cluster::parse("pools: {main: {cpus: 2, time: 1h, max_allocations: 4}}").unwrap();
    Ledger::new(cluster.pools, cluster.poll)
}

#[test]
fn allocations_found_again_count_and_an_outage_ends_none_of_them() {
    let mut ledger = ledger();
    let now = Time::ZERO;
    assert_eq!(ledger.orders(&waiting(6), now), Orders::default());
    list(&mut ledger, &[("1", "pending"), ("2", "pending")], 6, now);
    assert_eq!(ledger.orders(&waiting(6), now).submit, [batch(0, 1)]);
    assert_eq!(ledger.orders(&waiting(100), now).submit, [batch(0, 2)]);
    assert_eq!(
        ledger.orders(&waiting(1), now),
        Orders {
            submit: vec![],
            cancel: vec!["2".into()]
        }
    );
    ledger.on_outage("timed out".into());
    assert_eq!(
        (ledger.orders(&waiting(100), now), ledger.live_ids().len()),
        (Orders::default(), 2)
    );
}

#[test]
fn a_pending_pod_that_may_have_a_job_from_an_earlier_coordinator_is_not_cancelled() {
    let cluster = Cluster::parse("pools: {pods: {kubernetes: {image: lab/torch}}}").unwrap();
    let mut ledger = Ledger::new(cluster.pools, cluster.poll);
    ledger.on_submitted(0, "own".into());
    let failed_pull = Outlook::HopelessAfter(Duration::from_secs(120));
    let mut listed = Vec::new();
    for (id, node, outlook) in [
        ("own", "node", Outlook::Ordinary),
        ("starting", "node", Outlook::Ordinary),
        ("unplaced", "", Outlook::Ordinary),
        ("stuck", "node", Outlook::Unclear),
        ("pulling", "node", failed_pull),
    ] {
        let mut entry = QueueEntry::new(id.into(), "pods".into(), Status::Pending);
        entry.node = node.into();
        entry.outlook = outlook;
        listed.push(entry);
    }
    ledger.on_listing(listed, &waiting(0), Time::ZERO, |_| String::new());
    assert_eq!(
        ledger.orders(&waiting(0), Time::ZERO).cancel,
        ["pulling", "stuck", "unplaced", "own"]
    );
}

#[test]
fn allocations_that_come_to_nothing_are_tried_ever_more_rarely() {
    let mut ledger = ledger();
    let mut submitted = 0;
    for minute in 0..24 * 60 {
        let now = Duration::from_secs(60 * minute);
        list(&mut ledger, &[], 100, now);
        for batch in ledger.orders(&waiting(100), now).submit {
            for _ in 0..batch.count {
                submitted += 1;
                ledger.on_submitted(0, submitted.to_string());
            }
        }
    }
    // Four at once, and then one after each of 15 minutes, 30 minutes, 1, 2, 4 and 8 hours.
    assert_eq!(submitted, 10);
    let now = Duration::from_secs(86_400);
    assert!(
        ledger.offers(now)[0]
            .trouble
            .as_ref()
            .unwrap()
            .ends_with("ended without running a job: no module")
    );
    let too_large = Resources {
        cpus: 64,
        ..Resources::default()
    };
    ledger.on_survey(
        &Survey {
            asked_again: vec![too_large],
            ..Survey::default()
        },
        now,
    );
    assert!(ledger.offers(now)[0].trouble.is_some());
    ledger.on_survey(
        &Survey {
            asked_again: vec![Resources::default()],
            ..Survey::default()
        },
        now,
    );
    list(&mut ledger, &[], 100, now);
    assert_eq!(ledger.orders(&waiting(100), now).submit, [batch(0, 4)]);
}

fn did(id: usize, events: &[AllocationEvent]) -> Survey {
    Survey {
        events: events
            .iter()
            .map(|event| (id.to_string(), event.clone()))
            .collect(),
        ..Survey::default()
    }
}

#[test]
fn refusals_under_a_limit_on_submitted_jobs_are_forgotten_when_an_allocation_ends_well() {
    let mut ledger = ledger();
    let now = Time::ZERO;
    ledger.on_submitted(0, "1".into());
    ledger.on_survey(
        &did(1, &[AllocationEvent::TookJob, AllocationEvent::Delivered]),
        now,
    );
    for _ in 0..3 {
        ledger.on_failure(0, "QOSMaxSubmitJobPerUserLimit".into(), now);
    }
    list(&mut ledger, &[("1", "running")], 2, now);
    assert!(ledger.view(now).pools[0].paused.is_some() && ledger.offers(now)[0].trouble.is_none());
    list(&mut ledger, &[], 2, now);
    assert_eq!(ledger.orders(&waiting(2), now).submit, [batch(0, 1)]);
}

#[test]
fn workers_on_which_everything_fails_pause_their_pool() {
    let mut ledger = ledger();
    let now = Time::ZERO;
    for id in 0..3 {
        ledger.on_submitted(0, id.to_string());
        ledger.on_survey(
            &did(
                id,
                &[
                    AllocationEvent::TookJob,
                    AllocationEvent::Suspended("no GPU".into()),
                    AllocationEvent::Suspended("no GPU".into()),
                ],
            ),
            now,
        );
        list(&mut ledger, &[], 100, now);
        assert_eq!(ledger.offers(now)[0].trouble.is_some(), id == 2);
    }
}

#[test]
fn an_allocation_that_others_left_no_job_for_is_no_failure() {
    let mut ledger = ledger();
    for id in 0..4 {
        ledger.on_submitted(0, id.to_string());
    }
    list(&mut ledger, &[], 0, Time::ZERO);
    assert_eq!(ledger.orders(&waiting(8), Time::ZERO).submit, [batch(0, 4)]);
}

/// The minute in which an allocation is cancelled that is pending for an hour, with these reasons in turn.
fn minute_of_giving_up(partitions: &str, reasons: &[&str]) -> Option<u64> {
    let mut ledger = ledger();
    ledger.on_submitted(0, "1".into());
    for (minute, reason) in (0..60).zip(reasons.iter().cycle()) {
        let now = Duration::from_secs(60 * minute);
        let line = format!("1|PENDING||1:00:00|{partitions}|sweepr-main|{reason}");
        let entry = parse_line(&line, "sweepr-").unwrap();
        ledger.on_listing(vec![entry], &waiting(1), now, |_| String::new());
        if ledger.orders(&waiting(1), now).cancel == ["1"] {
            return Some(minute);
        }
    }
    None
}

#[test]
fn only_an_allocation_that_will_never_start_is_given_up() {
    let refused = "Job's QOS not permitted to use this partition (gpu allows high not normal)";
    for (reasons, minute) in [
        (&["PartitionTimeLimit"][..], Some(0)),
        (&["QOSMaxWallDurationPerJobLimit"], Some(0)),
        (&["QOSMinGRES"], Some(0)),
        (&["QOSMinCpuNotSatisfied"], Some(0)),
        (&["MaxMemPerLimit"], Some(0)),
        (&[refused], Some(5)),
        (&[&refused.replace(' ', "_")], Some(5)),
        (&["InvalidAccount"], Some(5)),
        (&["InvalidAccount", "PartitionConfig"], Some(5)),
        (&["InvalidAccount", "InvalidAccount", "Priority"], None),
        (&["PartitionNodeLimit"], None),
        (&["QOSMaxNodePerUserLimit"], None),
        (&["AssocGrpGRES"], None),
    ] {
        assert_eq!(minute_of_giving_up("a", reasons), minute, "{reasons:?}");
        assert_eq!(minute_of_giving_up("a,b", reasons), None, "{reasons:?}");
    }
}

#[test]
fn a_pod_that_is_gone_says_why_even_if_no_listing_saw_it_stop() {
    let file = "pools: {pods: {kubernetes: {image: lab/torch}}, main: {time: 1h}}";
    let cluster = Cluster::parse(file).unwrap();
    let mut ledger = Ledger::new(cluster.pools, cluster.poll);
    let last_seen = [
        (
            "evicted",
            "pods",
            Status::Completing,
            "EvictionByEvictionAPI",
        ),
        ("deleted", "pods", Status::Completing, ""),
        ("unseen", "pods", Status::Pending, "PodInitializing"),
        ("cancelled", "pods", Status::Pending, "Unschedulable"),
        ("of-slurm", "main", Status::Pending, "Priority"),
    ];
    let mut listed = Vec::new();
    for (id, pool, status, reason) in last_seen {
        let mut entry = QueueEntry::new(id.into(), pool.into(), status);
        entry.reason = reason.into();
        listed.push(entry);
    }
    ledger.on_listing(listed, &waiting(0), Time::ZERO, |_| String::new());
    ledger.on_cancelled(&["cancelled".into()]);
    list(&mut ledger, &[], 0, Time::ZERO);

    let mut notes = Vec::new();
    for view in ledger.view(Time::ZERO).allocations.iter().rev() {
        notes.push(format!("{} {}: {}", view.id, view.state, view.note));
    }
    assert_eq!(
        notes,
        [
            "evicted ended: EvictionByEvictionAPI",
            "deleted ended: evicted, pre-empted or deleted",
            "unseen ended: evicted, pre-empted or deleted",
            "cancelled ended: Unschedulable",
            "of-slurm ended: Priority",
        ]
    );
}
