//! The [`Source`] trait, and the values in its signatures.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::transcript_summary::TranscriptSummary;
use crate::cache::Fold;
use crate::formats::environment::Environment;
use crate::formats::history::Window;

/// A program that writes transcripts: where its files are, its fold, and how a state becomes a session.
///
/// Wrap one in [`AnySource`](super::AnySource) to pass it to a [`SessionIndex`](crate::fleet::SessionIndex). Its name
/// is that of its fold. Only [`find_roots`](Self::find_roots) may access the file system.
pub trait Source: Send + Sync + 'static {
    /// The fold over one transcript. Implement [`Fold::build_outline`], from which queries select transcripts.
    type Fold: Fold;

    /// The parsed content of a metadata file, or `()` if the source has none.
    type Metadata: Send + Sync + 'static;

    /// The source's constant properties.
    const INFO: SourceInfo;

    /// Returns the fold. One that prunes its history must keep the samples in `window`.
    fn create_fold(&self, window: Window) -> Self::Fold;

    /// Returns the directories that hold the transcripts. They need not exist.
    fn find_roots(&self, environment: &Environment) -> RootSearch;

    /// Classifies a directory entry, given its path relative to a root.
    fn classify_entry(&self, relative_path: &Path, is_directory: bool) -> EntryKind;

    /// Returns the session's id by its path. [`Outline::session_id`](crate::cache::Outline::session_id) overrides it.
    fn get_session_id(&self, location: TranscriptLocation<'_>) -> String;

    /// Returns the id of the session's parent, if its path names one. It is the default for `parent_id`.
    fn get_parent_id(&self, _location: TranscriptLocation<'_>) -> Option<String> {
        None
    }

    /// Converts the `state` of the transcript at `location`. A missing transcript has the default state.
    fn summarize_state(
        &self,
        state: <Self::Fold as Fold>::State,
        location: TranscriptLocation<'_>,
    ) -> TranscriptSummary;

    /// Returns the other files that describe the session at `location`. They need not exist, and may be shared.
    fn list_metadata_paths(&self, _location: TranscriptLocation<'_>) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Parses the content of the metadata file at `path`, given without a byte order mark.
    ///
    /// Returns what could be read. A message pushed to `warnings` is reported after the path.
    fn parse_metadata(&self, _path: &Path, _content: &[u8], _warnings: &mut Vec<String>) -> Option<Self::Metadata> {
        None
    }

    /// Applies `metadata` to the `summary` of the session `session_id`, in the order of the paths.
    ///
    /// To sort sessions, this is also called on a summary that has only `last_activity_at`.
    fn apply_metadata(
        &self,
        _metadata: &Self::Metadata,
        _session_id: &str,
        _location: TranscriptLocation<'_>,
        _summary: &mut TranscriptSummary,
    ) {
    }
}

/// The constant properties of a [`Source`]. Start from [`SourceInfo::new`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SourceInfo {
    /// The program's display name, such as `Claude Code`.
    pub title: &'static str,
    /// How a user overrides the roots, such as `CODEX_HOME`. It follows the word "set" in messages.
    pub root_override: &'static str,
    /// Whether it is a coding agent. construct records its agents' calls too, so its totals are never added to theirs.
    pub is_agent: bool,
    /// Whether transcripts with the same session id are one session.
    pub merges_transcripts: bool,
    /// Which of a transcript's reports of a call has the call's counters.
    pub merge_rule: MergeRule,
    /// The command that resumes a session, without its last argument, which is the id. Empty if there is none.
    pub resume_command: &'static [&'static str],
    /// The name of a JSON object beside each transcript whose members the daemon passes on to its clients.
    pub description_file: Option<&'static str>,
    /// A plural noun phrase for the files that are [`EntryKind::Unsupported`].
    pub unsupported_files: &'static str,
}

impl SourceInfo {
    /// Returns the properties of an agent that has one transcript for each session.
    pub const fn new(title: &'static str, root_override: &'static str) -> Self {
        Self {
            title,
            root_override,
            is_agent: true,
            merges_transcripts: false,
            merge_rule: MergeRule::MostOutput,
            resume_command: &[],
            description_file: None,
            unsupported_files: "files in an unsupported format",
        }
    }
}

/// Which of one transcript's reports of a call has its counters and model. Between transcripts, the most output wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MergeRule {
    /// The report with the most output, then the most cache reads and writes, then the most input.
    MostOutput,
    /// The last report that has any tokens.
    LastWithTokens,
}

/// The result of [`Source::find_roots`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RootSearch {
    /// The directories that hold the transcripts.
    pub roots: Vec<PathBuf>,
    /// Problems with the settings, such as a variable that names a missing directory.
    pub warnings: Vec<String>,
}

/// What a directory entry below a root is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EntryKind {
    /// It is not read.
    Ignored,
    /// A directory to list.
    Directory,
    /// A transcript. One that ends in `.zst` is ignored while the uncompressed file is listed too.
    Transcript,
    /// A session's directory, which is not listed. It is a session whether or not its transcript exists.
    SessionDirectory {
        /// The transcript's file name.
        transcript_name: &'static str,
    },
    /// A session in a format that is not read. A warning counts those that have no replacement.
    Unsupported {
        /// The file name of the transcript that replaces it, in the same directory.
        replacement_name: OsString,
    },
}

/// Where a transcript was listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TranscriptLocation<'a> {
    /// The root, as [`Source::find_roots`] returned it, made absolute.
    pub root: &'a Path,
    /// The transcript's path below the root.
    pub relative_path: &'a Path,
    /// The canonical root joined with `relative_path`.
    pub path: &'a Path,
}
