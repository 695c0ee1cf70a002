//! The queries of a read transaction.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use foldhash::{HashMap, HashSet};
use rusqlite::{Connection, OptionalExtension};

use super::error::{RawError, StoreErrorKind};
use super::memo;
use super::output::{self, EmptySession, OutputDigest};
use super::row_codec::{CHECKSUM_INDEX, COLUMNS, RowDetail, decode_row, decode_verification};
use super::schema::StoreState;
use super::values::TEXT_PARAMETER;
use crate::cache::checkpoint::{Row, VerificationState};
use crate::cache::file::SharedPath;

/// A table scan is faster than index lookups if at least one row in this many is requested.
const TABLE_SCAN_RATIO: i64 = 8;
/// Sorts after every path.
const MAX_KEY: &[u8] = &[0xFF];

/// A consistent view of a database with the current schema.
pub struct Snapshot<'a> {
    pub(super) connection: &'a Connection,
    pub state: StoreState,
}

/// The rows for a list of keys.
#[derive(Default)]
pub struct LoadedRows {
    /// One for each key, in order.
    pub rows: Vec<Option<Row>>,
    /// The rowids of those that exist.
    pub rowids: Vec<i64>,
}

/// The columns from which a row that no scan listed is checked. They have not been compared with its checksum.
pub struct UnlistedRow {
    pub kind: String,
    pub key: SharedPath,
    pub stored_checksum: i64,
    pub verification: VerificationState,
}

impl Snapshot<'_> {
    pub fn count_rows(&self) -> Result<u64, RawError> {
        Ok(self.query_integer("SELECT count(*) FROM checkpoints")?.cast_unsigned())
    }

    /// Loads the rows of the fold `kind` for `keys`.
    pub fn load_rows(&self, kind: &str, keys: &[&OsStr], detail: RowDetail) -> Result<LoadedRows, RawError> {
        let mut loaded = LoadedRows { rows: vec![None; keys.len()], rowids: Vec::with_capacity(keys.len()) };
        let mut add_row = |index: usize, row: &rusqlite::Row<'_>| -> Result<(), RawError> {
            loaded.rowids.push(row.get(CHECKSUM_INDEX + 1)?);
            match loaded.rows[index].replace(decode_row(self.connection, row, detail)?) {
                None => Ok(()),
                Some(_) => Err(StoreErrorKind::Damaged("two rows have the same path and kind".into()).into()),
            }
        };
        let select = format!("SELECT {COLUMNS}, rowid FROM checkpoints WHERE kind = ?");

        if keys.len() as i64 * TABLE_SCAN_RATIO > self.get_max_rowid()? {
            let mut sorted_keys: Vec<_> = keys.iter().map(|key| key.as_bytes()).zip(0..).collect();
            sorted_keys.sort_unstable();
            let mut position = 0;
            let mut statement = self.connection.prepare(&select)?;
            let mut rows = statement.query([kind])?;
            while let Some(row) = rows.next()? {
                let path = row.get_ref(0)?.as_bytes().unwrap_or_default();
                let has_path = |position: usize| sorted_keys.get(position).is_some_and(|(key, _)| *key == path);
                // Rows are mostly in key order, so the search is rarely needed.
                if !has_path(position) {
                    position = sorted_keys.partition_point(|(key, _)| *key < path);
                }
                while has_path(position) {
                    add_row(sorted_keys[position].1, row)?;
                    position += 1;
                }
            }
        } else {
            let mut statement = self.connection.prepare(&format!("{select} AND path = {TEXT_PARAMETER}"))?;
            for (index, key) in keys.iter().enumerate() {
                if let Some(row) = statement.query((kind, key.as_bytes()))?.next()? {
                    add_row(index, row)?;
                }
            }
        }
        Ok(loaded)
    }

    /// Loads the intact rows of every kind, with their kinds and keys: all of them, or those that have `key`.
    pub fn load_intact_rows(&self, key: Option<&OsStr>) -> Result<Vec<(String, SharedPath, Row)>, RawError> {
        let condition = if key.is_some() { format!("WHERE path = {TEXT_PARAMETER}") } else { String::new() };
        let mut statement = self.connection.prepare(&format!("SELECT {COLUMNS} FROM checkpoints {condition}"))?;
        let mut rows = statement.query(rusqlite::params_from_iter(key.map(OsStr::as_bytes)))?;
        let mut intact_rows = Vec::new();
        while let Some(row) = rows.next()? {
            let decoded = decode_row(self.connection, row, RowDetail::Body)?;
            if decoded.is_intact {
                let (kind, key) = decode_primary_key(row)?;
                intact_rows.push((kind, key, decoded));
            }
        }
        Ok(intact_rows)
    }

    /// Returns the rows other than `listed_rowids`: all below `roots`, and up to `limit` more from a random position.
    pub fn list_unlisted_rows(
        &self,
        listed_rowids: &[i64],
        roots: &[PathBuf],
        limit: usize,
    ) -> Result<Vec<UnlistedRow>, RawError> {
        let mut visited_rowids: HashSet<_> = listed_rowids.iter().copied().collect();
        let unlisted_count = (self.count_rows()? as usize).saturating_sub(visited_rowids.len());
        if unlisted_count == 0 {
            return Ok(Vec::new());
        }
        let mut select_rowids = self.connection.prepare(&format!(
            "SELECT rowid FROM checkpoints WHERE path >= {TEXT_PARAMETER} AND path < {TEXT_PARAMETER}"
        ))?;
        let mut select_row =
            self.connection.prepare("SELECT path, kind, checksum, header FROM checkpoints WHERE rowid = ?")?;
        let mut unlisted_rows = Vec::new();
        let mut visit_range = |start: &[u8], end: &[u8], limit: usize| -> Result<usize, RawError> {
            let initial_count = unlisted_rows.len();
            let mut rowids = select_rowids.query([start, end])?;
            while unlisted_rows.len() - initial_count < limit
                && let Some(rowid) = rowids.next()?.map(|row| row.get::<_, i64>(0)).transpose()?
            {
                if visited_rowids.insert(rowid) {
                    unlisted_rows.push(select_row.query_row([rowid], decode_unlisted_row)?);
                }
            }
            Ok(unlisted_rows.len() - initial_count)
        };

        if unlisted_count > limit {
            for root in roots.iter().map(|root| root.as_os_str().as_bytes()) {
                // `0` is the byte after `/`.
                visit_range(&[root, b"/"].concat(), &[root, b"0"].concat(), usize::MAX)?;
            }
        }
        let start = self.select_random_key()?;
        let visited_count = visit_range(&start, MAX_KEY, limit)?;
        visit_range(b"", &start, limit - visited_count)?;
        Ok(unlisted_rows)
    }

    pub fn load_memo(&self, name: &str) -> Result<Option<Vec<u8>>, RawError> {
        memo::select_memo(self.connection, name)
    }

    pub fn list_empty_sessions(&self) -> Result<Vec<EmptySession>, RawError> {
        output::select_empty_sessions(self.connection)
    }

    pub fn get_output_digest(&self, source: &str) -> Result<OutputDigest, RawError> {
        output::select_digest(self.connection, source)
    }

    /// Returns the revision of each transcript of `source` that has output rows, by its id.
    pub fn load_output_revisions(&self, source: &str) -> Result<HashMap<i64, i64>, RawError> {
        output::select_revisions(self.connection, source)
    }

    fn select_random_key(&self) -> Result<Vec<u8>, RawError> {
        let rowid = fastrand::i64(0..self.get_max_rowid()?.max(1));
        let key = self.connection.query_row("SELECT path FROM checkpoints WHERE rowid > ?", [rowid], |row| {
            Ok(row.get_ref(0)?.as_bytes().unwrap_or_default().to_vec())
        });
        Ok(key.optional()?.unwrap_or_default())
    }

    fn get_max_rowid(&self) -> Result<i64, RawError> {
        self.query_integer("SELECT coalesce(max(rowid), 0) FROM checkpoints")
    }

    fn query_integer(&self, sql: &str) -> Result<i64, RawError> {
        Ok(self.connection.query_row(sql, [], |row| row.get(0))?)
    }
}

fn decode_primary_key(row: &rusqlite::Row<'_>) -> rusqlite::Result<(String, SharedPath)> {
    let key = OsStr::from_bytes(row.get_ref(0)?.as_bytes().unwrap_or_default());
    Ok((row.get(1)?, key.into()))
}

fn decode_unlisted_row(row: &rusqlite::Row<'_>) -> rusqlite::Result<UnlistedRow> {
    let (kind, key) = decode_primary_key(row)?;
    let stored_checksum = row.get_ref(2)?.as_i64().unwrap_or_default();
    Ok(UnlistedRow { kind, key, stored_checksum, verification: decode_verification(row.get_ref(3)?) })
}
