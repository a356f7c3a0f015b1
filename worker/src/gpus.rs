//! Which GPUs a worker hands out.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use nvml_wrapper::enum_wrappers::device::ComputeMode;
use nvml_wrapper::{Device, Nvml};
use sweepr_spec::resources::{Gpu, WHOLE_GPU};

const DEVICE_ORDER: &str = "CUDA_DEVICE_ORDER";
/// How CUDA, its libraries, PyTorch, JAX and TensorFlow say it.
const OUT_OF_MEMORY: [&str; 7] = [
    "CUDA out of memory",
    "CUDA error: out of memory",
    "CUDA_ERROR_OUT_OF_MEMORY",
    "cudaErrorMemoryAllocation",
    "_STATUS_ALLOC_FAILED",
    "RESOURCE_EXHAUSTED: Out of memory",
    "OOM when allocating tensor",
];

pub(crate) fn ran_out_of_memory(log: &str) -> bool {
    OUT_OF_MEMORY.iter().any(|message| log.contains(message))
}

/// The driver's version, if there is one.
pub fn driver() -> Option<String> {
    Nvml::init().ok()?.sys_driver_version().ok()
}

pub(crate) fn device<'a>(nvml: &'a Nvml, id: &str) -> Option<Device<'a>> {
    match id.parse() {
        Ok(index) => nvml.device_by_index(index).ok(),
        Err(_) => nvml.device_by_uuid(id).ok(),
    }
}

/// Those given, or else those of an inherited `CUDA_VISIBLE_DEVICES`, or else all that the driver knows.
pub fn find(given: Option<&str>) -> Result<Vec<Gpu>> {
    let listed = given
        .map(str::to_owned)
        .or_else(|| std::env::var("CUDA_VISIBLE_DEVICES").ok());
    let ids = listed.as_deref().map(parse).transpose()?;
    if ids.as_ref().is_some_and(Vec::is_empty) {
        return Ok(Vec::new());
    }
    // NVML is loaded here, at run time, and is absent from a machine without the driver.
    let nvml = Nvml::init().ok();
    let ids = match (ids, &nvml) {
        (Some(ids), _) => ids,
        (None, Some(nvml)) => installed(nvml),
        (None, None) => Vec::new(),
    };
    let mut gpus = Vec::new();
    for id in ids {
        let device = nvml.as_ref().and_then(|nvml| device(nvml, &id));
        let mode = device
            .as_ref()
            .and_then(|device| device.compute_mode().ok());
        if mode == Some(ComputeMode::Prohibited) {
            tracing::warn!("GPU {id} is left out: its compute mode lets no process use it");
            continue;
        }
        let is_exclusive = mode == Some(ComputeMode::ExclusiveProcess) && !has_mps();
        if is_exclusive {
            tracing::info!("GPU {id} is in exclusive-process mode, so jobs will not share it");
        }
        gpus.push(Gpu {
            id,
            model: device.and_then(|device| device.name().ok()),
            thousandths: WHOLE_GPU,
            is_exclusive,
        });
    }
    Ok(gpus)
}

/// Left to itself, CUDA numbers the fastest card first. An order that the worker was given stays.
pub(crate) fn number_as_nvidia_smi(command: &mut Command) {
    if std::env::var_os(DEVICE_ORDER).is_none_or(|order| order.is_empty()) {
        command.env(DEVICE_ORDER, "PCI_BUS_ID");
    }
}

/// Under NVIDIA's Multi-Process Service, a card sees only the service's process.
fn has_mps() -> bool {
    let pipes = std::env::var_os("CUDA_MPS_PIPE_DIRECTORY").unwrap_or("/tmp/nvidia-mps".into());
    Path::new(&pipes).join("control").exists()
}

/// Indexes, since programs such as vLLM cannot read UUIDs. But slices and the Multi-Process Service both number
/// devices anew, so with either they are UUIDs.
fn installed(nvml: &Nvml) -> Vec<String> {
    let mut indexes = Vec::new();
    let mut uuids = Vec::new();
    let mut needs_uuids = has_mps();
    for index in 0..nvml.device_count().unwrap_or(0) {
        let Ok(card) = nvml.device_by_index(index) else {
            continue;
        };
        if card.mig_mode().is_ok_and(|mode| mode.current != 0) {
            needs_uuids = true;
            uuids.extend(slices_of(&card));
        } else {
            indexes.push(index.to_string());
            uuids.extend(card.uuid());
        }
    }
    if needs_uuids { uuids } else { indexes }
}

fn slices_of(card: &Device<'_>) -> Vec<String> {
    // The count is of the places for slices, some of which may be empty.
    (0..card.mig_device_count().unwrap_or(0))
        .filter_map(|index| card.mig_device_by_index(index).ok()?.uuid().ok())
        .collect()
}

fn parse(list: &str) -> Result<Vec<String>> {
    let mut ids: Vec<String> = Vec::new();
    // As in CUDA, the list ends at -1. Slurm writes NoDevFiles for none.
    let entries = list
        .split(',')
        .map(str::trim)
        .take_while(|id| !matches!(*id, "-1" | "none" | "NoDevFiles"));
    for id in entries.filter(|id| !id.is_empty()) {
        let is_device =
            id.parse::<u32>().is_ok() || id.starts_with("GPU-") || id.starts_with("MIG-");
        ensure!(
            is_device,
            "{id:?} in the list of GPUs is neither an index nor a UUID"
        );
        ensure!(
            !ids.iter().any(|seen| seen == id),
            "GPU {id} is listed twice; to share one, ask for `gpus: 0.5`"
        );
        ids.push(id.to_owned());
    }
    Ok(ids)
}
