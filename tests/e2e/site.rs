//! Machines in namespaces of a test's own, which a script of this folder makes.

use std::process::Command;

use crate::project::{Process, Project, SWEEPR, wait_until};
use crate::support::{as_root, program, repository};

/// Of the machine on which the test's commands run.
pub const ADDRESS: &str = "192.0.2.10";
/// With a certificate that the site's commands trust.
pub const TLS: &str = "--tls-cert $NOTES/cert.pem --tls-key $NOTES/key.pem";

pub struct Site {
    /// Everything in the namespaces ends with it.
    namespaces: Process,
    folder: tempfile::TempDir,
    pub project: Project,
}

impl Site {
    pub fn slurm(project: Project) -> Option<Self> {
        Self::start("two_nodes.sh", &["slurmd"], project)
    }

    pub fn kubernetes(project: Project) -> Option<Self> {
        Self::start(
            "kubernetes.sh",
            &[
                "kube-apiserver",
                "kubectl",
                "etcd",
                "containerd",
                "busybox",
                "curl",
            ],
            project,
        )
    }

    pub fn start(script: &str, programs: &[&str], mut project: Project) -> Option<Self> {
        for name in [&["ip"], programs].concat() {
            program(&[name])?;
        }
        as_root()?;
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new("unshare");
        command
            .args("--net --mount --uts --pid --fork --kill-child --mount-proc bash".split(' '))
            .arg(repository().join("tests/e2e").join(script))
            .arg(folder.path());
        let mut namespaces = Process::start(command);
        let keys = rcgen::generate_simple_self_signed([ADDRESS.to_owned()]).unwrap();
        std::fs::write(project.note("cert.pem"), keys.cert.pem()).unwrap();
        std::fs::write(project.note("key.pem"), keys.signing_key.serialize_pem()).unwrap();
        wait_until(script, || {
            assert!(!namespaces.has_ended(), "{script} has failed");
            folder.path().join("ready").exists()
        });
        // No command may look for the site's addresses outside it.
        let holder = namespaces.id().as_raw_nonzero();
        project.network = ["net", "uts"]
            .map(|kind| format!("--{kind}=/proc/{holder}/ns/{kind}"))
            .to_vec();
        Some(Self {
            namespaces,
            folder,
            project,
        })
    }

    /// A line of shell, in the project's folder.
    pub fn spawn(&self, line: &str) -> Process {
        let holder = format!("/proc/{}/ns", self.namespaces.id().as_raw_nonzero());
        let mut command = Command::new("nsenter");
        for (option, file) in [
            ("net", "net"),
            ("mount", "mnt"),
            ("uts", "uts"),
            ("pid", "pid_for_children"),
        ] {
            command.arg(format!("--{option}={holder}/{file}"));
        }
        self.project.isolate(&mut command);
        for name in ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"] {
            command.env_remove(name);
        }
        command
            .args(["sh", "-ec", &format!("cd \"$PROJECT\"; {line}")])
            .env("PROJECT", self.project.path(""))
            .env("REPOSITORY", repository())
            .env("SWEEPR", SWEEPR)
            .env("SWEEPR_CA", self.project.note("cert.pem"))
            .env("SLURM_CONF", self.folder.path().join("slurm.conf"))
            .env("KUBECONFIG", self.folder.path().join("kubeconfig"))
            .env("KUBECACHEDIR", self.folder.path().join("cache"));
        Process::start(command)
    }

    pub fn shell(&self, line: &str) -> String {
        self.spawn(line).finish().succeeded().stdout
    }

    /// `sweep.yaml`, in the pools of `cluster.yml`. Its process id, as the site's commands see it, is in `$NOTES/run`.
    pub fn run(&self, options: &str) -> Process {
        self.spawn(&format!(
            "echo $$ > $NOTES/run; exec $SWEEPR run sweep.yaml --cluster cluster.yml --lease 6s --advertise {ADDRESS} {options}"
        ))
    }

    /// Of [`crate::cluster::COUNTER`].
    pub fn wait_for_resumed_jobs(&self, count: usize) {
        wait_until("a job to go on", || {
            let started = self.project.noted("started");
            started
                .iter()
                .filter(|line| line.ends_with("from 5"))
                .count()
                == count
        });
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        // The containers' control groups outlast the namespaces. One that is in use, by another test, cannot be removed.
        if self.folder.path().join("kubeconfig").exists() {
            let ids = self
                .spawn("ctr --namespace=k8s.io containers ls --quiet")
                .finish()
                .stdout;
            self.namespaces.signal(rustix::process::Signal::KILL);
            for id in ids.lines() {
                let removal = format!(
                    "for _ in $(seq 50); do find /sys/fs/cgroup -depth -type d -name {id} -delete && break; sleep 0.1; done"
                );
                _ = Command::new("sh").args(["-c", &removal]).output();
            }
        }
    }
}
