//! The `cache` subcommand, for a host to mount in its own command line. The `construct` program runs the same code.
//!
//! ```no_run
//! use std::process::ExitCode;
//!
//! use clap::Parser;
//! use construct_cache::commands::{CacheCommand, CacheOptions};
//!
//! #[derive(Parser)]
//! enum Command {
//!     /// Inspect, verify or clear the checkpoints
//!     #[command(subcommand)]
//!     Cache(CacheCommand),
//! }
//!
//! fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
//!     let Command::Cache(command) = Command::parse();
//!     Ok(command.run(&CacheOptions::default())?.print_result()?.into())
//! }
//! ```

mod cache;
mod diagnostic;
mod error;
pub(crate) mod format;
mod output;
pub(crate) mod settings;
mod status;
mod verification;

pub use self::cache::{CacheCommand, CacheOptions};
pub use self::diagnostic::{Diagnostic, Level};
#[cfg(feature = "cli")]
pub(crate) use self::diagnostic::{build_empty_result_hints, collect_diagnostics};
pub use self::error::CommandError;
pub use self::output::{CacheOutput, CacheReport, ExitStatus};
pub use self::settings::get_default_database_path;
pub use self::status::{CacheStatus, StaleTranscript};
pub use self::verification::{Mismatch, Verification};
