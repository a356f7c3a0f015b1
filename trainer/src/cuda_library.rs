//! Loading libtorch's CUDA library at run time, with the compiler that some of its kernels need.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::PathBuf;
use std::ptr::{null, null_mut};

use anyhow::{Context, Result, bail};
use libloading::{Library, Symbol};

const CUDA_LIBRARY: &str = "libtorch_cuda.so";
const COMPILER: &str = "libnvrtc.so.";
const COMPILER_BUILTINS: &str = "libnvrtc-builtins.so.";
/// From `torch/lib`: in a conda or zipped build, and in the wheels for CUDA 13 and 12.
const COMPILER_FOLDERS: [&str; 3] = [".", "../../nvidia/cu13/lib", "../../nvidia/cuda_nvrtc/lib"];

/// The linker drops libtorch's CUDA half because no symbol names it, which would leave every job on the CPU.
pub fn load_cuda_library() -> Result<&'static Library> {
    let library = load(CUDA_LIBRARY.into())
        .context("cannot load libtorch_cuda.so; is this a CPU-only build of torch?")?;
    // libtorch compiles some kernels, such as the entropy's, when they are first used. NVRTC then looks for its
    // built-ins only where a CUDA toolkit has them, unless they are loaded already.
    if let Some(path) = find_beside_torch(COMPILER_BUILTINS) {
        load(path)?;
    }
    Ok(library)
}

fn load(path: PathBuf) -> Result<&'static Library> {
    // SAFETY: loading runs the library's initialisers, which register CUDA kernels with the libtorch that is
    // already loaded. That is the purpose.
    let library = unsafe { Library::new(path) }?;
    // Unloading it would leave those registrations dangling.
    Ok(Box::leak(Box::new(library)))
}

/// A library that came with the torch in use, by the start of its name.
fn find_beside_torch(prefix: &str) -> Option<PathBuf> {
    let search_path = std::env::var_os("LD_LIBRARY_PATH")?;
    let torch =
        std::env::split_paths(&search_path).find(|folder| folder.join(CUDA_LIBRARY).exists())?;
    for folder in COMPILER_FOLDERS {
        let Ok(entries) = std::fs::read_dir(torch.join(folder)) else {
            continue;
        };
        for entry in entries.flatten() {
            if entry.file_name().to_string_lossy().starts_with(prefix) {
                return Some(entry.path());
            }
        }
    }
    None
}

type Program = *mut c_void;
type Texts = *const *const c_char;
type CreateProgram =
    unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, Texts, Texts) -> c_int;
type CompileProgram = unsafe extern "C" fn(Program, c_int, Texts) -> c_int;
type DescribeStatus = unsafe extern "C" fn(c_int) -> *const c_char;

/// Compiles a kernel as libtorch would, which needs no GPU. False if this torch has no compiler of its own.
pub fn compile_a_kernel() -> Result<bool> {
    const SOURCE: &CStr = c"__global__ void entropy(float* p) { *p *= -logf(*p); }";
    let Some(path) = find_beside_torch(COMPILER) else {
        return Ok(false);
    };
    load_cuda_library()?;
    let compiler = load(path)?;
    // SAFETY: the types are those of nvrtc.h. The program has no headers or options, and its source is constant.
    // It is never destroyed, since only a probe makes it. NVRTC returns a constant string for any status.
    unsafe {
        let create: Symbol<CreateProgram> = compiler.get("nvrtcCreateProgram")?;
        let compile: Symbol<CompileProgram> = compiler.get("nvrtcCompileProgram")?;
        let describe: Symbol<DescribeStatus> = compiler.get("nvrtcGetErrorString")?;
        let mut program = null_mut();
        let mut status = create(&raw mut program, SOURCE.as_ptr(), null(), 0, null(), null());
        if status == 0 {
            status = compile(program, 0, null());
        }
        if status != 0 {
            let reason = CStr::from_ptr(describe(status)).to_string_lossy();
            bail!("NVRTC cannot compile a kernel: {reason}");
        }
    }
    Ok(true)
}
