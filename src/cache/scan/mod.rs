//! One scan, in three stages: `plan` decides, `execute` reads in parallel, and `commit` writes one transaction.
//!
//! `pipeline` runs them. `load` gathers the plan's inputs, `task` is the work on one file, and `sweep` checks the rows
//! that the scan did not list.

mod commit;
mod execute;
mod load;
mod pipeline;
mod plan;
mod resume_point;
mod settings;
mod sweep;
mod task;
mod transaction;
mod verify;

pub(crate) use self::load::Pass;
pub(crate) use self::pipeline::FileResults;
pub use self::pipeline::{Scan, Transcripts};
pub(super) use self::settings::{IdleSchedule, ProgressListener, ScanSettings};
pub(crate) use self::sweep::SweepScope;
pub(crate) use self::task::FileOutline;
pub use self::verify::{Difference, StaleCheckpoint};
