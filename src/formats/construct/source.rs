//! Where construct's sessions are, and how a state becomes a session.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use super::fold::{Construct, State};
use super::metadata::Metadata;
use crate::formats::{
    CallPrefix, ConstructDirectory, EntryKind, Environment, RootSearch, Source, SourceInfo, TranscriptLocation,
    TranscriptSummary, Window,
};

const TRANSCRIPT_NAME: &str = "transcript.jsonl";
const METADATA_NAME: &str = "meta.json";

/// The directories that file systems, file servers and archivers create, apart from those that start with a dot.
const SYSTEM_DIRECTORIES: [&str; 12] = [
    "lost+found",
    "@eaDir",
    "@tmp",
    "@Recycle",
    "@Recently-Snapshot",
    "#recycle",
    "#snapshot",
    "$RECYCLE.BIN",
    "System Volume Information",
    "__MACOSX",
    "Network Trash Folder",
    "Temporary Items",
];

/// construct's sessions. A root is the `sessions` directory in a data directory.
#[derive(Clone, Copy, Debug, Default)]
pub struct ConstructSource;

impl Source for ConstructSource {
    type Fold = Construct;
    type Metadata = Metadata;

    const INFO: SourceInfo = SourceInfo {
        is_agent: false,
        description_file: Some(METADATA_NAME),
        ..SourceInfo::new("construct", "--data-dir or CONSTRUCT_DATA_DIR")
    };

    fn create_fold(&self, window: Window) -> Construct {
        Construct::new(window)
    }

    fn find_roots(&self, environment: &Environment) -> RootSearch {
        let root = environment.find_construct_directory(ConstructDirectory::Data).map(|data| data.join("sessions"));
        RootSearch { roots: root.into_iter().collect(), warnings: Vec::new() }
    }

    fn classify_entry(&self, relative_path: &Path, is_directory: bool) -> EntryKind {
        let name = relative_path.as_os_str();
        let is_top_level = !name.as_encoded_bytes().contains(&b'/');
        if is_directory && is_top_level && !is_system_directory(name) {
            EntryKind::SessionDirectory { transcript_name: TRANSCRIPT_NAME }
        } else {
            EntryKind::Ignored
        }
    }

    fn get_session_id(&self, location: TranscriptLocation<'_>) -> String {
        String::from_utf8_lossy(strip_transcript_name(location.relative_path).trim_suffix(b"/")).into_owned()
    }

    fn summarize_state(
        &self,
        State { summary, tokens, history }: State,
        _: TranscriptLocation<'_>,
    ) -> TranscriptSummary {
        let build_prefix =
            |first_call_key| CallPrefix { first_call_key, call_count: history.event_count, is_copy: false };
        TranscriptSummary {
            summary,
            tokens,
            calls: history.list_calls(),
            call_prefix: history.first_event_hash.map(build_prefix),
            ..TranscriptSummary::default()
        }
    }

    fn list_metadata_paths(&self, location: TranscriptLocation<'_>) -> Vec<PathBuf> {
        vec![OsString::from_vec([strip_transcript_name(location.path), METADATA_NAME.as_bytes()].concat()).into()]
    }

    fn parse_metadata(&self, _path: &Path, content: &[u8], warnings: &mut Vec<String>) -> Option<Metadata> {
        Metadata::parse_content(content, warnings)
    }

    fn apply_metadata(&self, metadata: &Metadata, _: &str, _: TranscriptLocation<'_>, summary: &mut TranscriptSummary) {
        metadata.update_summary(summary);
    }
}

/// Returns the directory of the transcript at `path`, with a final slash. `Path::parent` would parse its components.
fn strip_transcript_name(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes().trim_suffix(TRANSCRIPT_NAME.as_bytes())
}

fn is_system_directory(name: &OsStr) -> bool {
    let name = name.as_encoded_bytes();
    name.starts_with(b".") || SYSTEM_DIRECTORIES.iter().any(|directory| name.eq_ignore_ascii_case(directory.as_bytes()))
}
