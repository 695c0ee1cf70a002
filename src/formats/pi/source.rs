//! Where pi's sessions are, and how a state becomes a session.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::fold::{Pi, State, parse_session_id};
use crate::formats::json::{self, LazyValue};
use crate::formats::{
    EntryKind, Environment, RootSearch, Source, SourceInfo, Tokens, TranscriptLocation, TranscriptSummary, Window,
};

const AGENT_DIRECTORY_VARIABLE: &str = "PI_CODING_AGENT_DIR";
const SESSION_DIRECTORY_VARIABLE: &str = "PI_CODING_AGENT_SESSION_DIR";
const MAX_SETTINGS_BYTES: u64 = 16 << 20;

/// pi's sessions. A root holds transcripts, or one directory of them for each project.
#[derive(Clone, Copy, Debug, Default)]
pub struct PiSource;

impl Source for PiSource {
    type Fold = Pi;
    type Metadata = ();

    const INFO: SourceInfo =
        SourceInfo { resume_command: &["pi", "--session"], ..SourceInfo::new("pi", AGENT_DIRECTORY_VARIABLE) };

    fn create_fold(&self, _window: Window) -> Pi {
        Pi
    }

    fn find_roots(&self, environment: &Environment) -> RootSearch {
        let mut warnings = Vec::new();
        let root = environment.find_directory(SESSION_DIRECTORY_VARIABLE, &mut warnings).or_else(|| {
            let agent_directory = environment
                .find_directory(AGENT_DIRECTORY_VARIABLE, &mut warnings)
                .or_else(|| Some(environment.get_path("HOME")?.join(".pi/agent")))?;
            let settings_path = agent_directory.join("settings.json");
            let setting = read_session_directory(&settings_path).unwrap_or_else(|error| {
                warnings.push(format!("{}: cannot read `sessionDir`: {error}", settings_path.display()));
                None
            });
            Some(setting.map_or_else(|| agent_directory.join("sessions"), |path| environment.expand_tilde(&path)))
        });
        RootSearch { roots: root.into_iter().collect(), warnings }
    }

    fn classify_entry(&self, relative_path: &Path, is_directory: bool) -> EntryKind {
        let name = relative_path.file_name().unwrap_or_default().as_encoded_bytes();
        match (is_directory, relative_path.components().count()) {
            _ if name.starts_with(b".") => EntryKind::Ignored,
            (true, 1) => EntryKind::Directory,
            (false, 1 | 2) if name.ends_with(b".jsonl") => EntryKind::Transcript,
            _ => EntryKind::Ignored,
        }
    }

    fn get_session_id(&self, location: TranscriptLocation<'_>) -> String {
        parse_session_id(&location.path.to_string_lossy()).to_owned()
    }

    fn summarize_state(&self, state: State, _location: TranscriptLocation<'_>) -> TranscriptSummary {
        TranscriptSummary {
            parent_id: state.parent_id,
            cwd: state.cwd,
            title: state.name.or(state.first_prompt),
            summary: state.summary,
            created_at: state.created_at,
            tokens: Tokens { cache_write: Some(0), ..Tokens::default() },
            ..TranscriptSummary::default()
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Settings<'a> {
    session_dir: LazyValue<'a>,
}

/// Returns the `sessionDir` in the settings file at `path`, which need not exist.
fn read_session_directory(path: &Path) -> io::Result<Option<PathBuf>> {
    let metadata = match path.metadata() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(None),
        result => result?,
    };
    if !metadata.is_file() || metadata.len() > MAX_SETTINGS_BYTES {
        return Err(io::Error::other(format!("expected a regular file of at most {} MiB", MAX_SETTINGS_BYTES >> 20)));
    }
    let text = std::fs::read_to_string(path)?;
    let settings: Settings<'_> = json::parse_value(text.trim_start_matches('\u{feff}'))?;
    Ok(settings.session_dir.decode_nonblank_text().map(|directory| directory.into_owned().into()))
}
