fn main() {
    // `sweepr init` holds these files, and the macro that takes them in does not notice new ones.
    println!("cargo:rerun-if-changed=../sweeps");
}
