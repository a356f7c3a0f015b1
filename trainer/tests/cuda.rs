//! Alone in its process: libtorch decides whether it has CUDA when it is first asked, and never looks again.
#![cfg(test)]

#[test]
fn the_cuda_library_loads_without_a_gpu() {
    sweepr_trainer::device::load_cuda_library().unwrap();
    assert!(tch::utils::has_cudart());
}

#[test]
fn the_wheels_nccl_loads_and_gives_its_version() {
    let version = sweepr_trainer::ranks::nccl::version().unwrap();
    let libraries = std::fs::read_to_string("/proc/self/maps").unwrap();
    assert!(libraries.contains("nvidia/nccl/lib/libnccl.so.2"));
    assert!(
        version.starts_with("2.") && version.split('.').count() == 3,
        "{version}"
    );
}

#[test]
fn a_kernel_compiles_with_what_the_wheel_brings_and_no_toolkit() {
    assert!(sweepr_trainer::device::compile_a_kernel().unwrap());
    let libraries = std::fs::read_to_string("/proc/self/maps").unwrap();
    assert!(libraries.contains("nvidia/cu13/lib/libnvrtc-builtins.so"));
}
