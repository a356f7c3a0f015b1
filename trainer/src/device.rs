//! The device that a job was given.

use anyhow::{Context, Result, bail, ensure};
use tch::{Cuda, Device, Kind, Tensor};

pub use crate::cuda_library::{compile_a_kernel, load_cuda_library};
use crate::libtorch::{first_line, set_cuda_arithmetic};

/// The CPU if the job has no GPU. With a GPU that cannot be used it fails: it never falls back.
pub fn open(gpus: usize) -> Result<Device> {
    if gpus == 0 {
        return Ok(Device::Cpu);
    }
    let visible = std::env::var("CUDA_VISIBLE_DEVICES").unwrap_or_default();
    let id = visible.split(',').next().unwrap_or_default();
    open_gpu().with_context(|| format!("the job was given GPU {id} but cannot use it"))
}

pub fn open_gpu() -> Result<Device> {
    load_cuda_library()?;
    let device = Device::Cuda(0);
    // Running a kernel brings out CUDA's own reason: no driver, an old driver, or an unsupported card.
    let probe = Tensor::f_ones([1], (Kind::Float, device)).and_then(|one| one.f_double_value(&[0]));
    if let Err(error) = probe {
        bail!("{}", first_line(&error.to_string()));
    }
    ensure!(Cuda::is_available(), "CUDA reports no device");
    set_cuda_arithmetic(false);
    Ok(device)
}

/// What `sweepr doctor` wants to know. It takes one argument, and answers with one line or an error.
pub fn probe(what: &str) -> Result<String> {
    match what {
        "libtorch" => {
            let _ = Tensor::f_ones([2], (Kind::Float, Device::Cpu))?;
            Ok("loads".to_owned())
        }
        "cuda" => {
            // The entropy's kernel is one of those that are compiled when first used.
            let one = Tensor::f_ones([1], (Kind::Float, open_gpu()?))?;
            if let Err(error) = one.f_special_entr() {
                bail!("{}", first_line(&error.to_string()));
            }
            Ok("runs a kernel".to_owned())
        }
        "nvrtc" if compile_a_kernel()? => Ok("compiles a kernel".to_owned()),
        "nvrtc" => Ok(String::new()),
        "nccl" => crate::ranks::nccl::version(),
        _ => bail!("there is no probe of {what}"),
    }
}
