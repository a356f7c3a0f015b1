//! Workers on a lab's own machines: jobs in conda, Docker and Apptainer, a proxy, and the shipped units and checks.

use std::process::Command;

use crate::project::{Process, Project, SWEEPR, TOKEN, assert_says};
use crate::site::{ADDRESS, Site};
use crate::support::{program, repository};

/// It is stopped once on its way, saves, and goes on. Its result needs a parameter, a variable, a module and a link.
const TRAIN: &str = r#"import os, signal, sys, time
from helper import OFFSET
saved = os.environ["SWEEPR_CHECKPOINT"] + "/saved"
if not os.path.exists(saved):
    def save(*_):
        open(saved, "w").close()
        sys.exit(0)
    signal.signal(signal.SIGTERM, save)
    time.sleep(600)
value = int(sys.argv[1].split("=")[1]) * int(os.environ["FACTOR"]) + OFFSET + int(open("datasets/more.txt").read())
open(os.environ["SWEEPR_METRICS"], "a").write('{"value": %d}\n' % value)
open("where.txt", "w").write(os.environ.get("CONDA_PREFIX", "") + str(os.path.exists("/etc/debian_version")))"#;

fn project() -> Project {
    let wrapper = std::fs::read_to_string(repository().join("deploy/in-container")).unwrap();
    Project::new(&[
        ("train.py", TRAIN),
        ("helper.py", "OFFSET = 1"),
        ("unused.py", ""),
        ("datasets/more.txt", "100"),
        ("in-container", &wrapper),
    ])
}

/// Returns what the job says of where it ran. `shell` runs a line in the project's folder.
fn assert_keeps_the_contract(
    project: &Project,
    wrapper: &str,
    shell: impl Fn(&str) -> String,
) -> String {
    let sweep = format!(
        "command: [{wrapper}, python3, train.py, \"${{args}}\"]\nseeds: [3]\nenv: {{FACTOR: '10'}}\nlinks: [datasets]\nretries: 3\ntimeout: 6s"
    );
    project.write("sweep.yaml", sweep);
    shell(&format!("{SWEEPR} run sweep.yaml"));
    assert_eq!(
        (project.values(), project.job_notes()),
        (vec!["131".to_owned()], String::new())
    );

    project.write("unused.py", "changed = True");
    assert_says(&project.ok(&["plan", "sweep.yaml"]).stderr, "0 to run");
    project.write("helper.py", "OFFSET = 2");
    assert_says(&project.ok(&["plan", "sweep.yaml"]).stderr, "1 to run");
    project.ok(&["artifacts", "sweep", "-o", "../kept"]);
    project.shell("cat $(find ../kept -name where.txt)")
}

#[test]
fn a_job_keeps_its_contract_in_docker_and_in_apptainer() {
    let Some(site) = Site::start("docker.sh", &["dockerd", "apptainer", "busybox"], project())
    else {
        return;
    };
    // For root, Apptainer asks for every capability, which a machine may not have.
    let run = |line: &str| site.shell(&format!("APPTAINER_NO_PRIVS=1 {line}"));
    let place = assert_keeps_the_contract(
        &site.project,
        "bash, in-container, docker, 'python:test'",
        run,
    );
    assert_eq!(
        (
            place.as_str(),
            site.shell("docker ps --all --quiet").as_str()
        ),
        ("False", "")
    );

    site.shell("rm -r .sweepr ../kept; docker save python:test > $NOTES/image.tar; apptainer build --sandbox $NOTES/image docker-archive:$NOTES/image.tar");
    site.project.write("helper.py", "OFFSET = 1");
    site.project.write("unused.py", "");
    let wrapper = format!(
        "bash, in-container, apptainer, {}",
        site.project.note("image").display()
    );
    assert_eq!(
        assert_keeps_the_contract(&site.project, &wrapper, run),
        "False"
    );
}

#[test]
fn a_job_keeps_its_contract_in_a_conda_environment() {
    if program(&["micromamba"]).is_none() {
        return;
    }
    let project = project();
    let environment = project.note("conda").display().to_string();
    project.shell(&format!(
        "micromamba create --offline --yes --quiet --prefix {environment}"
    ));
    let wrapper = format!("micromamba, run, --prefix, {environment}");
    let place = assert_keeps_the_contract(&project, &wrapper, |line| project.shell(line));
    assert_says(&place, &environment);
}

#[test]
fn the_coordinator_is_reached_through_a_proxy_only_on_request_and_jobs_keep_theirs() {
    let project = Project::script("echo $http_proxy >> $NOTES/proxies", "seeds: 1");
    let Some(site) = Site::start("one_machine.sh", &["tinyproxy"], project) else {
        return;
    };
    let settings = "Port 3128\nListen 127.0.0.1\nLogLevel Connect\nLogFile \"proxy.log\"";
    std::fs::write(site.project.note("proxy.conf"), settings).unwrap();
    let remote = format!(
        "export SWEEPR_TOKEN={TOKEN} SWEEPR_URL=http://{ADDRESS}:7979 http_proxy=http://127.0.0.1:3128"
    );
    let _proxy = site.spawn("cd $NOTES; exec tinyproxy -d -c proxy.conf");
    let _server = site.spawn(&format!(
        "{remote}; exec $SWEEPR serve --listen {ADDRESS}:7979"
    ));
    site.shell(&format!("{remote}; until $SWEEPR submit sweep.yaml; do sleep 0.1; done; $SWEEPR worker --temporary --idle 2s"));
    assert_eq!(site.project.noted("proxies"), ["http://127.0.0.1:3128"]);
    assert!(!site.project.noted("proxy.log").concat().contains(ADDRESS));

    site.shell(&format!("{remote} SWEEPR_PROXY=http://127.0.0.1:3128; $SWEEPR submit sweep.yaml --fresh; $SWEEPR worker --temporary --idle 2s"));
    assert_eq!(site.project.sql("SELECT state FROM jobs"), ["succeeded"]);
    assert_eq!(site.project.noted("proxies").len(), 2);
    assert_says(
        &site.project.noted("proxy.log").concat(),
        &format!("POST http://{ADDRESS}:7979/api/v1/leases"),
    );
}

#[test]
fn systemd_accepts_the_shipped_units_and_sweepr_their_options() {
    if program(&["systemd-analyze"]).is_none() {
        return;
    }
    let project = Project::new(&[]);
    for name in ["sweepr-worker.service", "sweepr-coordinator.service"] {
        let unit = std::fs::read_to_string(repository().join("deploy/systemd").join(name)).unwrap();
        let unit = unit.replace("/opt/sweepr/bin/sweepr", SWEEPR);
        project.write(name, &unit);
        assert_eq!(
            project.shell(&format!("systemd-analyze verify ./{name} 2>&1")),
            ""
        );
        let line = unit
            .lines()
            .find_map(|line| line.strip_prefix("ExecStart="))
            .unwrap();
        assert_says(&project.shell(&format!("{line} --help")), "Usage");
    }
}

#[test]
fn the_gpu_check_fails_without_a_gpu_and_says_so() {
    let project = Project::new(&[]);
    let mut command: Command = crate::support::python();
    command
        .arg(repository().join("scripts/gpu_check.py"))
        .arg("--programs")
        .arg(std::path::Path::new(SWEEPR).with_file_name(""));
    project.isolate(command.args(["--report", "report.md"]));
    let outcome = Process::start(command).finish();
    assert_eq!(outcome.code, Some(1));
    assert_says(&outcome.stderr, "this needs a GPU");
    assert!(!project.path("report.md").exists());
}
