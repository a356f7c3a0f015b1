//! `sweepr-train TASK VERSION`: the process that a worker starts for a built-in task.

use std::process::ExitCode;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let version = arguments.get(1).and_then(|version| version.parse().ok());
    let outcome = match (arguments.as_slice(), version) {
        ([flag, what], _) if flag == "--probe" => {
            sweepr_trainer::device::probe(what).map(|found| println!("{found}"))
        }
        ([flag, request, response], _) if flag == "--predict" => {
            sweepr_trainer::predict(request.as_ref(), response.as_ref())
        }
        ([task, _], Some(version)) => sweepr_trainer::run(task, version),
        _ => {
            eprintln!(
                "sweepr-train is started by sweepr's workers. To run one job by hand, use `sweepr exec`."
            );
            return ExitCode::from(2);
        }
    };
    match outcome {
        Ok(()) => sweepr_trainer::libtorch::exit_without_teardown(0),
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
