//! What a scan returns besides the states.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use super::fold::MAX_LINE_BYTES;
use super::resume::Reason;
use super::store::StoreError;

/// What a scan read and wrote.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// How many transcripts had no new bytes, or were missing.
    pub up_to_date: usize,
    /// How many were read from their checkpoint on.
    pub tail: usize,
    /// Those that were read from the first byte, and why.
    pub full: Vec<(PathBuf, Reason)>,
    /// How many could not be read.
    pub failed: usize,
    /// Bytes given to the folds, after decompression.
    pub bytes_read: u64,
    /// Bytes read to verify block checksums.
    pub bytes_verified: u64,
    /// Checkpoints replaced or deleted in the database.
    pub rows_written: usize,
    /// From the start of the scan to the end of its commit.
    pub elapsed: Duration,
    /// Problems to show to the user. At most one is about the database.
    pub warnings: Vec<Warning>,
}

impl Report {
    /// How many transcripts the scan covered.
    pub fn transcripts(&self) -> usize {
        self.up_to_date + self.tail + self.full.len() + self.failed
    }

    /// How many full scans each reason caused.
    pub fn full_reasons(&self) -> BTreeMap<Reason, usize> {
        let mut counts = BTreeMap::new();
        for (_, reason) in &self.full {
            *counts.entry(*reason).or_default() += 1;
        }
        counts
    }
}

/// A problem that did not stop a scan.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Warning {
    /// The database failed. The result is unaffected.
    #[error(transparent)]
    Store(StoreError),
    /// Lines exceeded [`MAX_LINE_BYTES`], and are missing from the result.
    #[error("{}: skipped {count} line(s) longer than the limit of {} MiB", path.display(), MAX_LINE_BYTES >> 20)]
    LongLines {
        /// The transcript.
        path: PathBuf,
        /// How many such lines this scan found in it.
        count: u64,
    },
    /// A compressed transcript is truncated or corrupt. The result has the lines before that point.
    #[error("{}: decompressed only in part ({cause}), so totals may be too low; restore the file", path.display())]
    PartialDecompression {
        /// The transcript.
        path: PathBuf,
        /// The decoder's error.
        cause: String,
    },
}

/// A file or directory that could not be read.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {}: {cause}; {}", path.display(), get_error_hint(cause))]
pub struct ReadError {
    /// What could not be read.
    pub path: PathBuf,
    /// The I/O error.
    pub cause: io::Error,
}

fn get_error_hint(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::PermissionDenied => "check its permissions",
        io::ErrorKind::ResourceBusy => "try again",
        io::ErrorKind::InvalidData => "save it as UTF-8",
        io::ErrorKind::NotADirectory => "check which directory was meant",
        io::ErrorKind::OutOfMemory => "raise the memory limit",
        io::ErrorKind::Unsupported => "decompress it first",
        _ => "restore it or move it away",
    }
}

/// The progress of one fold, in bytes on disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// Read so far.
    pub done: u64,
    /// To be read in all.
    pub total: u64,
}
