//! Which GPUs a worker hands out.

use anyhow::{Result, ensure};
use nvml_wrapper::Nvml;
use sweepr_spec::resources::{Gpu, WHOLE_GPU};

/// Those given, or else those of an inherited `CUDA_VISIBLE_DEVICES`, or else all that the driver knows.
pub fn find(given: Option<&str>) -> Result<Vec<Gpu>> {
    let listed = given.map(str::to_owned).or_else(|| std::env::var("CUDA_VISIBLE_DEVICES").ok());
    let ids = listed.as_deref().map(parse).transpose()?;
    if ids.as_ref().is_some_and(Vec::is_empty) {
        return Ok(Vec::new());
    }
    // NVML is loaded here, at run time, and is absent from a machine without the driver.
    let nvml = Nvml::init().ok();
    // UUIDs mean the same to CUDA and to NVML. Their numberings can differ.
    let installed = || {
        let devices =
            nvml.iter().flat_map(|nvml| (0..nvml.device_count().unwrap_or(0)).map(|index| nvml.device_by_index(index)));
        devices.filter_map(|device| device.ok()?.uuid().ok()).collect()
    };
    let model = |id: &str| {
        let nvml = nvml.as_ref()?;
        id.parse().map_or_else(|_| nvml.device_by_uuid(id), |index| nvml.device_by_index(index)).ok()?.name().ok()
    };
    Ok(ids
        .unwrap_or_else(installed)
        .into_iter()
        .map(|id| Gpu { model: model(&id), id, thousandths: WHOLE_GPU })
        .collect())
}

fn parse(list: &str) -> Result<Vec<String>> {
    let mut ids: Vec<String> = Vec::new();
    // As in CUDA, the list ends at -1. Slurm writes NoDevFiles for none.
    let entries = list.split(',').map(str::trim).take_while(|id| !matches!(*id, "-1" | "none" | "NoDevFiles"));
    for id in entries.filter(|id| !id.is_empty()) {
        let is_device = id.parse::<u32>().is_ok() || id.starts_with("GPU-") || id.starts_with("MIG-");
        ensure!(is_device, "{id:?} in the list of GPUs is neither an index nor a UUID");
        ensure!(!ids.iter().any(|seen| seen == id), "GPU {id} is listed twice; to share one, ask for `gpus: 0.5`");
        ids.push(id.to_owned());
    }
    Ok(ids)
}
