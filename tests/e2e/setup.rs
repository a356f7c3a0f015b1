//! Getting started and fitting in: `init`, `doctor`, completions, the schema, Prometheus and versions.

use std::process::Command;

use serde_json::{Value, json};
use sweepr_spec::wire::{PROTOCOL, PROTOCOL_HEADER};

use crate::project::{Process, Project, SWEEPR, TOKEN, assert_says};
use crate::support::{reference, repository};

#[test]
fn the_starter_runs_to_its_table_and_nothing_is_overwritten() {
    let project = Project::new(&[]);
    assert_says(&project.ok(&["init"]).stderr, "sweepr run sweep.yaml");
    assert_says(
        &project
            .ok(&["run", "sweep.yaml", "--set", "seeds=1"])
            .stdout,
        "momentum",
    );
    project.ok(&["init"]);
    project.write("train.py", "mine");
    assert_says(&project.refused(&["init"]), "train.py is already there");
    assert_eq!(
        std::fs::read_to_string(project.path("train.py")).unwrap(),
        "mine"
    );
    assert_says(
        &project.refused(&["init", "paper/ood"]),
        "did you mean `paper/ood-",
    );
}

#[test]
fn every_shipped_sweep_plans_without_a_checkout_and_fits_the_schema() {
    let project = Project::new(&[]);
    let mut texts =
        vec![std::fs::read_to_string(repository().join("examples/spirals/sweep.yaml")).unwrap()];
    for name in project.ok(&["init", "--list"]).stdout.lines() {
        let said = project.ok(&["init", name, "--dir", "all"]).stderr;
        let file = said
            .split(['`', ' '])
            .rfind(|word| word.ends_with(".yaml"))
            .unwrap();
        project.ok(&["plan", file]);
        texts.push(std::fs::read_to_string(project.path(file)).unwrap());
    }
    let sound = texts.len();
    assert_eq!(sound, 11);
    texts.extend(
        [
            "seed: 3",
            "task: ood",
            "resources: {gpu: 1}",
            "tables: {main: {rows: [{by: a, lables: {}}]}}",
        ]
        .map(String::from),
    );
    let schema: Value = serde_json::from_str(&project.ok(&["schema"]).stdout).unwrap();
    let faults: Vec<Vec<String>> = serde_json::from_value(reference(
        "schema.py",
        &json!({"schema": schema, "texts": texts}),
    ))
    .unwrap();
    assert_eq!(faults[..sound].concat(), [""; 0]);
    assert!(
        faults[sound..].iter().all(|found| found.len() == 1),
        "{faults:?}"
    );
}

#[test]
fn bash_completes_a_command() {
    let script = "source <($0 completions bash); COMP_WORDS=(sweepr doc); COMP_CWORD=1; _sweepr sweepr doc sweepr; echo $COMPREPLY";
    assert_eq!(
        Command::new("bash")
            .args(["-c", script, SWEEPR])
            .output()
            .unwrap()
            .stdout,
        b"doctor\n"
    );
}

fn diagnose(mut doctor: Command) -> (Option<i32>, impl Fn(&str) -> String) {
    doctor.args(["doctor", "--format", "json"]);
    let outcome = Process::start(doctor).finish();
    let rows: Vec<Value> = serde_json::from_str(&outcome.stdout).unwrap();
    (outcome.code, move |check: &str| {
        rows.iter()
            .find(|row| row["check"] == check)
            .unwrap()
            .to_string()
    })
}

#[cfg(feature = "trainer")]
#[test]
fn doctor_says_what_works_and_how_to_mend_the_rest() {
    let project = Project::new(&[]);
    let server = project.serve("30s");
    let (code, finding) = diagnose(project.command(&[]));
    assert_eq!(code, Some(0));
    for check in ["libtorch", "NVRTC", "NCCL", "home folder", "coordinator"] {
        assert_says(&finding(check), r#""state":"ok""#);
    }
    assert_says(&finding("data"), "sweepr data fetch");

    let mut doctor = project.command(&["--url", &server.url, "--home", "/proc/home"]);
    doctor
        .env("SWEEPR_TOKEN", "wrong")
        .env("CUDA_VISIBLE_DEVICES", "63");
    let (code, finding) = diagnose(doctor);
    assert_eq!(code, Some(1));
    for (check, words) in [
        ("GPUs", "cu126"),
        ("home folder", "set SWEEPR_HOME"),
        ("coordinator", "token is missing or wrong"),
    ] {
        assert_says(&finding(check), "BROKEN");
        assert_says(&finding(check), words);
    }
}

#[test]
fn without_its_trainer_sweepr_runs_commands_and_says_how_to_get_the_tasks() {
    let project = Project::script("", "");
    project.write(
        "task.yaml",
        "task: ood-train\nparams: {split: jump, arch: gru}",
    );
    // A copy made by this process could still be open in another test's fork when it is started.
    assert!(
        Command::new("cp")
            .arg(SWEEPR)
            .arg(project.note("sweepr"))
            .status()
            .unwrap()
            .success()
    );
    let alone = |arguments: &[&str]| {
        let mut command = Command::new(project.note("sweepr"));
        project.isolate(command.args(arguments).env_remove("SWEEPR_TORCH"));
        command
    };
    Process::start(alone(&["run", "sweep.yaml"]))
        .finish()
        .succeeded();
    let outcome = Process::start(alone(&["run", "task.yaml"])).finish();
    assert_eq!(outcome.code, Some(1));
    assert_says(&outcome.stderr, "install it with pip");
    let (code, finding) = diagnose(alone(&[]));
    assert!(code == Some(0) && finding("libtorch").contains("install it with pip"));
}

#[tokio::test]
async fn prometheus_can_read_the_metrics() {
    let project = Project::script("test $1 = --seed=0", "name: 'say \"{}\"'\nseeds: 3");
    let server = project.serve("30s");
    let _worker = project.worker(&server, "a", 5);
    project.refused(&["submit", "sweep.yaml", "--wait"]);
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    let text = http
        .get(format!("{}/metrics", server.url))
        .bearer_auth(TOKEN)
        .send()
        .await
        .unwrap()
        .text()
        .await
        .unwrap();
    let samples = reference("prometheus.py", &text.into());
    let jobs = |state: &str, count: f64| json!(["sweepr_jobs", {"sweep": "say \"{}\"", "state": state}, count]);
    for expected in [
        jobs("succeeded", 1.0),
        jobs("failed", 2.0),
        json!(["sweepr_cpus", {}, 5.0]),
    ] {
        let is_same = |sample: &Value| {
            sample[0] == expected[0]
                && sample[1] == expected[1]
                && sample[2].as_f64() == expected[2].as_f64()
        };
        assert!(
            samples.as_array().unwrap().iter().any(is_same),
            "{expected} is not in {samples}"
        );
    }
}

#[tokio::test]
async fn a_worker_of_another_protocol_is_told_which_side_to_upgrade() {
    let project = Project::new(&[]);
    let server = project.serve("30s");
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    for (protocol, advice) in [
        (PROTOCOL + 1, "upgrade the coordinator's"),
        (0, "upgrade this machine's"),
    ] {
        let request = http
            .post(format!("{}/api/v1/leases", server.url))
            .bearer_auth(TOKEN)
            .body("in another format");
        let answer = request
            .header(PROTOCOL_HEADER, format!("{protocol} 9.9.9"))
            .send()
            .await
            .unwrap();
        assert_eq!(answer.status(), 400);
        let text = answer.text().await.unwrap();
        assert!(
            text.contains("sweepr 9.9.9") && text.contains(advice),
            "{text}"
        );
    }
}

#[test]
fn only_an_extra_depends_on_torch_and_on_the_one_that_the_trainer_is_built_for() {
    let manifest = std::fs::read_to_string(repository().join("pyproject.toml")).unwrap();
    let version = sweepr_worker::trainer::TORCH_VERSION;
    assert_says(&manifest, &format!("\ntorch = [\"torch=={version}\"]"));
    assert!(!manifest.contains("\ndependencies"));
}
