//! What the commands that report on sessions share: the refresh loop, filters and columns.

pub mod columns;
mod filter;
mod runner;
mod subagents;
mod view;

pub use self::filter::{DateRange, ProjectFilter};
pub use self::runner::run_report;
pub use self::subagents::{find_top_level_session, list_with_subagents};
pub use self::view::{ReportCommand, Snapshot, View, build_unpriced_warning};
