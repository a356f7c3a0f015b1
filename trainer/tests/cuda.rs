//! Alone in its process: libtorch decides whether it has CUDA when it is first asked, and never looks again.
#![cfg(test)]

#[test]
fn the_cuda_library_loads_without_a_gpu() {
    sweepr_trainer::device::load_cuda_library().unwrap();
    assert!(tch::utils::has_cudart());
}
