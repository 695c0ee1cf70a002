//! The output tables, `sessions` and `usage`. They are written for people to query, and no result is read from them.

use std::ffi::OsStr;
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OptionalExtension};

use super::error::RawError;
use super::values::{TEXT_PARAMETER, execute_with_values, to_text_value};
use crate::cache::calls::{Call, Cost, Tokens};
use crate::cache::checkpoint::compute_transcript_id;
use crate::cache::file::SharedPath;

const SESSION_COLUMNS: &str = "source, id, path, parent_id, title, cwd, model, message_count, last_activity_at, \
    transcript_id, input, output, cached, cache_write";
const USAGE_COLUMNS: &str = "source, session_id, at, model, input, output, cached, cache_write, cost_usd";

/// The changes to the output rows of one source.
#[derive(Debug, Default)]
pub struct OutputUpdate {
    pub source: &'static str,
    /// Whether all of the source's rows are deleted first.
    pub is_rebuild: bool,
    /// The transcripts that are no longer listed.
    pub removed_transcript_ids: Vec<i64>,
    pub sessions: Vec<OutputSession>,
}

/// The output rows of one session.
#[derive(Debug)]
pub struct OutputSession {
    /// Its transcripts. The rows are stored under the first one's id.
    pub transcripts: Vec<OutputTranscript>,
    pub id: String,
    pub path: PathBuf,
    pub parent_id: Option<String>,
    pub title: Option<String>,
    pub cwd: Option<String>,
    pub model: Option<String>,
    pub message_count: u64,
    pub last_activity_at: Option<Timestamp>,
    pub tokens: Tokens,
    pub calls: Arc<[Call]>,
    /// The cost of each of `calls`.
    pub costs: Vec<Option<Cost>>,
}

/// A transcript from which output rows were derived.
#[derive(Debug)]
pub struct OutputTranscript {
    pub key: SharedPath,
    /// The rows are written only if its stored checkpoint has this revision. `None` for a missing transcript.
    pub checkpoint_revision: Option<u64>,
    /// A value from [`OutputDigest::truncate_hash`] that changes whenever the rows may have to.
    pub output_revision: i64,
}

/// A session that has output rows, but no transcript and so no checkpoint.
pub struct EmptySession {
    pub transcript_id: i64,
    pub directory: PathBuf,
}

/// Summarizes the output revisions of a source, so that one query shows whether any differs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OutputDigest {
    pub transcript_count: i64,
    pub revision_sum: i64,
}

impl OutputDigest {
    /// Keeps 36 bits of `hash`, so that SQLite can sum 100 million revisions without overflow.
    pub fn truncate_hash(hash: u64) -> i64 {
        (hash >> 28).cast_signed()
    }
}

pub(super) fn select_digest(connection: &Connection, source: &str) -> Result<OutputDigest, RawError> {
    // Nothing else reads these tables, so a missing one would go unnoticed until a transcript changes.
    connection.prepare(&format!("SELECT {SESSION_COLUMNS} FROM sessions"))?;
    connection.prepare(&format!("SELECT {USAGE_COLUMNS} FROM usage"))?;
    let sql = "SELECT count(*), coalesce(sum(revision), 0) FROM output_revisions WHERE source = ?";
    Ok(connection.query_row(sql, [source], |row| {
        Ok(OutputDigest { transcript_count: row.get(0)?, revision_sum: row.get(1)? })
    })?)
}

pub(super) fn select_revisions(connection: &Connection, source: &str) -> Result<HashMap<i64, i64>, RawError> {
    let mut statement = connection.prepare("SELECT transcript_id, revision FROM output_revisions WHERE source = ?")?;
    Ok(statement.query_map([source], |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<Result<_, _>>()?)
}

pub(super) fn select_empty_sessions(connection: &Connection) -> Result<Vec<EmptySession>, RawError> {
    let sql = "SELECT transcript_id, directory FROM output_revisions WHERE directory IS NOT NULL";
    let decode_session = |row: &rusqlite::Row<'_>| {
        let directory = OsStr::from_bytes(row.get_ref(1)?.as_bytes().unwrap_or_default()).into();
        Ok(EmptySession { transcript_id: row.get(0)?, directory })
    };
    Ok(connection.prepare(sql)?.query_map([], decode_session)?.collect::<Result<_, _>>()?)
}

/// Deletes the rows of the session that the transcript `transcript_id` is part of. Returns whether there was one.
pub(super) fn delete_session(connection: &Connection, transcript_id: i64) -> Result<bool, RawError> {
    let mut delete_revision =
        connection.prepare_cached("DELETE FROM output_revisions WHERE transcript_id = ? RETURNING owner_id")?;
    let mut take_owner_id = |id: i64| delete_revision.query_row([id], |row| row.get::<_, i64>(0)).optional();
    let owner_id = take_owner_id(transcript_id)?.unwrap_or(transcript_id);
    take_owner_id(owner_id)?;
    delete_rows(connection, owner_id)
}

fn delete_rows(connection: &Connection, owner_id: i64) -> Result<bool, RawError> {
    connection.prepare_cached("DELETE FROM usage WHERE transcript_id = ?")?.execute([owner_id])?;
    Ok(connection.prepare_cached("DELETE FROM sessions WHERE transcript_id = ?")?.execute([owner_id])? > 0)
}

/// Applies `update`. Returns whether it may have removed text that no file has any more.
pub(super) fn apply_update(connection: &Connection, update: &OutputUpdate) -> Result<bool, RawError> {
    let source = update.source;
    let mut has_deleted_text = update.is_rebuild;
    for &transcript_id in &update.removed_transcript_ids {
        has_deleted_text |= delete_session(connection, transcript_id)?;
    }
    if update.is_rebuild {
        for table in ["sessions", "usage", "output_revisions"] {
            connection.execute(&format!("DELETE FROM {table} WHERE source = ?"), [source])?;
        }
    }

    let get_transcript_id = |transcript: &OutputTranscript| compute_transcript_id(source, &transcript.key);
    let mut writer = SessionWriter::new(connection, source)?;
    let mut sessions = Vec::with_capacity(update.sessions.len());
    for session in &update.sessions {
        if writer.matches_checkpoints(session)? {
            sessions.extend(session.transcripts.first().map(|owner| (get_transcript_id(owner), session)));
        }
    }
    // In key order, each page is written once.
    sessions.sort_unstable_by_key(|(owner_id, _)| *owner_id);
    for (owner_id, session) in sessions {
        for transcript in &session.transcripts {
            let transcript_id = get_transcript_id(transcript);
            let directory = Path::new(&transcript.key).parent().filter(|_| transcript.checkpoint_revision.is_none());
            let directory = directory.map(|directory| directory.as_os_str().as_bytes());
            writer.replace_revision.execute((
                transcript_id,
                source,
                owner_id,
                transcript.output_revision,
                directory,
            ))?;
            if transcript_id != owner_id {
                delete_rows(connection, transcript_id)?;
            } else if directory.is_some() {
                // No checkpoint shows whether the session was deleted and created again.
                has_deleted_text |= delete_rows(connection, transcript_id)?;
            }
        }
        writer.write_session_row(owner_id, session)?;
        writer.write_usage_rows(owner_id, session)?;
    }
    Ok(has_deleted_text)
}

/// Writes the rows of sessions, with statements that are prepared once.
struct SessionWriter<'a> {
    source: &'a str,
    select_checkpoint_revision: rusqlite::Statement<'a>,
    replace_revision: rusqlite::Statement<'a>,
    replace_session: rusqlite::Statement<'a>,
    select_usage: rusqlite::Statement<'a>,
    replace_usage: rusqlite::Statement<'a>,
    truncate_usage: rusqlite::Statement<'a>,
}

impl<'a> SessionWriter<'a> {
    fn new(connection: &'a Connection, source: &'a str) -> rusqlite::Result<Self> {
        Ok(Self {
            source,
            select_checkpoint_revision: connection
                .prepare(&format!("SELECT revision FROM checkpoints WHERE path = {TEXT_PARAMETER} AND kind = ?"))?,
            replace_revision: connection.prepare("REPLACE INTO output_revisions VALUES (?, ?, ?, ?, ?)")?,
            replace_session: connection.prepare(&format!(
                "REPLACE INTO sessions ({SESSION_COLUMNS}) \
                 VALUES (?, ?, {TEXT_PARAMETER}, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
            ))?,
            select_usage: connection.prepare(&format!(
                "SELECT {USAGE_COLUMNS}, transcript_id, position FROM usage WHERE transcript_id = ? ORDER BY position"
            ))?,
            replace_usage: connection.prepare(&format!(
                "REPLACE INTO usage ({USAGE_COLUMNS}, transcript_id, position) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
            ))?,
            truncate_usage: connection.prepare("DELETE FROM usage WHERE transcript_id = ? AND position >= ?")?,
        })
    }

    /// Whether `session` was derived from the stored checkpoints. If not, it may hold text that was deleted since.
    fn matches_checkpoints(&mut self, session: &OutputSession) -> rusqlite::Result<bool> {
        for transcript in &session.transcripts {
            let parameters = (transcript.key.as_bytes(), self.source);
            let read_revision = |row: &rusqlite::Row<'_>| Ok(row.get_ref(0)?.as_i64().unwrap_or_default());
            let stored_revision = self.select_checkpoint_revision.query_row(parameters, read_revision).optional()?;
            if stored_revision != transcript.checkpoint_revision.map(u64::cast_signed) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn write_session_row(&mut self, owner_id: i64, session: &OutputSession) -> rusqlite::Result<usize> {
        let last_activity_at = session.last_activity_at.map(|at| at.to_string());
        let values = [
            to_text_value(Some(self.source)),
            to_text_value(Some(&session.id)),
            ValueRef::Text(session.path.as_os_str().as_bytes()),
            to_text_value(session.parent_id.as_deref()),
            to_text_value(session.title.as_deref()),
            to_text_value(session.cwd.as_deref()),
            to_text_value(session.model.as_deref()),
            to_count_value(session.message_count),
            to_text_value(last_activity_at.as_deref()),
            ValueRef::Integer(owner_id),
        ];
        execute_with_values(&mut self.replace_session, values.into_iter().chain(to_token_values(session.tokens)))
    }

    /// Writes only the rows that differ from the stored ones, so that an appended call costs one row.
    fn write_usage_rows(&mut self, owner_id: i64, session: &OutputSession) -> rusqlite::Result<()> {
        let call_count = session.calls.len();
        let mut at = String::new();
        let mut is_stored = vec![false; call_count];
        let mut has_surplus_rows = false;
        let mut stored_rows = self.select_usage.query([owner_id])?;
        while let Some(row) = stored_rows.next()? {
            let position = row.get_ref(10)?.as_i64().ok().and_then(|position| usize::try_from(position).ok());
            match position.filter(|position| *position < call_count) {
                Some(position) => {
                    let values = build_usage_values(self.source, owner_id, session, position, &mut at);
                    is_stored[position] = (0_usize..).zip(values).all(|(index, value)| row.get_ref(index) == Ok(value));
                }
                None => has_surplus_rows = true,
            }
        }
        drop(stored_rows);

        for position in (0..call_count).filter(|position| !is_stored[*position]) {
            let values = build_usage_values(self.source, owner_id, session, position, &mut at);
            execute_with_values(&mut self.replace_usage, values)?;
        }
        if has_surplus_rows {
            self.truncate_usage.execute([owner_id, call_count as i64])?;
        }
        Ok(())
    }
}

/// Returns the columns of the call at `position`. `at` is a buffer for its time.
fn build_usage_values<'a>(
    source: &'a str,
    owner_id: i64,
    session: &'a OutputSession,
    position: usize,
    at: &'a mut String,
) -> [ValueRef<'a>; 11] {
    let call = &session.calls[position];
    at.clear();
    // A fixed precision makes the text sort in time order. Writing to a `String` cannot fail.
    let _ = write!(at, "{:.3}", call.at);
    let [input, output, cached, cache_write] = to_token_values(call.tokens);
    [
        to_text_value(Some(source)),
        to_text_value(Some(&session.id)),
        to_text_value(Some(at)),
        to_text_value(call.model.as_deref()),
        input,
        output,
        cached,
        cache_write,
        session.costs.get(position).copied().flatten().map_or(ValueRef::Null, |cost| ValueRef::Real(cost.to_usd())),
        ValueRef::Integer(owner_id),
        ValueRef::Integer(position as i64),
    ]
}

fn to_token_values(tokens: Tokens) -> [ValueRef<'static>; 4] {
    [Some(tokens.input), Some(tokens.output), Some(tokens.cached), tokens.cache_write]
        .map(|count| count.map_or(ValueRef::Null, to_count_value))
}

/// SQLite's integers are signed, so a larger `count` saturates.
fn to_count_value(count: u64) -> ValueRef<'static> {
    ValueRef::Integer(count.try_into().unwrap_or(i64::MAX))
}
