//! Where Claude Code's sessions are, and how a state becomes a session.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use super::fold::Claude;
use super::state::State;
use crate::formats::read_directory_list;
use crate::formats::{
    EntryKind, Environment, RootSearch, Source, SourceInfo, Tokens, TranscriptLocation, TranscriptSummary, Window,
};

const HOME_VARIABLE: &str = "CLAUDE_CONFIG_DIR";
const PROJECTS_DIRECTORY: &str = "projects";

/// Claude Code's sessions. A root is the `projects` directory in a configuration directory.
#[derive(Clone, Copy, Debug, Default)]
pub struct ClaudeSource;

impl Source for ClaudeSource {
    type Fold = Claude;
    type Metadata = ();

    const INFO: SourceInfo =
        SourceInfo { resume_command: &["claude", "--resume"], ..SourceInfo::new("Claude Code", HOME_VARIABLE) };

    fn create_fold(&self, _window: Window) -> Claude {
        Claude
    }

    fn find_roots(&self, environment: &Environment) -> RootSearch {
        let mut search = read_directory_list(environment, HOME_VARIABLE)
            .unwrap_or_else(|| RootSearch { roots: list_default_homes(environment), warnings: Vec::new() });
        for root in &mut search.roots {
            if !root.ends_with(PROJECTS_DIRECTORY) || root.join(PROJECTS_DIRECTORY).is_dir() {
                root.push(PROJECTS_DIRECTORY);
            }
        }
        search
    }

    fn classify_entry(&self, relative_path: &Path, is_directory: bool) -> EntryKind {
        let depth = relative_path.iter().count();
        let is_in_subagents = || find_parent_directory(relative_path).is_some();
        let is_jsonl = relative_path.extension().is_some_and(|extension| extension == "jsonl");
        if is_jsonl && (depth == 2 || (is_in_subagents() && !relative_path.ends_with("journal.jsonl"))) {
            EntryKind::Transcript
        } else if is_directory && (depth <= 2 || is_in_subagents()) {
            EntryKind::Directory
        } else {
            EntryKind::Ignored
        }
    }

    fn get_session_id(&self, location: TranscriptLocation<'_>) -> String {
        location.relative_path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }

    fn get_parent_id(&self, location: TranscriptLocation<'_>) -> Option<String> {
        Some(find_parent_directory(location.relative_path)?.to_string_lossy().into_owned())
    }

    fn summarize_state(&self, state: State, location: TranscriptLocation<'_>) -> TranscriptSummary {
        let title = state.get_title().map(str::to_owned);
        let id = self.get_session_id(location);
        let (parent_id, is_subagent) = match self.get_parent_id(location) {
            Some(parent_id) => (Some(parent_id), true),
            None if id.starts_with("agent-") => (state.session_id, true),
            None => (state.forked_from_id, false),
        };
        TranscriptSummary {
            parent_id: parent_id.filter(|parent_id| *parent_id != id),
            is_subagent,
            cwd: state.cwd,
            git_branch: state.git_branch,
            title,
            summary: state.summary,
            tokens: Tokens { cache_write: Some(0), ..Tokens::default() },
            ..TranscriptSummary::default()
        }
    }
}

/// Returns the `<id>` of `<slug>/<id>/subagents` or of a path below it.
fn find_parent_directory(relative_path: &Path) -> Option<&OsStr> {
    let mut components = relative_path.iter();
    let id = components.nth(1)?;
    (components.next()? == "subagents").then_some(id)
}

/// Returns the command-line program's configuration directories, and then those of the desktop app's sessions.
fn list_default_homes(environment: &Environment) -> Vec<PathBuf> {
    let join_home = |relative_path: &str| Some(environment.get_path("HOME")?.join(relative_path));
    let xdg_config = environment.get_path("XDG_CONFIG_HOME").map(Path::to_owned).or_else(|| join_home(".config"));
    let program_homes = [join_home(".claude"), xdg_config.map(|config| config.join("claude"))];
    let desktop_homes = ["Library/Application Support/Claude", ".config/Claude"]
        .into_iter()
        .filter_map(|app_directory| Some(join_home(app_directory)?.join("local-agent-mode-sessions")))
        .flat_map(list_children)
        .flat_map(list_children)
        .flat_map(list_children)
        .map(|session_directory| session_directory.join(".claude"))
        .filter(|home| home.is_dir());
    program_homes.into_iter().flatten().chain(desktop_homes).collect()
}

/// Returns the sorted paths of the entries of `directory`, or none if it cannot be listed.
fn list_children(directory: PathBuf) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort_unstable();
    paths
}
