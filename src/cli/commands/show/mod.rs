//! `construct show`

mod view;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use jiff::Timestamp;

use self::view::SessionView;
use crate::cli::context::{Context, SourceSelection};
use crate::cli::help::format_examples;
use crate::cli::report::{ReportCommand, Snapshot, View, run_report};
use crate::commands::ExitStatus;
use crate::fleet::{Query, Selection, Session, SourceConfig, Window};

/// How many of the sessions that an ambiguous id matches are named.
const MAX_NAMED_CANDIDATES: usize = 5;

#[derive(clap::Args)]
#[command(after_help = format_examples(&[("show 5f2a", ""), ("show ~/.claude/projects/-src-app/5f2a.jsonl --json", "")]))]
pub struct Arguments {
    /// A session's id, a unique prefix of it, or its transcript's path
    #[arg(value_name = "ID")]
    session: OsString,
}

pub fn run_command(context: &Context, arguments: &Arguments) -> Result<ExitStatus> {
    let mut sources = context.select_sources();
    // A path identifies its source, so the others need no scan.
    if let Some(path) = arguments.find_path()
        && let Some(config) =
            sources.primary.iter().chain(&sources.fallback).find(|config| contains_path(config, &path))
    {
        sources = SourceSelection { primary: vec![config.clone()], fallback: Vec::new() };
    }
    run_report(context, sources, arguments, false)
}

/// Whether `path` is below a root of `config`, with any of its ancestors resolved.
fn contains_path(config: &SourceConfig, path: &Path) -> bool {
    let roots: Vec<_> = config.find_roots().roots.iter().filter_map(|root| root.canonicalize().ok()).collect();
    let mut resolved_ancestors = path.ancestors().filter_map(|ancestor| ancestor.canonicalize().ok());
    resolved_ancestors.any(|ancestor| roots.iter().any(|root| ancestor.starts_with(root)))
}

impl Arguments {
    /// Returns the argument as an absolute path, if it names a file or has a directory part.
    fn find_path(&self) -> Option<PathBuf> {
        let path = Path::new(&self.session);
        std::path::absolute(path).ok().filter(|_| path.iter().count() > 1 || path.is_file())
    }

    /// Returns the sessions with this id, or else the one at this path, or else those with this id prefix.
    fn find_candidates<'a>(&self, snapshot: &Snapshot<'a>) -> Vec<&'a Session> {
        let prefix = self.session.to_string_lossy();
        let mut candidates = snapshot.sessions.clone();
        candidates.retain(|session| session.id.starts_with(&*prefix));
        if candidates.iter().any(|session| session.id == prefix) {
            candidates.retain(|session| session.id == prefix);
        } else if let Some(session) = self.find_path().and_then(|path| snapshot.index.find_session_by_path(&path)) {
            candidates = vec![session];
        }
        candidates
    }
}

impl ReportCommand for Arguments {
    fn build_query(&self, _context: &Context, now: Timestamp) -> Result<Query> {
        let id_prefix = Some(self.session.to_string_lossy().into_owned());
        let selection = Selection::Matching { id_prefix, path: self.find_path(), calls_since: None };
        Ok(Query { selection, window: Window::new(now, Window::DEFAULT_LENGTH), ..Query::default() })
    }

    fn build_view<'a>(&'a self, snapshot: &'a Snapshot<'a>) -> Result<Box<dyn View + 'a>> {
        let argument = self.session.display();
        match self.find_candidates(snapshot)[..] {
            [session] => Ok(Box::new(SessionView::new(session, snapshot))),
            [] if snapshot.exit_status == ExitStatus::Failure => {
                bail!("no session that could be read matches `{argument}`")
            }
            [] if Path::new(&self.session).is_file() => {
                let configs = snapshot.index.iter_source_configs();
                let overrides: Vec<_> = configs.map(|config| config.source.get_info().root_override).collect();
                bail!(
                    "{argument} is not among the transcripts found; to look where it is, set {}",
                    overrides.join(", or ")
                )
            }
            [] => bail!("no session matches `{argument}`; `list` shows the ids, and --source selects whose sessions"),
            ref candidates => {
                bail!(
                    "`{argument}` matches {} sessions; give one of {}",
                    candidates.len(),
                    format_candidates(candidates)
                )
            }
        }
    }
}

/// Names `sessions` by id, or by path if they all have the same id.
fn format_candidates(sessions: &[&Session]) -> String {
    let have_same_id = sessions.iter().all(|session| session.id == sessions[0].id);
    let get_name =
        |session: &&Session| if have_same_id { session.path.display().to_string() } else { session.id.clone() };
    let names: Vec<_> = sessions.iter().take(MAX_NAMED_CANDIDATES).map(get_name).collect();
    names.join(", ") + if sessions.len() > MAX_NAMED_CANDIDATES { ", …" } else { "" }
}
