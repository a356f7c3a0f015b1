//! `import sweepr` in a job whose environment has not installed it, and outside a job.

use crate::project::{Process, Project, assert_says};

fn project(keys: &str, script: &str) -> Project {
    let project = Project::new(&[(
        "sweep.yaml",
        &format!("command: [python3, train.py]\n{keys}"),
    )]);
    project.write_python("train.py", &format!("import sweepr\n{script}"));
    project
}

#[test]
fn a_job_has_its_parameters_folders_and_inputs() {
    let script = r#"
if not sweepr.inputs: (sweepr.out / "x").write_text(str(sweepr.params["x"]))
for needed in sweepr.inputs: sweepr.log(twice=int((needed.dir / "x").read_text()) + needed.params["x"], of=needed.stage)"#;
    let project = project("params: {x: 4}\nstages: {a: {}, b: {needs: a}}", script);
    project.ok(&["run", "sweep.yaml"]);
    assert_eq!(project.results(), [r#"twice{"of":"a"} 8.0"#]);
    assert_says(
        &project
            .ok(&["exec", "sweep.yaml", "--only", "stage=b"])
            .stderr,
        "twice of=a: 8",
    );
}

#[test]
fn tensors_and_numpy_values_are_logged_and_only_by_rank_0() {
    let script = r#"
import numpy, torch
from torch import distributed
distributed.init_process_group("gloo")
rank = distributed.get_rank()
loss = torch.tensor([0.5], requires_grad=True) * (rank + 1)
sweepr.log({"a/b": numpy.float32(rank + 2)}, step=torch.tensor(3), loss=loss, ok=numpy.True_, many=torch.ones(2), no=None)
sweepr.log(own=rank, all_ranks=True)"#;
    let project = project("env: {GLOO_SOCKET_IFNAME: lo}", script);
    let launcher = "[python3, -m, torch.distributed.run, --nproc-per-node=2, --master-addr=127.0.0.1, train.py]";
    project.replace("sweep.yaml", "[python3, train.py]", launcher);
    project.ok(&["run", "sweep.yaml"]);
    assert_eq!(project.curves(), ["a/b 3 2.0", "loss 3 0.5", "ok 3 1.0"]);
    assert_eq!(
        project.results()[3..],
        [r#"own{"rank":"0"} 0.0"#, r#"own{"rank":"1"} 1.0"#]
    );
    assert_eq!(
        project.job_notes(),
        "`many` was left out of sweepr.log: its Tensor is not one number"
    );
}

#[test]
fn the_workers_own_rank_does_not_silence_its_jobs() {
    let project = project(
        "",
        "sweepr.log(a=1); os.environ['LOCAL_RANK'] = '1'; sweepr.log(a=2)",
    );
    let mut command = project.command(&["run", "sweep.yaml"]);
    command.env("SLURM_PROCID", "3").env("RANK", "3");
    Process::start(command).finish().succeeded();
    assert_eq!(project.results(), ["a 1.0"]);
}

#[test]
fn a_checkpoint_is_kept_whole_or_not_at_all() {
    let script = r#"
saved = sweepr.last_checkpoint()
if saved:
    sweepr.log(files=len(os.listdir(saved)), a=int((saved / "a").read_text()), b=int((saved / "b").read_text()))
    sys.exit()
for step in (1, 2, 3):
    with sweepr.checkpoint() as folder:
        (folder / "a").write_text(str(step)); (folder / f"only{step}").touch()
        if step == 3: time.sleep(0.3); os.kill(os.getpid(), 9)
        (folder / "b").write_text(str(step))"#;
    let project = project("retries: 1", script);
    project.ok(&["run", "sweep.yaml"]);
    assert_eq!(project.results(), ["a 2.0", "b 2.0", "files 3.0"]);
}

#[test]
fn outside_a_job_it_does_no_harm() {
    let project = Project::new(&[]);
    let printed = project.python(
        r#"
import os, sweepr
sweepr.log(step=1, loss=2)
with sweepr.checkpoint() as folder: (folder / "a").touch()
print(sweepr.in_job, sweepr.params.get("lr", 0.1), sweepr.inputs, sweepr.out, sweepr.last_checkpoint(), os.listdir())"#,
    );
    assert_eq!(printed, "False 0.1 [] . None []\n");
}
