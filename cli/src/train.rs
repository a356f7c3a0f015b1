//! `sweepr-train TASK VERSION`: the process that a worker starts for a built-in task.

use std::process::ExitCode;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let Some((task, version)) = arguments.first().zip(arguments.get(1).and_then(|version| version.parse().ok())) else {
        eprintln!("sweepr-train is started by sweepr's workers. To run one job by hand, use `sweepr exec`.");
        return ExitCode::from(2);
    };
    match sweepr_trainer::run(task, version) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
