//! The device that a job was given.

use anyhow::{Context, Result, bail, ensure};
use tch::{Cuda, Device, Kind, Tensor};

/// The linker drops libtorch's CUDA half because no symbol names it, which would leave every job on the CPU.
pub fn load_cuda_library() -> Result<()> {
    // SAFETY: loading runs the library's initialisers, which register CUDA kernels with the libtorch that is
    // already loaded. That is the purpose, and no symbol is called from here.
    let library = unsafe { libloading::Library::new("libtorch_cuda.so") };
    // Unloading it would leave those registrations dangling.
    std::mem::forget(library.context("cannot load libtorch_cuda.so; is this a CPU-only build of torch?")?);
    Ok(())
}

/// The CPU if the job has no GPU. With a GPU that cannot be used it fails: it never falls back.
pub fn open(gpus: usize) -> Result<Device> {
    match gpus {
        0 => Ok(Device::Cpu),
        1 => {
            let id = std::env::var("CUDA_VISIBLE_DEVICES").unwrap_or_default();
            open_gpu().with_context(|| format!("the job was given GPU {id} but cannot use it"))
        }
        _ => bail!("a built-in task runs on one GPU, but the job was given {gpus}"),
    }
}

fn open_gpu() -> Result<Device> {
    load_cuda_library()?;
    let device = Device::Cuda(0);
    // Running a kernel brings out CUDA's own reason: no driver, an old driver, or an unsupported card.
    let probe = Tensor::f_ones([1], (Kind::Float, device)).and_then(|one| one.f_double_value(&[0]));
    if let Err(error) = probe {
        bail!("{}", first_line(&error.to_string()));
    }
    ensure!(Cuda::is_available(), "CUDA reports no device");
    Ok(device)
}

/// libtorch follows its messages with a C++ stack trace.
pub fn first_line(message: &str) -> &str {
    let line = message.lines().next().unwrap_or_default();
    line.split("\\nException raised").next().unwrap_or(line).trim_start_matches("Internal torch error: ")
}
