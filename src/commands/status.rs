//! The result of `cache status`.

use std::fmt::{self, Display};
use std::path::PathBuf;

use serde::Serialize;

use super::format::{UNSET, format_bytes, format_count, format_source_names, serialize_path};
use crate::cache::{Report, StaleCheckpoint};
use crate::fleet::{AnySource, SessionIndex};
use crate::sanitize::sanitize_text;

/// The state of the database, and what the next scan has to read.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CacheStatus {
    /// The database.
    #[serde(serialize_with = "serialize_path")]
    pub path: PathBuf,
    /// Whether it exists.
    pub exists: bool,
    /// Its size.
    pub size_bytes: u64,
    /// How many checkpoints it holds, or `None` if it cannot be read.
    #[serde(rename = "rows")]
    pub row_count: Option<u64>,
    /// How many transcripts were listed.
    #[serde(rename = "sessions")]
    pub transcript_count: usize,
    /// How many of them need no reading.
    #[serde(rename = "up_to_date")]
    pub up_to_date_count: usize,
    /// Those that need reading.
    #[serde(rename = "behind")]
    pub stale_transcripts: Vec<StaleTranscript>,
    #[serde(skip)]
    sources: Vec<AnySource>,
}

/// A transcript that the next scan has to read.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StaleTranscript {
    /// The transcript.
    #[serde(serialize_with = "serialize_path")]
    pub path: PathBuf,
    /// `tail`, or the [`Reason`](crate::cache::Reason) for a full scan.
    pub reason: String,
    /// How many bytes on disk have to be read.
    pub bytes: u64,
}

impl CacheStatus {
    pub(super) fn new(
        path: PathBuf,
        index: &SessionIndex,
        stale_checkpoints: Vec<(PathBuf, StaleCheckpoint)>,
        report: &Report,
    ) -> Self {
        let size_bytes = path.metadata().ok().map(|metadata| metadata.len());
        let describe_checkpoint = |(path, checkpoint): (PathBuf, StaleCheckpoint)| StaleTranscript {
            path,
            reason: checkpoint.full_scan_reason.map_or_else(|| "tail".to_owned(), |reason| reason.to_string()),
            bytes: checkpoint.bytes,
        };
        Self {
            path,
            exists: size_bytes.is_some(),
            size_bytes: size_bytes.unwrap_or(0),
            // The scan has warned of whatever makes the count fail.
            row_count: index.get_cache().rows().ok(),
            transcript_count: report.transcripts(),
            up_to_date_count: report.transcripts() - report.failed - stale_checkpoints.len(),
            stale_transcripts: stale_checkpoints.into_iter().map(describe_checkpoint).collect(),
            sources: index.list_active_sources(),
        }
    }

    /// Returns the label and text of each value but `stale_transcripts`.
    pub(crate) fn list_fields(&self) -> [(&'static str, String); 4] {
        let origin = match &self.sources[..] {
            [] => String::new(),
            sources => format!(" from {}", format_source_names(sources)),
        };
        let counts = format!("{} up to date, {} behind", self.up_to_date_count, self.stale_transcripts.len());
        [
            ("File", sanitize_text(self.path.display())),
            ("Size", if self.exists { format_bytes(self.size_bytes) } else { "not created yet".to_owned() }),
            ("Rows", self.row_count.map_or_else(|| UNSET.to_owned(), format_count)),
            ("Sessions", format!("{}{origin}: {counts}", self.transcript_count)),
        ]
    }
}

impl Display for CacheStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.list_fields().iter().try_for_each(|(label, value)| writeln!(f, "{label:10}{value}"))?;
        self.stale_transcripts.iter().try_for_each(|StaleTranscript { path, reason, bytes }| {
            writeln!(f, "  {reason:9} {:>11}  {}", format_bytes(*bytes), sanitize_text(path.display()))
        })
    }
}
