//! What the operations of an index return.

use std::path::PathBuf;
use std::sync::Arc;

use super::session::Session;
use crate::cache::{ReadError, Report};

/// A `value` that covers the transcripts that could be read, and the scan's `outcome`, which names the others.
#[derive(Debug)]
pub struct PartialResult<T> {
    /// The result.
    pub value: T,
    /// What the scan read, and its problems.
    pub outcome: ScanOutcome,
}

/// What a scan read, and its problems.
#[derive(Debug, Default)]
pub struct ScanOutcome {
    /// The cache's counts and warnings.
    pub report: Report,
    /// The transcripts and directories that could not be read, by source and path.
    pub errors: Vec<ReadError>,
    /// Other problems. Each scan of all transcripts repeats those that persist.
    pub warnings: Vec<IndexWarning>,
}

/// How a refresh changed the loaded sessions. A session is identified by its `source` and `path`.
#[derive(Clone, Debug, Default)]
pub struct Changes {
    /// The sessions that are new or differ, including in their description file.
    pub updated: Vec<Arc<Session>>,
    /// The last values of the sessions that are no longer listed under their `path`.
    pub removed: Vec<Arc<Session>>,
    /// Whether a directory was added to or removed from [`list_directories`](super::SessionIndex::list_directories).
    pub has_directory_changes: bool,
}

/// A problem that may make a result incomplete.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum IndexWarning {
    /// A source's settings are invalid.
    #[error("{0}")]
    Settings(String),
    /// A metadata file could not be read or parsed, in whole or in part.
    #[error("{}: {message}", path.display())]
    Metadata {
        /// The metadata file.
        path: PathBuf,
        /// The cause, and what to do.
        message: String,
    },
    /// Transcripts have lines that are not valid records.
    #[error(
        "skipped lines that are not valid records in {transcript_count} transcript(s), such as {}; totals may be too low",
        first_path.display()
    )]
    SkippedLines {
        /// How many transcripts.
        transcript_count: usize,
        /// The first of them.
        first_path: PathBuf,
    },
    /// Transcripts have values that exceed a limit.
    #[error(
        "truncated values that exceed a size limit in {transcript_count} transcript(s), such as {}; token totals are complete",
        first_path.display()
    )]
    TruncatedValues {
        /// How many transcripts.
        transcript_count: usize,
        /// The first of them.
        first_path: PathBuf,
    },
    /// Sessions are in a format that is not read.
    #[error("{file_count} {description} are not read, such as {}; totals leave them out", first_path.display())]
    UnsupportedFiles {
        /// How many files.
        file_count: usize,
        /// What they are.
        description: &'static str,
        /// The first of them.
        first_path: PathBuf,
    },
}
