//! A session as users see it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::pricing::CostTotal;
use crate::cache::{Call, Cost};
use crate::formats::{AnySource, RateLimit, Summary, Tokens};

const WORKTREE_DIRECTORY: &str = "/.claude/worktrees/";

/// One session. It serializes as `construct show --json` prints it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Session {
    /// Its id. Two sessions can have the same one, unless their source merges transcripts.
    pub id: String,
    /// Its transcript. Of several, this is the one with the latest activity.
    pub path: PathBuf,
    /// Its other transcripts.
    pub other_paths: Vec<PathBuf>,
    /// The program that wrote it.
    pub source: AnySource,
    /// The session that it was forked from, or ran in as a subagent.
    pub parent_id: Option<String>,
    /// Whether it ran as a subagent.
    pub is_subagent: bool,
    /// Its working directory.
    pub cwd: Option<String>,
    /// Its git branch.
    pub git_branch: Option<String>,
    /// Its title.
    pub title: Option<String>,
    /// The counters, the last message and error, and the context gauge.
    pub summary: Summary,
    /// Its tokens. They are the sum of `calls`, except in a construct session whose calls count in another copy.
    pub tokens: Tokens,
    /// The cost of `calls`.
    pub cost: CostTotal,
    /// The calls that count in this session and in no other. Before the query's window, one may be a quarter-hour sum.
    pub calls: Arc<[Call]>,
    /// The latest state of each rate-limit window that its transcripts recorded.
    pub rate_limits: Vec<RateLimit>,
    /// The modification time of its transcript or, if there is none, of its directory.
    pub modified_at: Timestamp,
    /// Changes whenever the source's [description file](crate::formats::SourceInfo::description_file) does.
    pub description_revision: u64,
}

impl Session {
    /// Returns `cwd` without a trailing `/.claude/worktrees/<name>` and anything below that.
    pub fn get_project(&self) -> Option<&str> {
        let cwd = self.cwd.as_deref().filter(|cwd| !cwd.is_empty())?;
        Some(match cwd.split_once(WORKTREE_DIRECTORY) {
            Some((_, "")) | None => cwd,
            Some(("", _)) => "/",
            Some((project, _)) => project,
        })
    }

    /// Whether its working directory is `directory` or is below it.
    pub fn is_in_directory(&self, directory: &Path) -> bool {
        self.cwd.as_ref().is_some_and(|cwd| Path::new(cwd).starts_with(directory))
    }
}

impl Serialize for Session {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let summary = &self.summary;
        let mut object = serializer.serialize_struct("Session", 24)?;
        object.serialize_field("id", &self.id)?;
        // `to_string_lossy` alone validates byte by byte.
        object.serialize_field("path", &self.path.to_str().map_or_else(|| self.path.to_string_lossy(), Into::into))?;
        object.serialize_field("source", &self.source)?;
        object.serialize_field("parent_id", &self.parent_id)?;
        object.serialize_field("is_subagent", &self.is_subagent)?;
        object.serialize_field("cwd", &self.cwd)?;
        object.serialize_field("project", &self.get_project())?;
        object.serialize_field("git_branch", &self.git_branch)?;
        object.serialize_field("title", &self.title)?;
        object.serialize_field("seq", &summary.seq)?;
        object.serialize_field("message_count", &summary.message_count)?;
        object.serialize_field("last_message_at", &summary.last_message_at)?;
        object.serialize_field("last_message_role", &summary.last_message_role)?;
        object.serialize_field("last_message", &summary.last_message)?;
        object.serialize_field("last_error", &summary.last_error)?;
        object.serialize_field("model", &summary.model)?;
        object.serialize_field("context_used", &summary.context_used)?;
        object.serialize_field("context_window", &summary.context_window)?;
        object.serialize_field("context_segments", &summary.context_segments)?;
        object.serialize_field("last_activity_at", &summary.last_activity_at)?;
        object.serialize_field("skipped_lines", &summary.skipped_lines)?;
        object.serialize_field("tokens", &self.tokens)?;
        object.serialize_field("cost_usd", &self.cost.get_cost().map(Cost::to_usd))?;
        object.serialize_field("unpriced_tokens", &self.cost.unpriced_tokens)?;
        object.end()
    }
}
