//! A [`Source`] with its associated types erased.

use std::any::Any;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Serialize, Serializer};

use super::interface::{EntryKind, RootSearch, Source, SourceInfo, TranscriptLocation};
use super::merge::{MergedCalls, merge_reports};
use super::transcript_summary::TranscriptSummary;
use crate::cache::file::TranscriptFile;
use crate::cache::{Call, Difference, FileOutline, FileResults, Fold, Pass, Scan, StaleCheckpoint, hash_id};
use crate::formats::environment::Environment;
use crate::formats::history::Window;

/// Any [`Source`]. It is cheap to clone, serializes as its name, and equals a source with the same name.
#[derive(Clone)]
pub struct AnySource(pub(crate) Arc<dyn ErasedSource>);

impl AnySource {
    /// Wraps `source`.
    pub fn new(source: impl Source) -> Self {
        Self(Arc::new(source))
    }

    /// Returns the name of its fold, such as `claude`.
    pub fn get_name(&self) -> &'static str {
        self.0.get_name()
    }

    /// Returns its constant properties.
    pub fn get_info(&self) -> SourceInfo {
        self.0.get_info()
    }
}

impl PartialEq for AnySource {
    fn eq(&self, other: &Self) -> bool {
        self.get_name() == other.get_name()
    }
}

impl Eq for AnySource {}

impl fmt::Debug for AnySource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.get_name())
    }
}

impl Serialize for AnySource {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.get_name())
    }
}

/// The parsed content of a metadata file.
pub type AnyMetadata = Box<dyn Any + Send + Sync>;

/// All that one transcript says about its session.
#[derive(Debug)]
pub struct TranscriptContent {
    /// Its `calls` are moved to `state_calls`, so that it is cheap to clone.
    pub summary: TranscriptSummary,
    pub state_calls: Arc<[Call]>,
    pub reported_calls: MergedCalls,
}

/// The transcripts for one fold of a scan.
#[derive(Clone, Copy)]
pub struct FoldRequest<'a> {
    pub files: &'a [TranscriptFile],
    pub window: Window,
    pub pass: Pass,
}

/// Whether a scan decodes the states.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    Outline,
    Content,
}

/// Takes the results of a scan, on the threads that produce them. An `index` is that of a file in the request.
pub trait FileReceiver: Sync {
    fn get_location(&self, index: usize) -> TranscriptLocation<'_>;
    /// There is `content` at [`Depth::Content`].
    fn receive_file(&self, index: usize, outline: FileOutline, content: Option<Box<TranscriptContent>>);
}

/// The methods of [`Source`], and those of [`Scan`] with the source's fold.
pub trait ErasedSource: Send + Sync {
    fn get_name(&self) -> &'static str;
    fn get_info(&self) -> SourceInfo;
    fn find_roots(&self, environment: &Environment) -> RootSearch;
    fn classify_entry(&self, relative_path: &Path, is_directory: bool) -> EntryKind;
    fn get_session_id(&self, location: TranscriptLocation<'_>) -> String;
    fn get_parent_id(&self, location: TranscriptLocation<'_>) -> Option<String>;
    fn list_metadata_paths(&self, location: TranscriptLocation<'_>) -> Vec<PathBuf>;
    fn parse_metadata(&self, path: &Path, content: &[u8], warnings: &mut Vec<String>) -> Option<AnyMetadata>;
    fn apply_metadata(
        &self,
        metadata: &AnyMetadata,
        id: &str,
        location: TranscriptLocation<'_>,
        summary: &mut TranscriptSummary,
    );

    /// Returns the content of a transcript that does not exist.
    fn build_empty_content(&self, location: TranscriptLocation<'_>) -> TranscriptContent;
    fn refresh_checkpoints(&self, scan: &mut Scan<'_>, request: FoldRequest<'_>);
    /// Passes each transcript that exists to `receiver`.
    fn scan_files(
        &self,
        scan: &mut Scan<'_>,
        request: FoldRequest<'_>,
        depth: Depth,
        receiver: &dyn FileReceiver,
    ) -> FileResults<()>;
    fn inspect_files(&self, scan: &mut Scan<'_>, request: FoldRequest<'_>) -> FileResults<Option<StaleCheckpoint>>;
    fn verify_files(&self, scan: &mut Scan<'_>, request: FoldRequest<'_>) -> FileResults<Vec<Difference>>;
}

impl<S: Source> ErasedSource for S {
    fn get_name(&self) -> &'static str {
        S::Fold::NAME
    }

    fn get_info(&self) -> SourceInfo {
        S::INFO
    }

    fn find_roots(&self, environment: &Environment) -> RootSearch {
        Source::find_roots(self, environment)
    }

    fn classify_entry(&self, relative_path: &Path, is_directory: bool) -> EntryKind {
        Source::classify_entry(self, relative_path, is_directory)
    }

    fn get_session_id(&self, location: TranscriptLocation<'_>) -> String {
        Source::get_session_id(self, location)
    }

    fn get_parent_id(&self, location: TranscriptLocation<'_>) -> Option<String> {
        Source::get_parent_id(self, location)
    }

    fn list_metadata_paths(&self, location: TranscriptLocation<'_>) -> Vec<PathBuf> {
        Source::list_metadata_paths(self, location)
    }

    fn parse_metadata(&self, path: &Path, content: &[u8], warnings: &mut Vec<String>) -> Option<AnyMetadata> {
        Some(Box::new(Source::parse_metadata(self, path, content, warnings)?))
    }

    fn apply_metadata(
        &self,
        metadata: &AnyMetadata,
        id: &str,
        location: TranscriptLocation<'_>,
        summary: &mut TranscriptSummary,
    ) {
        if let Some(metadata) = metadata.downcast_ref() {
            Source::apply_metadata(self, metadata, id, location, summary);
        }
    }

    fn build_empty_content(&self, location: TranscriptLocation<'_>) -> TranscriptContent {
        build_content(self, Default::default(), MergedCalls::default(), location)
    }

    fn refresh_checkpoints(&self, scan: &mut Scan<'_>, request: FoldRequest<'_>) {
        scan.refresh_files(&self.create_fold(request.window), request.files, request.pass, |_, _| ());
    }

    fn scan_files(
        &self,
        scan: &mut Scan<'_>,
        request: FoldRequest<'_>,
        depth: Depth,
        receiver: &dyn FileReceiver,
    ) -> FileResults<()> {
        let FoldRequest { files, window, pass } = request;
        let fold = self.create_fold(window);
        if depth == Depth::Outline {
            return scan
                .refresh_files(&fold, files, pass, |index, outline| receiver.receive_file(index, outline, None));
        }
        scan.fold_files(&fold, files, pass, |index, folded| {
            let location = receiver.get_location(index);
            let mut reported_calls = MergedCalls::default();
            if !folded.reports.is_empty() {
                let session_id = folded.file_outline.outline.session_id.clone();
                let session_id = session_id.unwrap_or_else(|| Source::get_session_id(self, location));
                reported_calls = merge_reports(folded.reports, hash_id(&session_id), S::INFO.merge_rule);
            }
            let content = Box::new(build_content(self, folded.state, reported_calls, location));
            receiver.receive_file(index, folded.file_outline, Some(content));
        })
    }

    fn inspect_files(&self, scan: &mut Scan<'_>, request: FoldRequest<'_>) -> FileResults<Option<StaleCheckpoint>> {
        scan.inspect_files(&self.create_fold(request.window), request.files)
    }

    fn verify_files(&self, scan: &mut Scan<'_>, request: FoldRequest<'_>) -> FileResults<Vec<Difference>> {
        scan.verify_files(&self.create_fold(request.window), request.files)
    }
}

fn build_content<S: Source>(
    source: &S,
    state: <S::Fold as Fold>::State,
    reported_calls: MergedCalls,
    location: TranscriptLocation<'_>,
) -> TranscriptContent {
    let mut summary = source.summarize_state(state, location);
    summary.parent_id = summary.parent_id.take().or_else(|| Source::get_parent_id(source, location));
    summary.summary.message_count += reported_calls.message_count;
    TranscriptContent { state_calls: std::mem::take(&mut summary.calls).into(), summary, reported_calls }
}
