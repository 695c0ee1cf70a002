//! Where Codex's threads are, and how a state becomes a session.

use std::path::{Path, PathBuf};

use super::fold::Codex;
use super::lineage::{Thread, parse_uuid_time};
use super::state::State;
use super::titles::ThreadTitles;
use crate::formats::read_directory_list;
use crate::formats::{
    EntryKind, Environment, RootSearch, Source, SourceInfo, TranscriptLocation, TranscriptSummary, Window,
};

const HOME_VARIABLE: &str = "CODEX_HOME";
const UUID_LENGTH: usize = 36;

/// Codex's threads. A root is `sessions` or `archived_sessions` in a home directory.
#[derive(Clone, Copy, Debug, Default)]
pub struct CodexSource;

impl Source for CodexSource {
    type Fold = Codex;
    type Metadata = ThreadTitles;

    const INFO: SourceInfo = SourceInfo {
        merges_transcripts: true,
        resume_command: &["codex", "resume"],
        ..SourceInfo::new("Codex", HOME_VARIABLE)
    };

    fn create_fold(&self, _window: Window) -> Codex {
        Codex
    }

    fn find_roots(&self, environment: &Environment) -> RootSearch {
        let homes = read_directory_list(environment, HOME_VARIABLE).unwrap_or_else(|| RootSearch {
            roots: Vec::from_iter(environment.get_path("HOME").map(|home| home.join(".codex"))),
            warnings: Vec::new(),
        });
        let roots = homes.roots.iter().flat_map(|home| [home.join("sessions"), home.join("archived_sessions")]);
        RootSearch { roots: roots.collect(), warnings: homes.warnings }
    }

    fn classify_entry(&self, relative_path: &Path, is_directory: bool) -> EntryKind {
        match get_transcript_stem(relative_path) {
            Some(_) => EntryKind::Transcript,
            None if is_directory => EntryKind::Directory,
            None => EntryKind::Ignored,
        }
    }

    fn get_session_id(&self, location: TranscriptLocation<'_>) -> String {
        let stem = get_transcript_stem(location.relative_path).unwrap_or_default();
        let id = match stem.strip_prefix(b"rollout-").and_then(|rest| rest.get("2027-01-04T18-43-11-".len()..)) {
            // A reverted thread continues in a file named `<thread id>_<rollout id>`.
            Some(ids) if ids.get(UUID_LENGTH) == Some(&b'_') => &ids[..UUID_LENGTH],
            Some(id) if !id.is_empty() => id,
            _ => stem,
        };
        String::from_utf8_lossy(id).into_owned()
    }

    fn summarize_state(&self, state: State, location: TranscriptLocation<'_>) -> TranscriptSummary {
        let id = state.get_thread().map_or_else(|| self.get_session_id(location), |thread| thread.id.clone());
        let threads = &state.lineage.threads;
        let own_thread = threads.iter().find(|thread| thread.id == id);
        let copied_thread_id = threads.iter().map(|thread| &*thread.id).find(|thread_id| *thread_id != id);
        // If the file's own `session_meta` is unreadable, the first readable one is a copy of its parent's.
        let parent_id = own_thread.map_or(copied_thread_id, Thread::get_parent_id);
        TranscriptSummary {
            parent_id: parent_id.map(str::to_owned),
            is_subagent: own_thread.is_some_and(|thread| thread.is_subagent),
            cwd: own_thread.or(threads.first()).and_then(|thread| thread.cwd.clone()),
            git_branch: own_thread.and_then(|thread| thread.git_branch.clone()),
            family_ids: state.lineage.list_ids().into_iter().filter(|other| *other != id).map(str::to_owned).collect(),
            copied_calls_at: parent_id.or(copied_thread_id).and_then(parse_uuid_time),
            title: state.first_prompt,
            summary: state.summary,
            rate_limits: state.rate_limits.into_windows(),
            ..TranscriptSummary::default()
        }
    }

    fn list_metadata_paths(&self, location: TranscriptLocation<'_>) -> Vec<PathBuf> {
        vec![location.root.with_file_name("session_index.jsonl")]
    }

    fn parse_metadata(&self, _path: &Path, content: &[u8], warnings: &mut Vec<String>) -> Option<ThreadTitles> {
        Some(ThreadTitles::parse_index(content, warnings))
    }

    fn apply_metadata(
        &self,
        titles: &ThreadTitles,
        session_id: &str,
        _location: TranscriptLocation<'_>,
        summary: &mut TranscriptSummary,
    ) {
        if let Some(title) = titles.get_title(session_id) {
            summary.title = Some(title.to_owned());
        }
    }
}

/// Returns the file name of `path` without `.jsonl` or `.jsonl.zst`, or `None` if it has neither.
fn get_transcript_stem(path: &Path) -> Option<&[u8]> {
    let name = path.file_name()?.as_encoded_bytes();
    name.strip_suffix(b".zst").unwrap_or(name).strip_suffix(b".jsonl")
}
