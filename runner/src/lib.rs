//! What any front end does for its user: reach or start a coordinator, run a sweep to its end, diagnose a machine.
//!
//! Nothing here prints or listens for signals. A front end passes in an [`Observer`] and an [`Interruption`].

mod connection;
pub mod datasets;
pub mod doctor;
pub mod doctor_of_pools;
mod first_sweep;
mod follow;
mod interruption;
mod location;
pub mod machine;
mod observer;
mod outcome;
mod paper_folder;
mod predict;
mod results;
mod run;
mod serve;
mod submit;
mod work;

pub use connection::{Connection, Purpose};
pub use first_sweep::{FirstSweep, first_sweep};
pub use interruption::Interruption;
pub use location::Location;
pub use observer::Observer;
pub use outcome::{Ending, Outcome};
pub use paper_folder::{FileChange, update_paper_folder};
pub use predict::{PredictOptions, predict};
pub use results::{Remarks, Results};
pub use run::{RunOptions, run};
pub use serve::{ServeOptions, dashboard_link, serve};
pub use submit::{retry, submit, wait};
pub use work::{WorkOptions, work};
