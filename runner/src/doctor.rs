//! What works on this machine, and how to mend what does not.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sweepr_spec::text::count;
use sweepr_studies::data::Library;
use sweepr_studies::data::catalogue::CATALOGUE;
use sweepr_worker::gpus;
use sweepr_worker::trainer::{TORCH_VARIABLE, TORCH_VERSION, Trainer};

use crate::location::Location;
use crate::machine;

#[derive(Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub finding: Finding,
}

#[derive(Serialize, Deserialize)]
pub enum Finding {
    Ok(String),
    /// Only some uses need it.
    Absent {
        found: String,
        remedy: String,
    },
    Broken {
        found: String,
        remedy: String,
    },
}

pub(crate) fn check(name: &str, finding: Finding) -> Check {
    Check {
        name: name.to_owned(),
        finding,
    }
}

pub(crate) fn absent(found: impl Into<String>, remedy: impl Into<String>) -> Finding {
    Finding::Absent {
        found: found.into(),
        remedy: remedy.into(),
    }
}

pub(crate) fn broken(found: impl Into<String>, remedy: impl Into<String>) -> Finding {
    Finding::Broken {
        found: found.into(),
        remedy: remedy.into(),
    }
}

pub async fn diagnose(location: &Location) -> Result<Vec<Check>> {
    let trainer = Trainer::find(&sweepr_studies::tasks());
    Ok(vec![
        check("libtorch", libtorch(&trainer)),
        check("driver", driver()),
        check("GPUs", devices(trainer.as_ref().ok())),
        check("NVRTC", kernel_compiler(trainer.as_ref().ok())),
        check("NCCL", nccl(trainer.as_ref().ok())),
        check("data", data()),
        check("home folder", home(location)?),
        check("coordinator", coordinator(location).await?),
        check("Slurm", cluster_command("sbatch")),
        check("Kubernetes", cluster_command("kubectl")),
    ])
}

fn libtorch(trainer: &Result<Trainer>) -> Finding {
    match trainer {
        Err(error) if std::env::var_os(TORCH_VARIABLE).is_some() => {
            broken("no built-in task can run", format!("{error:#}"))
        }
        Err(error) => absent(
            "commands run, but built-in tasks need more",
            format!("{error:#}"),
        ),
        Ok(trainer) => match trainer.probe("libtorch") {
            Ok(_) => Finding::Ok(format!(
                "torch {TORCH_VERSION} in {}",
                trainer.torch.display()
            )),
            Err(error) => broken(
                format!("{error:#}"),
                format!("pip install --force-reinstall torch=={TORCH_VERSION}"),
            ),
        },
    }
}

fn driver() -> Finding {
    match gpus::driver() {
        Some(version) => Finding::Ok(format!("NVIDIA {version}")),
        None => absent(
            "no NVIDIA driver",
            "none is needed on a laptop or a login node; on a GPU machine, install NVIDIA's, 580 or later",
        ),
    }
}

pub(crate) fn devices(trainer: Option<&Trainer>) -> Finding {
    let found = match gpus::find(None) {
        Ok(found) => found,
        Err(error) => return broken(format!("{error:#}"), "mend or unset CUDA_VISIBLE_DEVICES"),
    };
    if found.is_empty() {
        return absent(
            "none, so jobs run on CPUs",
            "if there should be some, check CUDA_VISIBLE_DEVICES and nvidia-smi",
        );
    }
    let names: Vec<&str> = found
        .iter()
        .map(|gpu| gpu.model.as_deref().unwrap_or(&gpu.id))
        .collect();
    let names = names.join(", ");
    if let Some(trainer) = trainer
        && let Err(error) = trainer.probe("cuda")
    {
        let remedy = format!(
            "PyPI's torch is for CUDA 13, which needs driver 580 and a GPU newer than the V100; or else install a \
             cu126 or cu128 build of {TORCH_VERSION} and set {TORCH_VARIABLE} to its folder"
        );
        return broken(format!("torch cannot use {names}: {error:#}"), remedy);
    }
    Finding::Ok(names)
}

fn kernel_compiler(trainer: Option<&Trainer>) -> Finding {
    let remedy = "only built-in tasks on a GPU need it; it comes with any CUDA build of torch";
    let Some(trainer) = trainer else {
        return absent("there is no libtorch", remedy);
    };
    match trainer.probe("nvrtc") {
        Ok(answer) if answer.is_empty() => absent("this torch has none of its own", remedy),
        Ok(answer) => Finding::Ok(answer),
        Err(error) => broken(
            format!("{error:#}"),
            format!("pip install --force-reinstall torch=={TORCH_VERSION}"),
        ),
    }
}

fn nccl(trainer: Option<&Trainer>) -> Finding {
    let remedy =
        "only built-in tasks on several GPUs need it; it comes with any CUDA build of torch";
    let Some(trainer) = trainer else {
        return absent("there is no libtorch", remedy);
    };
    match trainer.probe("nccl") {
        Ok(version) => Finding::Ok(version),
        Err(error) => absent(format!("{error:#}"), remedy),
    }
}

fn data() -> Finding {
    let library = Library::from_environment();
    let mut verified = 0;
    let mut lacking = Vec::new();
    for set in CATALOGUE.iter() {
        if !library.has(set) {
            lacking.push(set.name);
        } else if let Err(error) = library.verify(set) {
            return broken(
                format!("{error:#}"),
                format!("delete the file, and run `sweepr data fetch {}`", set.name),
            );
        } else {
            verified += 1;
        }
    }
    if lacking.is_empty() {
        return Finding::Ok(format!("{} verified", count(verified, "data set")));
    }
    absent(
        format!("{verified} verified; not fetched: {}", lacking.join(", ")),
        "a sweep fetches what it needs; `sweepr data fetch` does so now, and SWEEPR_DATA names a copy",
    )
}

fn home(location: &Location) -> Result<Finding> {
    let home = location.home()?;
    let path = home.path().display();
    if let Some(nearest) = home.path().ancestors().find(|folder| folder.exists())
        && let Err(error) = write_and_lock(nearest)
    {
        return Ok(broken(
            format!("cannot write and lock a file in {path}: {error}"),
            "make room, or set SWEEPR_HOME to another folder",
        ));
    }
    if !home.is_shared() {
        return Ok(Finding::Ok(format!(
            "{path}, on a local disk (if it is not, set SWEEPR_SHARED_HOME=1)"
        )));
    }
    let file_system = home.network_file_system().unwrap_or("a shared file system");
    Ok(Finding::Ok(format!(
        "{path}, on {file_system}: safe, but only the coordinator opens the database"
    )))
}

fn write_and_lock(folder: &Path) -> std::io::Result<()> {
    let mut file = tempfile::tempfile_in(folder)?;
    file.write_all(&[0; 4096])?;
    file.lock()
}

async fn coordinator(location: &Location) -> Result<Finding> {
    if location.remote_url().is_none() && !location.home()?.is_held() {
        return Ok(absent(
            "none is running",
            "`sweepr run` and `sweepr serve` start one",
        ));
    }
    Ok(match describe_coordinator(location).await {
        Ok(description) => Finding::Ok(description),
        Err(error) => broken(
            format!("{error:#}"),
            "check SWEEPR_URL and SWEEPR_TOKEN, and that it listens where this machine can reach it (--listen)",
        ),
    })
}

async fn describe_coordinator(location: &Location) -> Result<String> {
    let client = location.client()?;
    client.health().await?;
    let sweeps = client.sweeps().await?;
    Ok(format!(
        "{} at {}",
        count(sweeps.len(), "sweep"),
        client.address()?.public_url
    ))
}

fn cluster_command(name: &str) -> Finding {
    if machine::has_program(name) {
        Finding::Ok(format!("{name} is on the PATH"))
    } else {
        absent(format!("no {name} on the PATH"), "only --cluster needs it")
    }
}
