//! The table `memos`: values that a higher layer computed, and validates itself. The last writer wins.

use rusqlite::{Connection, OptionalExtension};

use super::error::RawError;
use crate::cache::hash::hash_bytes;

/// A value to store. It must hold no text of a conversation, since no deletion reaches it.
#[derive(Debug)]
pub struct Memo {
    pub name: &'static str,
    pub value: Vec<u8>,
}

/// Returns the value stored under `name`, unless it is missing or fails its checksum.
pub(super) fn select_memo(connection: &Connection, name: &str) -> Result<Option<Vec<u8>>, RawError> {
    let decode_value = |row: &rusqlite::Row<'_>| {
        let value = row.get_ref(1)?.as_blob().unwrap_or_default();
        Ok((row.get_ref(0)?.as_i64() == Ok(compute_hash(value))).then(|| value.to_vec()))
    };
    let sql = "SELECT checksum, value FROM memos WHERE name_hash = ?";
    Ok(connection.query_row(sql, [compute_hash(name.as_bytes())], decode_value).optional()?.flatten())
}

pub(super) fn write_memo(connection: &Connection, Memo { name, value }: &Memo) -> Result<(), RawError> {
    connection
        .execute("REPLACE INTO memos VALUES (?, ?, ?)", (compute_hash(name.as_bytes()), compute_hash(value), value))?;
    Ok(())
}

fn compute_hash(bytes: &[u8]) -> i64 {
    hash_bytes(bytes).cast_signed()
}
