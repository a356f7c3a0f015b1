//! How often the kernel has killed a process because this container was out of memory.

/// In the second version of control groups, and in the first. In a container, the top group is its own.
const FILES: [&str; 2] = [
    "/sys/fs/cgroup/memory.events",
    "/sys/fs/cgroup/memory/memory.oom_control",
];

pub fn count() -> Option<u64> {
    let text = FILES
        .iter()
        .find_map(|file| std::fs::read_to_string(file).ok())?;
    text.lines()
        .find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
}
