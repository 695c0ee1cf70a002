//! Converts between a checkpoint and its rows in `checkpoints` and `call_chunks`.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use rusqlite::Connection;
use rusqlite::types::ValueRef;
use serde::{Deserialize, Serialize};

use super::error::{RawError, StoreErrorKind};
use super::values::{TEXT_PARAMETER, execute_with_values, to_text_value};
use crate::cache::calls::CallChunks;
use crate::cache::checkpoint::{Checkpoint, CheckpointBody, Row, VerificationState, compute_transcript_id};
use crate::cache::file::FileStat;
use crate::cache::fold::Outline;
use crate::cache::hash::hash_bytes;

/// The checksummed columns, and then the checksum.
pub(super) const COLUMNS: &str = "path, kind, offset, version, model, pruned, size, mtime_ns, ctime_ns, inode, \
    btime_ns, full_scan_reason, full_scan_at, revision, header, blocks, last_chunk, fold, checksum";
pub(super) const CHECKSUM_INDEX: usize = 18;

type ColumnValues<'a> = [ValueRef<'a>; CHECKSUM_INDEX];

/// How much of a row to keep in memory. All of it is read and checked either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowDetail {
    /// Everything but the body, for which allocating costs more than reading.
    Outline,
    Body,
}

/// The content of the `header` column.
#[derive(Default, Serialize, Deserialize)]
struct Header<'a> {
    /// It comes first, so that it can be decoded alone.
    verification: VerificationState,
    outline: Cow<'a, Outline>,
    last_line_checksum: Option<u64>,
    decompression_error: Option<Cow<'a, str>>,
    sealed_checksum: Option<u64>,
}

pub(super) fn decode_verification(header: ValueRef<'_>) -> VerificationState {
    postcard::from_bytes(header.as_blob().unwrap_or_default()).unwrap_or_default()
}

/// Decodes a result `row` that starts with [`COLUMNS`]. A value of the wrong type reads as empty, and fails the checksum.
pub(super) fn decode_row(connection: &Connection, row: &rusqlite::Row<'_>, detail: RowDetail) -> Result<Row, RawError> {
    let mut values = [ValueRef::Null; CHECKSUM_INDEX];
    for (index, value) in values.iter_mut().enumerate() {
        *value = row.get_ref(index)?;
    }
    #[rustfmt::skip]
    let [
        path, kind, offset, version, model, pruned, size, mtime_ns, ctime_ns, inode, btime_ns,
        full_scan_reason, full_scan_at, revision, header, blocks, last_chunk, fold,
    ] = values;
    let to_signed = |value: ValueRef<'_>| value.as_i64().unwrap_or_default();
    let to_unsigned = |value| to_signed(value).cast_unsigned();
    let to_bytes = |value: ValueRef<'_>| value.as_bytes().unwrap_or_default().to_vec();
    let to_string = |value: ValueRef<'_>| value.as_str().ok().map(str::to_owned);

    let stored_checksum = to_signed(row.get_ref(CHECKSUM_INDEX)?);
    let has_valid_checksum = stored_checksum == compute_checksum(&values);
    let header =
        header.as_blob().ok().filter(|_| has_valid_checksum).and_then(|bytes| postcard::from_bytes(bytes).ok());
    let mut is_intact = header.is_some();
    let header: Header<'_> = header.unwrap_or_default();

    let mut calls = CallChunks { sealed: Vec::new(), last: to_bytes(last_chunk) };
    if let Some(sealed_checksum) = header.sealed_checksum {
        let key = OsStr::from_bytes(path.as_bytes().unwrap_or_default());
        calls.sealed = select_chunks(connection, compute_transcript_id(kind.as_str().unwrap_or_default(), key))?;
        is_intact &= calls.compute_sealed_checksum() == sealed_checksum;
    }
    let (call_keys, body) = match detail {
        RowDetail::Outline => (calls.list_global_keys(), None),
        RowDetail::Body => {
            let body = CheckpointBody {
                model: to_string(model),
                fold: to_bytes(fold),
                blocks: to_bytes(blocks),
                calls,
                full_scan_reason: to_string(full_scan_reason).unwrap_or_default(),
                full_scan_at: to_string(full_scan_at).unwrap_or_default(),
            };
            (Vec::new(), Some(Arc::new(body)))
        }
    };
    let checkpoint = Checkpoint {
        offset: to_unsigned(offset),
        version: to_signed(version),
        pruned: pruned.as_i64().ok(),
        stat: FileStat {
            size: to_unsigned(size),
            mtime_ns: to_signed(mtime_ns),
            ctime_ns: to_signed(ctime_ns),
            inode: to_unsigned(inode),
            btime_ns: to_signed(btime_ns),
        },
        revision: to_unsigned(revision),
        verification: header.verification,
        outline: header.outline.into_owned(),
        last_line_checksum: header.last_line_checksum,
        decompression_error: header.decompression_error.map(Cow::into_owned),
        body,
    };
    Ok(Row { checkpoint, is_intact, stored_checksum: Some(stored_checksum), call_keys })
}

fn select_chunks(connection: &Connection, transcript_id: i64) -> rusqlite::Result<Vec<Arc<[u8]>>> {
    connection
        .prepare_cached("SELECT reports FROM call_chunks WHERE transcript_id = ? ORDER BY position")?
        .query_map([transcript_id], |row| Ok(row.get_ref(0)?.as_blob().unwrap_or_default().into()))?
        .collect()
}

/// Writes checkpoints, with statements that are prepared once.
pub(super) struct RowWriter<'a> {
    /// Unlike `replace_row`, it needs no statement journal, which would copy each page that it changes.
    insert_row: rusqlite::Statement<'a>,
    replace_row: rusqlite::Statement<'a>,
    delete_chunks: rusqlite::Statement<'a>,
    insert_chunk: rusqlite::Statement<'a>,
}

impl<'a> RowWriter<'a> {
    pub fn new(connection: &'a Connection) -> rusqlite::Result<Self> {
        let other_parameters = ", ?".repeat(CHECKSUM_INDEX);
        let target = format!("checkpoints (rowid, {COLUMNS}) VALUES (?, {TEXT_PARAMETER}{other_parameters})");
        Ok(Self {
            insert_row: connection.prepare(&format!("INSERT OR FAIL INTO {target}"))?,
            replace_row: connection.prepare(&format!("REPLACE INTO {target}"))?,
            delete_chunks: connection.prepare("DELETE FROM call_chunks WHERE transcript_id = ? AND position >= ?")?,
            insert_chunk: connection.prepare("INSERT INTO call_chunks VALUES (?, ?, ?)")?,
        })
    }

    /// Writes `checkpoint` and its sealed chunks from `first_chunk` on. Reusing `rowid` keeps rows in path order.
    pub fn write_checkpoint(
        &mut self,
        (kind, key): (&str, &OsStr),
        rowid: Option<i64>,
        checkpoint: &Checkpoint,
        first_chunk: usize,
    ) -> Result<(), RawError> {
        let Checkpoint { offset, version, pruned, stat, revision, .. } = checkpoint;
        let body = checkpoint.body.as_deref().expect("a checkpoint is staged with its body");
        let header = postcard::to_vec(&Header {
            verification: checkpoint.verification,
            outline: Cow::Borrowed(&checkpoint.outline),
            last_line_checksum: checkpoint.last_line_checksum,
            decompression_error: checkpoint.decompression_error.as_deref().map(Cow::Borrowed),
            sealed_checksum: (!body.calls.sealed.is_empty()).then(|| body.calls.compute_sealed_checksum()),
        });
        let header = header.map_err(|error| StoreErrorKind::Unavailable(error.to_string()))?;
        let from_unsigned = |number: u64| ValueRef::Integer(number.cast_signed());
        let values: ColumnValues<'_> = [
            ValueRef::Text(key.as_bytes()),
            ValueRef::Text(kind.as_bytes()),
            from_unsigned(*offset),
            ValueRef::Integer(*version),
            to_text_value(body.model.as_deref()),
            pruned.map_or(ValueRef::Null, ValueRef::Integer),
            from_unsigned(stat.size),
            ValueRef::Integer(stat.mtime_ns),
            ValueRef::Integer(stat.ctime_ns),
            from_unsigned(stat.inode),
            ValueRef::Integer(stat.btime_ns),
            ValueRef::Text(body.full_scan_reason.as_bytes()),
            ValueRef::Text(body.full_scan_at.as_bytes()),
            from_unsigned(*revision),
            ValueRef::Blob(&header),
            ValueRef::Blob(&body.blocks),
            ValueRef::Blob(&body.calls.last),
            ValueRef::Text(&body.fold),
        ];
        let statement = if rowid.is_some() { &mut self.replace_row } else { &mut self.insert_row };
        let rowid = rowid.map_or(ValueRef::Null, ValueRef::Integer);
        let checksum = ValueRef::Integer(compute_checksum(&values));
        execute_with_values(statement, [rowid].into_iter().chain(values).chain([checksum]))?;

        let transcript_id = compute_transcript_id(kind, key);
        self.delete_chunks(transcript_id, first_chunk)?;
        for (position, chunk) in (0_i64..).zip(&body.calls.sealed).skip(first_chunk) {
            self.insert_chunk.execute((transcript_id, position, &**chunk))?;
        }
        Ok(())
    }

    pub fn delete_chunks(&mut self, transcript_id: i64, first_chunk: usize) -> rusqlite::Result<usize> {
        self.delete_chunks.execute([transcript_id, first_chunk as i64])
    }
}

/// SQLite checks the structure of its pages, but not the values in them.
fn compute_checksum(values: &ColumnValues<'_>) -> i64 {
    let cells = values.map(|value| {
        let (type_tag, bits) = match value {
            ValueRef::Null => (0, 0),
            ValueRef::Integer(number) => (1, number.cast_unsigned()),
            ValueRef::Real(number) => (2, number.to_bits()),
            ValueRef::Text(bytes) => (3, hash_bytes(bytes)),
            ValueRef::Blob(bytes) => (4, hash_bytes(bytes)),
        };
        let mut cell = [type_tag; 9];
        cell[1..].copy_from_slice(&bits.to_le_bytes());
        cell
    });
    hash_bytes(cells.as_flattened()).cast_signed()
}
