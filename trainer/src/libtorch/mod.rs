//! What tch lacks: operations with a backward pass of their own, tensors as slices, and a few switches.

mod memory;

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char, c_void};
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};

use tch::Tensor;
use torch_sys::C_tensor;

pub(crate) use memory::{as_matrix, empty};
pub use memory::{floats, floats_mut};

/// From the gradient of an operation's output to those of its inputs, in their order.
type Backward = Box<dyn FnMut(&Tensor) -> Vec<Tensor> + Send>;
type Callback =
    unsafe extern "C" fn(*mut c_void, *mut C_tensor, *mut *mut C_tensor, usize) -> *const c_char;

// SAFETY: these are the signatures in bridge.cpp. Those marked safe take no pointer and only set or read a flag.
unsafe extern "C" {
    fn sweepr_record(
        output: *mut C_tensor,
        inputs: *const *const C_tensor,
        count: usize,
        backward: Callback,
        state: *mut c_void,
        drop: unsafe extern "C" fn(*mut c_void),
    );
    fn sweepr_cuda_gru_gates(
        inputs: *const *const C_tensor,
        count: usize,
        outputs: *mut *mut C_tensor,
    ) -> *const c_char;
    safe fn sweepr_is_recording() -> bool;
    safe fn sweepr_set_cuda_arithmetic(tf32: bool);
    safe fn sweepr_swap_bf16(is_on: bool) -> bool;
    safe fn sweepr_keep_freed_memory();
}

/// Whether a gradient may be asked of what is computed now.
pub fn is_recording() -> bool {
    sweepr_is_recording()
}

/// Tells autograd that `output`, which was computed behind its back, follows from `inputs`.
pub fn record(
    output: &Tensor,
    inputs: &[&Tensor],
    backward: impl FnMut(&Tensor) -> Vec<Tensor> + Send + 'static,
) -> Tensor {
    // A tensor of its own, so that `backward` may hold `output` without making a cycle.
    let mut output = output.detach();
    if is_recording() && inputs.iter().any(|input| input.requires_grad()) {
        let inputs: Vec<_> = inputs.iter().map(|input| input.as_ptr()).collect();
        let state = Box::into_raw(Box::<Backward>::new(Box::new(backward)));
        // SAFETY: the tensors outlive the call, and the graph takes `state` over and drops it once, with `drop_backward`.
        unsafe {
            sweepr_record(
                output.as_mut_ptr(),
                inputs.as_ptr(),
                inputs.len(),
                call_backward,
                state.cast(),
                drop_backward,
            )
        };
    }
    output
}

/// What autograd calls. It returns null, or what went wrong.
unsafe extern "C" fn call_backward(
    state: *mut c_void,
    gradient: *mut C_tensor,
    outputs: *mut *mut C_tensor,
    count: usize,
) -> *const c_char {
    thread_local!(static FAILURE: RefCell<CString> = RefCell::default());
    // SAFETY: the graph passes what `record` gave it, from one thread.
    let backward = unsafe { &mut *state.cast::<Backward>() };
    // SAFETY: it passes a live tensor.
    let gradient = unsafe { Tensor::clone_from_ptr(gradient) };
    // SAFETY: it passes room for `count` pointers.
    let outputs = unsafe { std::slice::from_raw_parts_mut(outputs, count) };
    // A panic must not unwind into C++.
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        let gradients = backward(&gradient.contiguous());
        assert_eq!(
            gradients.len(),
            count,
            "a backward pass gave the wrong number of gradients"
        );
        for (slot, gradient) in outputs.iter_mut().zip(gradients) {
            *slot = std::mem::ManuallyDrop::new(gradient).as_mut_ptr();
        }
    }));
    match outcome {
        Ok(()) => std::ptr::null(),
        Err(panic) => {
            FAILURE.set(CString::new(reason_for(panic.as_ref())).unwrap_or_default());
            FAILURE.with_borrow(|failure| failure.as_ptr())
        }
    }
}

unsafe extern "C" fn drop_backward(state: *mut c_void) {
    // SAFETY: `state` is the box from `record`, and the graph no longer refers to it.
    drop(unsafe { Box::from_raw(state.cast::<Backward>()) });
}

/// tch reports libtorch's errors, such as running out of memory, by panicking.
pub fn reason_for(panic: &(dyn std::any::Any + Send)) -> &str {
    let message = if let Some(text) = panic.downcast_ref::<String>() {
        text.as_str()
    } else if let Some(text) = panic.downcast_ref::<&str>() {
        text
    } else {
        "no reason was given"
    };
    match message.split_once("Torch(\"") {
        Some((_, reason)) => first_line(reason),
        None => first_line(message),
    }
}

/// libtorch follows its messages with a C++ stack trace.
pub fn first_line(message: &str) -> &str {
    let line = message.lines().next().unwrap_or_default();
    line.split("\\nException raised")
        .next()
        .unwrap_or(line)
        .trim_start_matches("Internal torch error: ")
}

/// libtorch's fused CUDA kernel for a GRU's gates: three tensors to two, or backwards two to three. It panics as tch does.
pub fn cuda_gru_gates<const INPUTS: usize, const OUTPUTS: usize>(
    inputs: [&Tensor; INPUTS],
) -> [Tensor; OUTPUTS] {
    const { assert!(matches!((INPUTS, OUTPUTS), (3, 2) | (2, 3))) };
    let mut outputs: [Tensor; OUTPUTS] = std::array::from_fn(|_| Tensor::new());
    let inputs = inputs.map(Tensor::as_ptr);
    let mut slots = outputs.each_mut().map(Tensor::as_mut_ptr);
    // SAFETY: both arrays hold as many live tensors as the bridge uses.
    let failure = unsafe { sweepr_cuda_gru_gates(inputs.as_ptr(), INPUTS, slots.as_mut_ptr()) };
    if !failure.is_null() {
        // SAFETY: a message lasts until this thread's next call.
        let message = unsafe { CStr::from_ptr(failure) };
        panic!("{}", message.to_string_lossy());
    }
    outputs
}

/// Also keeps to CUDA kernels that give the same numbers every time.
pub fn set_cuda_arithmetic(tf32: bool) {
    sweepr_set_cuda_arithmetic(tf32);
}

/// Runs `work` with products on a GPU in bfloat16, or without.
pub fn with_bf16<T>(is_on: bool, work: impl FnOnce() -> T) -> T {
    let was_on = sweepr_swap_bf16(is_on);
    let result = work();
    sweepr_swap_bf16(was_on);
    result
}

/// glibc hands each large tensor back to the kernel, and every step would fault its pages in anew.
pub fn keep_freed_memory() {
    sweepr_keep_freed_memory();
}

/// Ends the process at once. On a usual exit libtorch unregisters its operations one by one, for a fifth of a second.
pub fn exit_without_teardown(code: i32) -> ! {
    let _ = std::io::stdout().flush();
    signal_hook::low_level::exit(code)
}

/// tch panics on libtorch's errors. They become the work's error, and are not printed as panics.
pub(crate) fn without_panics<T>(work: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T> {
    std::panic::set_hook(Box::new(|_| {}));
    match std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)) {
        Ok(outcome) => outcome,
        Err(panic) => anyhow::bail!("{}", reason_for(panic.as_ref())),
    }
}
