//! Slurm as sites set it up, and networks with proxies and several names for a machine.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::time::Duration;

use crate::cluster::{RUN, command, project};
use crate::project::{Process, Project, SWEEPR, assert_says, wait_until};
use crate::slurm::Slurm;
use crate::support::repository;

fn run(project: &Project, slurm: &Slurm) -> Command {
    command(project, slurm, &[&[SWEEPR][..], &RUN].concat())
}

/// Has Slurm's commands run `prelude`, a line of bash, before they do their work.
fn wrap_commands(project: &Project, command: &mut Command, prelude: &str) {
    let path = std::env::var("PATH").unwrap();
    for name in ["sbatch", "squeue", "scancel"] {
        let wrapper = project.note(name);
        let script =
            format!("#!/bin/bash\nname={name}\n{prelude}\nPATH='{path}' exec {name} \"$@\"\n");
        std::fs::write(&wrapper, script).unwrap();
        std::fs::set_permissions(wrapper, PermissionsExt::from_mode(0o755)).unwrap();
    }
    command.env("PATH", format!("{}:{path}", project.note("").display()));
}

#[test]
fn lightning_with_two_ranks_sees_all_its_data_in_an_allocation() {
    let Some(slurm) = Slurm::start() else { return };
    let project = project("", "", "main: {cpus: 2, time: 1h}");
    let script = repository().join("tests/libraries/fit_two_ranks.py");
    project.write("train.py", std::fs::read(script).unwrap());
    project.write(
        "sweep.yaml",
        "command: [python3, train.py]\nresources: {cpus: 2}\nenv: {GLOO_SOCKET_IFNAME: lo}",
    );
    Process::start(run(&project, &slurm)).finish().succeeded();
    let mut seen = project.noted("seen");
    seen.sort();
    assert_eq!(seen.concat(), "01234567");
}

#[test]
fn a_worker_that_srun_started_passes_on_nothing_of_its_task() {
    let Some(slurm) = Slurm::start() else { return };
    let project = Project::script(
        "echo job=$SLURM_JOB_ID cpus=$SLURM_CPUS_PER_TASK $SLURM_NTASKS$SLURM_PROCID$SLURM_LOCALID >> $NOTES/runs",
        "",
    );
    let words = ["srun", "--cpus-per-task=4", SWEEPR, "run", "sweep.yaml"];
    Process::start(command(&project, &slurm, &words))
        .finish()
        .succeeded();
    assert_eq!(project.noted("runs"), ["job=1 cpus=1"]);
}

#[test]
fn a_sites_defaults_for_sbatch_change_nothing() {
    let Some(slurm) = Slurm::start() else { return };
    let project = project("echo $VIRTUAL_ENV >> $NOTES/runs", "", "main: {time: 1h}");
    let mut run = run(&project, &slurm);
    wrap_commands(
        &project,
        &mut run,
        "echo $SLURM_JWT >> $NOTES/tokens; unset SLURM_JWT",
    );
    run.envs([
        ("VIRTUAL_ENV", "/own/environment"),
        ("SBATCH_EXPORT", "NONE"),
        ("SBATCH_WAIT", "1"),
        ("SBATCH_ARRAY_INX", "1-3"),
        ("SBATCH_ERROR", "errors.txt"),
        ("SLURM_JWT", "signed"),
    ]);
    Process::start(run).finish().succeeded();
    assert_eq!(project.noted("runs"), ["/own/environment"]);
    assert_eq!(slurm.jobs("all"), ["1"]);
    assert_says(&project.read(".sweepr/slurm/1.log"), "working with 1 CPU");
    assert!(
        project
            .noted("tokens")
            .iter()
            .all(|token| token == "signed")
    );
}

/// Several real clusters need an accounting database, so here the one cluster answers only to its name.
#[test]
fn every_command_asks_the_pools_cluster() {
    let Some(slurm) = Slurm::start() else { return };
    let only_by_name = r#"unset SBATCH_CLUSTERS; is_named=; words=()
for word; do case $word in --clusters=gpu-2) is_named=1;; --cluster=gpu-2) ;; *) words+=("$word");; esac; done
[ $is_named ] || { echo $name >> $NOTES/misdirected; exit 1; }
[ $name = squeue ] && echo "CLUSTER: gpu-2"
set -- "${words[@]}""#;
    for (keys, variable) in [
        ("cluster: gpu-2", "other"),
        ("sbatch: [--cluster=gpu-2]", ""),
        ("", "gpu-2"),
    ] {
        let before = slurm.jobs("all").len();
        let project = project("", "", &format!("main: {{time: 1h, {keys}}}"));
        let mut run = run(&project, &slurm);
        wrap_commands(&project, &mut run, only_by_name);
        run.env("SBATCH_CLUSTERS", variable);
        Process::start(run).finish().succeeded();
        assert_eq!(project.noted("misdirected"), [""; 0]);
        assert_eq!(slurm.jobs("all").len(), before + 1);
        assert_eq!(slurm.live_jobs(), [""; 0]);
        let log = format!(".sweepr/slurm/gpu-2-{}.log", before + 1);
        assert_says(&project.read(&log), "working with");
    }
}

#[test]
fn a_cancellation_that_fails_at_the_end_is_tried_again() {
    let Some(slurm) = Slurm::start() else { return };
    let project = project("", "", "main: {time: 1h, idle: 1h}");
    let mut run = run(&project, &slurm);
    let fails_twice = "[ $name = scancel ] && echo >> $NOTES/tries && [ $(wc -l < $NOTES/tries) -le 2 ] && exit 1";
    wrap_commands(&project, &mut run, fails_twice);
    Process::start(run).finish().succeeded();
    assert_eq!(project.noted("tries").len(), 3);
    assert_eq!(slurm.live_jobs(), [""; 0]);
}

#[test]
fn allocations_wait_for_drained_nodes_and_start_in_whichever_partition_takes_them() {
    let Some(slurm) = Slurm::start() else { return };
    let node = format!(
        "NodeName={}",
        slurm.call(&["sinfo", "-h", "-p", "main", "-o", "%N"])[0]
    );
    slurm.call(&["scontrol", "update", &node, "State=DRAIN", "Reason=repair"]);
    let project = project("", "", "main: {time: 1h, partition: 'brief,main'}");
    let mut run = run(&project, &slurm);
    wrap_commands(&project, &mut run, "echo $name >> $NOTES/calls");
    let run = Process::start(run);
    project.wait_for_notes("calls", 10);
    slurm.call(&["scontrol", "update", &node, "State=RESUME"]);
    run.finish().succeeded();
    assert_eq!(slurm.jobs("all"), ["1"]);
}

#[test]
fn other_machines_are_given_the_advertised_address() {
    let project = Project::script("", "");
    let serve = |host| project.command(&["serve", "--listen", "127.0.0.1:0", "--advertise", host]);
    for (host, url) in [
        ("login-ib", "http://login-ib:"),
        ("login-ib:8000", "http://login-ib:8000"),
        ("fd00::1", "http://[fd00::1]:"),
    ] {
        let home = project.path(".sweepr");
        let server = project.serve_with(serve(host));
        assert_says(&server.url, url);
        // Commands on its own machine need no name.
        project.ok(&["status"]);
        drop(server);
        std::fs::remove_dir_all(home).unwrap();
    }
    let outcome = Process::start(serve("http://login/")).finish();
    assert_says(&outcome.stderr, "--advertise takes HOST or HOST:PORT");
}

/// Refuses the first connections with these statuses, and passes on the others.
fn start_proxy(target: String, refusals: &'static [u16]) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for (index, mut client) in listener.incoming().flatten().enumerate() {
            if let Some(status) = refusals.get(index) {
                // Closing with part of the request unread would reset the connection.
                client
                    .set_read_timeout(Some(Duration::from_millis(200)))
                    .unwrap();
                _ = client.read_to_end(&mut Vec::new());
                _ = write!(
                    client,
                    "HTTP/1.1 {status} Later\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"
                );
            } else if let Ok(server) = TcpStream::connect(&target) {
                for (from, to) in [(&client, &server), (&server, &client)] {
                    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    std::thread::spawn(move || std::io::copy(&mut from, &mut to));
                }
            }
        }
    });
    url
}

#[test]
fn a_worker_outlasts_a_proxy_that_says_to_come_back_later() {
    let project = Project::script("", "");
    let mut server = project.serve("30s");
    project.ok(&["submit", "sweep.yaml"]);
    server.url = start_proxy(server.url.replace("http://", ""), &[429, 408, 429]);
    let worker = project.worker(&server, "behind", 1);
    project.wait_for_sql("SELECT state FROM jobs", &["succeeded"]);
    wait_until("the worker's log", || worker.stderr().contains("connected"));
    assert_says(&worker.stderr(), "429");
}
