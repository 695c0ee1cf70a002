//! Where Gemini CLI's sessions are, and how a state becomes a session.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::fold::{Gemini, State};
use super::projects::ProjectRoots;
use crate::formats::{
    EntryKind, Environment, MergeRule, RootSearch, Source, SourceInfo, TranscriptLocation, TranscriptSummary, Window,
};

const HOME_VARIABLE: &str = "GEMINI_CLI_HOME";
const MARKER_NAME: &str = ".project_root";
const REGISTRY_NAME: &str = "projects.json";

/// The roots below the home directory. The second is used under `SANDBOX=sandbox-exec`, which Gemini CLI sets only
/// for its own child process, so both are always read.
const ROOTS: [&str; 2] = [".gemini/tmp", ".cache/.gemini/tmp"];

/// Gemini CLI's sessions. A root is the `tmp` directory in a `.gemini` directory.
#[derive(Clone, Copy, Debug, Default)]
pub struct GeminiSource;

impl Source for GeminiSource {
    type Fold = Gemini;
    type Metadata = ProjectRoots;

    const INFO: SourceInfo = SourceInfo {
        merge_rule: MergeRule::LastWithTokens,
        resume_command: &["gemini", "--resume"],
        unsupported_files: "Gemini CLI sessions in the legacy `.json` format",
        ..SourceInfo::new("Gemini CLI", HOME_VARIABLE)
    };

    fn create_fold(&self, _window: Window) -> Gemini {
        Gemini
    }

    fn find_roots(&self, environment: &Environment) -> RootSearch {
        let mut warnings = Vec::new();
        let home = environment.find_directory(HOME_VARIABLE, &mut warnings);
        let home = home.as_deref().or_else(|| environment.get_path("HOME"));
        RootSearch { roots: home.into_iter().flat_map(|home| ROOTS.map(|root| home.join(root))).collect(), warnings }
    }

    fn classify_entry(&self, relative_path: &Path, is_directory: bool) -> EntryKind {
        let name = relative_path.file_name().unwrap_or_default().as_encoded_bytes();
        let depth = relative_path.components().count();
        let is_in_chats = relative_path.iter().nth(1).is_some_and(|directory| directory == "chats");
        match (is_directory, depth) {
            (true, 1) => EntryKind::Directory,
            _ if !is_in_chats || name.starts_with(b".") => EntryKind::Ignored,
            (true, _) => EntryKind::Directory,
            (false, 3..) if name.ends_with(b".jsonl") => EntryKind::Transcript,
            (false, 3..) if name.starts_with(b"session-") && name.ends_with(b".json") => {
                let replacement = relative_path.with_extension("jsonl");
                EntryKind::Unsupported { replacement_name: replacement.file_name().unwrap_or_default().to_owned() }
            }
            _ => EntryKind::Ignored,
        }
    }

    fn get_session_id(&self, location: TranscriptLocation<'_>) -> String {
        location.path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }

    fn get_parent_id(&self, location: TranscriptLocation<'_>) -> Option<String> {
        // `<project>/chats/<parent id>/<id>.jsonl`
        Some(location.relative_path.parent()?.iter().skip(2).last()?.to_string_lossy().into_owned())
    }

    fn summarize_state(&self, state: State, location: TranscriptLocation<'_>) -> TranscriptSummary {
        let parent_id = self.get_parent_id(location);
        TranscriptSummary {
            is_subagent: state.is_subagent || parent_id.is_some(),
            parent_id,
            title: state.title.or(state.first_prompt),
            summary: state.summary,
            ..TranscriptSummary::default()
        }
    }

    fn list_metadata_paths(&self, location: TranscriptLocation<'_>) -> Vec<PathBuf> {
        let marker_path = location.root.join(get_project_name(location)).join(MARKER_NAME);
        vec![marker_path, location.root.with_file_name(REGISTRY_NAME)]
    }

    fn parse_metadata(&self, path: &Path, content: &[u8], warnings: &mut Vec<String>) -> Option<ProjectRoots> {
        let format_warning = |error| format!("{error}, so sessions may have no cwd; repair the file");
        let text = str::from_utf8(content).map_err(|error| warnings.push(format_warning(error))).ok()?;
        if path.ends_with(MARKER_NAME) {
            ProjectRoots::parse_marker(text, warnings)
        } else {
            ProjectRoots::parse_registry(text, warnings)
        }
    }

    fn apply_metadata(
        &self,
        roots: &ProjectRoots,
        _session_id: &str,
        location: TranscriptLocation<'_>,
        summary: &mut TranscriptSummary,
    ) {
        if summary.cwd.is_none() {
            summary.cwd = roots.get_root(&get_project_name(location).to_string_lossy()).cloned();
        }
    }
}

fn get_project_name(location: TranscriptLocation<'_>) -> &OsStr {
    location.relative_path.iter().next().unwrap_or_default()
}
