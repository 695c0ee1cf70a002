//! Applies staged changes inside a write transaction, with a compare-and-swap for each file.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use foldhash::HashMap;
use rusqlite::{Connection, OptionalExtension};

use super::error::RawError;
use super::memo::{self, Memo};
use super::output::{self, OutputUpdate};
use super::row_codec::RowWriter;
use super::schema::{self, StoreState};
use super::values::TEXT_PARAMETER;
use crate::cache::checkpoint::{Checkpoint, Row, compute_transcript_id};
use crate::cache::file::{FileStatus, SharedPath, observe_file};
use crate::parallel;

const STAT_BATCH_SIZE: usize = 128;

/// Staged changes, by kind and then by key.
pub type StagedRows = BTreeMap<String, HashMap<SharedPath, StagedRow>>;

/// A change to one row of `checkpoints`.
#[derive(Clone, Debug)]
pub struct StagedRow {
    /// The new checkpoint, with its body, or `None` to delete the row.
    pub checkpoint: Option<Checkpoint>,
    /// If the stored row's checksum differs, another process committed first and this change is discarded.
    pub expected_checksum: Option<i64>,
    /// How many leading sealed chunks are already stored.
    pub stored_chunk_count: usize,
    pub purge: Purge,
}

impl StagedRow {
    /// Returns the change from `row` to a `checkpoint` that continues it.
    pub fn for_update(row: &Row, checkpoint: Checkpoint) -> Self {
        let stored_chunk_count = row.checkpoint.body.as_ref().map_or(0, |body| body.calls.sealed.len());
        Self {
            checkpoint: Some(checkpoint),
            expected_checksum: row.stored_checksum,
            stored_chunk_count,
            purge: Purge::Nothing,
        }
    }

    pub fn for_deletion(expected_checksum: Option<i64>, purge: Purge) -> Self {
        Self { checkpoint: None, expected_checksum, stored_chunk_count: 0, purge }
    }
}

/// Which stored rows may hold text that the file no longer has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purge {
    Nothing,
    /// The checkpoint of this kind, and its output rows.
    OwnKind,
    /// The file's rows of every kind.
    AllKinds,
}

/// What one transaction writes.
pub struct ChangeSet<'a> {
    /// The state in which the rows were loaded.
    pub loaded_state: StoreState,
    pub rows: &'a StagedRows,
    pub outputs: &'a [OutputUpdate],
    pub memos: &'a [Memo],
    /// Whether to begin a new epoch, so that nothing derived before this commit is written after it.
    pub renews_epoch: bool,
    /// Whether a row failed its checksum, so that the whole file has to be checked.
    pub has_damaged_row: bool,
}

/// A staged change that passed its compare-and-swap.
struct AcceptedChange<'a> {
    kind: &'a str,
    key: &'a OsStr,
    rowid: Option<i64>,
    checkpoint: Option<&'a Checkpoint>,
    stored_chunk_count: usize,
    purge: Purge,
}

/// Returns how many checkpoints were written or deleted, and the new state. `state` is the one before.
pub(super) fn apply_changes(
    connection: &Connection,
    state: StoreState,
    changes: &ChangeSet<'_>,
) -> Result<(usize, StoreState), RawError> {
    let (accepted_changes, has_conflict) = compare_rows(connection, changes.rows)?;
    // A conflict with no commit in between means that the table and its index disagree.
    if changes.has_damaged_row || (has_conflict && state.commit_count == changes.loaded_state.commit_count) {
        schema::check_integrity(connection)?;
    }

    let mut writer = RowWriter::new(connection)?;
    let mut has_deleted_text = false;
    // All deletions come first: a change that purges every kind must not undo another kind's new row.
    for change in accepted_changes.iter().filter(|change| change.purge != Purge::Nothing) {
        let kind = (change.purge == Purge::OwnKind).then_some(change.kind);
        has_deleted_text |= delete_rows(connection, &mut writer, change.key, kind)? > 0;
    }
    for change in &accepted_changes {
        if let Some(checkpoint) = change.checkpoint {
            // If the row was just deleted, so were its chunks, and its rowid may have been reused.
            let is_stored = !has_deleted_text || select_stored_row(connection, change.kind, change.key)?.is_some();
            let rowid = change.rowid.filter(|_| is_stored);
            let first_chunk = if rowid.is_some() { change.stored_chunk_count } else { 0 };
            writer.write_checkpoint((change.kind, change.key), rowid, checkpoint, first_chunk)?;
        }
    }
    for update in changes.outputs {
        has_deleted_text |= output::apply_update(connection, update)?;
    }
    changes.memos.iter().try_for_each(|memo| memo::write_memo(connection, memo))?;
    Ok((accepted_changes.len(), schema::record_commit(connection, changes.renews_epoch, has_deleted_text)?))
}

/// Deletes every row of the file `key`. Returns how many checkpoints it had, and the new state.
pub(super) fn remove_file_rows(connection: &Connection, key: &OsStr) -> Result<(usize, StoreState), RawError> {
    let row_count = delete_rows(connection, &mut RowWriter::new(connection)?, key, None)?;
    // A session that has no transcript has output rows and no checkpoint.
    let mut select_sources = connection.prepare("SELECT DISTINCT source FROM output_revisions")?;
    let sources: Vec<String> = select_sources.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
    let mut has_deleted_text = row_count > 0;
    for source in sources {
        has_deleted_text |= output::delete_session(connection, compute_transcript_id(&source, key))?;
    }
    Ok((row_count, schema::record_commit(connection, false, has_deleted_text)?))
}

/// Returns the changes to apply, in key order, and whether any stored row was not the expected one.
fn compare_rows<'a>(
    connection: &Connection,
    rows: &'a StagedRows,
) -> Result<(Vec<AcceptedChange<'a>>, bool), RawError> {
    let mut rows: Vec<_> =
        rows.iter().flat_map(|(kind, rows)| rows.iter().map(move |(key, row)| (&**key, &**kind, row))).collect();
    rows.sort_unstable_by_key(|(key, kind, _)| (*key, *kind));
    let statuses = parallel::map_items(&rows, STAT_BATCH_SIZE, |(key, ..)| observe_file(Path::new(key), None));

    let mut accepted_changes = Vec::with_capacity(rows.len());
    let mut has_conflict = false;
    for ((key, kind, row), status) in rows.into_iter().zip(statuses) {
        let (rowid, stored_checksum) = select_stored_row(connection, kind, key)?.unzip();
        if stored_checksum != row.expected_checksum {
            has_conflict = true;
            continue;
        }
        let (checkpoint, purge) = match (&row.checkpoint, status) {
            (Some(_), FileStatus::Missing | FileStatus::Irregular(_)) => (None, Purge::AllKinds),
            // Its text may have been overwritten since it was read.
            (Some(checkpoint), FileStatus::Regular(observation))
                if observation.stat.is_modified_since(&checkpoint.stat)
                    && checkpoint.verification.stat_hash != Some(observation.stat.compute_hash()) =>
            {
                (None, row.purge)
            }
            (checkpoint, _) => (checkpoint.as_ref(), row.purge),
        };
        if checkpoint.is_some() || (rowid.is_some() && purge != Purge::Nothing) {
            let stored_chunk_count = row.stored_chunk_count;
            accepted_changes.push(AcceptedChange { kind, key, rowid, checkpoint, stored_chunk_count, purge });
        }
    }
    Ok((accepted_changes, has_conflict))
}

/// Returns the rowid and the checksum of the row with this `kind` and `key`.
fn select_stored_row(connection: &Connection, kind: &str, key: &OsStr) -> rusqlite::Result<Option<(i64, i64)>> {
    connection
        .prepare_cached("SELECT rowid, checksum FROM checkpoints WHERE path = CAST(? AS TEXT) AND kind = ?")?
        .query_row((key.as_bytes(), kind), |row| Ok((row.get(0)?, row.get_ref(1)?.as_i64().unwrap_or_default())))
        .optional()
}

/// Deletes the checkpoints of `key`, of one `kind` or of all, with their chunks and output rows. Returns their number.
fn delete_rows(
    connection: &Connection,
    writer: &mut RowWriter<'_>,
    key: &OsStr,
    kind: Option<&str>,
) -> Result<usize, RawError> {
    let sql = format!("DELETE FROM checkpoints WHERE path = {TEXT_PARAMETER} AND coalesce(kind = ?, 1) RETURNING kind");
    let mut statement = connection.prepare_cached(&sql)?;
    let kinds: Vec<String> =
        statement.query_map((key.as_bytes(), kind), |row| row.get(0))?.collect::<Result<_, _>>()?;
    for kind in &kinds {
        let transcript_id = compute_transcript_id(kind, key);
        writer.delete_chunks(transcript_id, 0)?;
        output::delete_session(connection, transcript_id)?;
    }
    Ok(kinds.len())
}
