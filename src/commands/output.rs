//! What a `cache` command returns.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use serde::Serialize;

use super::diagnostic::Diagnostic;
use super::format::{pluralize, serialize_path};
use super::status::CacheStatus;
use super::verification::Verification;
use crate::sanitize::sanitize_text;

/// The exit status of a command that ran to its end. It converts to an [`ExitCode`], or with `as i32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExitStatus {
    /// Nothing is wrong.
    Success = 0,
    /// There is a mismatch, an unreadable transcript, or no daemon.
    Failure = 1,
}

impl ExitStatus {
    pub(crate) fn from_success(is_success: bool) -> Self {
        if is_success { Self::Success } else { Self::Failure }
    }
}

impl From<ExitStatus> for ExitCode {
    fn from(status: ExitStatus) -> Self {
        Self::from(status as u8)
    }
}

/// The result of a [`CacheCommand`](super::CacheCommand). It displays and serializes as its `report`.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
#[non_exhaustive]
pub struct CacheOutput {
    /// The content for stdout.
    pub report: CacheReport,
    /// The lines for stderr.
    #[serde(skip)]
    pub diagnostics: Vec<Diagnostic>,
    /// The process's exit status.
    #[serde(skip)]
    pub exit_status: ExitStatus,
}

/// What a command found or did. It displays as whole lines, and serializes as `--json` prints it.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum CacheReport {
    /// The result of `cache status`.
    Status(CacheStatus),
    /// The result of `cache verify`.
    Verify(Verification),
    /// The result of `cache clear`.
    Clear {
        /// The database.
        #[serde(serialize_with = "serialize_path")]
        path: PathBuf,
        /// How many checkpoints it held.
        rows_cleared: u64,
    },
    /// The result of `cache path`.
    Path(#[serde(serialize_with = "serialize_path")] PathBuf),
}

impl CacheOutput {
    pub(super) fn new(
        report: CacheReport,
        diagnostics: impl IntoIterator<Item = Diagnostic>,
        exit_status: ExitStatus,
    ) -> Self {
        Self { report, diagnostics: diagnostics.into_iter().collect(), exit_status }
    }

    /// Prints the diagnostics to stderr and the report to stdout, and returns `exit_status`.
    ///
    /// # Errors
    /// If either stream cannot be written.
    pub fn print_result(&self) -> io::Result<ExitStatus> {
        self.diagnostics.iter().try_for_each(|diagnostic| writeln!(io::stderr(), "{diagnostic}"))?;
        write!(io::stdout(), "{self}")?;
        Ok(self.exit_status)
    }
}

impl Display for CacheOutput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report.fmt(f)
    }
}

impl Display for CacheReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(status) => status.fmt(f),
            Self::Verify(verification) => verification.fmt(f),
            Self::Clear { path, rows_cleared } => {
                let checkpoints = pluralize(*rows_cleared as usize, "checkpoint");
                writeln!(f, "Cleared {checkpoints} from {}", sanitize_text(path.display()))
            }
            Self::Path(path) => writeln!(f, "{}", path.display()),
        }
    }
}
