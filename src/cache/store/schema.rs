//! Recognizes a checkpoint database, and creates one.

use rusqlite::Connection;

use super::error::{RawError, StoreErrorKind};

/// Raise this with any change to `schema.sql` or to the encoding of a column. Another version is rebuilt.
const SCHEMA_VERSION: i32 = 3;
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"CnCa");
/// The tables that every version of the schema has.
const PERMANENT_TABLES: [&str; 2] = ["checkpoint_epoch", "checkpoints"];

/// Identifies the period from one creation, clear or repair of the database to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Epoch(i64);

/// The one row of `checkpoint_epoch`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StoreState {
    pub epoch: Epoch,
    pub commit_count: i64,
    pub needs_vacuum: bool,
}

/// The content of a database that is not another program's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SchemaState {
    Empty,
    OtherVersion,
    Current(StoreState),
}

pub(super) fn identify_schema(connection: &Connection) -> Result<SchemaState, RawError> {
    let query_pragma = |name| connection.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
    let application_id = query_pragma("application_id")?;
    if application_id == APPLICATION_ID && query_pragma("user_version")? == SCHEMA_VERSION {
        return read_state(connection).map(SchemaState::Current);
    }
    // A restored `.dump` has our tables and no id. A flipped bit leaves our tables and an id that differs in one bit.
    if application_id != 0 && (application_id ^ APPLICATION_ID).count_ones() > 1 {
        return Err(StoreErrorKind::Foreign.into());
    }
    let mut statement = connection.prepare("SELECT tbl_name FROM sqlite_schema WHERE tbl_name NOT GLOB 'sqlite_*'")?;
    let tables: Vec<String> = statement.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
    let has_our_tables = PERMANENT_TABLES.iter().all(|name| tables.iter().any(|table| table == name));
    if application_id == APPLICATION_ID || has_our_tables {
        Ok(SchemaState::OtherVersion)
    } else if application_id == 0 && tables.is_empty() {
        Ok(SchemaState::Empty)
    } else {
        Err(StoreErrorKind::Foreign.into())
    }
}

/// Creates the schema in an empty database, inside the caller's transaction.
pub(super) fn create_schema(connection: &Connection) -> Result<StoreState, RawError> {
    connection.execute_batch(include_str!("schema.sql"))?;
    connection.pragma_update(None, "application_id", APPLICATION_ID)?;
    connection.pragma_update(None, "user_version", SCHEMA_VERSION)?;
    // A clear restarts this counter, so an open connection could reuse its stale cached schema.
    connection.pragma_update(None, "schema_version", fastrand::i32(1..1 << 30))?;
    connection.execute_batch("INSERT INTO checkpoint_epoch (epoch) VALUES (random())")?;
    read_state(connection)
}

/// Counts a commit, and returns the new state.
pub(super) fn record_commit(
    connection: &Connection,
    renews_epoch: bool,
    has_deleted_text: bool,
) -> Result<StoreState, RawError> {
    connection.execute(
        "UPDATE checkpoint_epoch \
         SET epoch = iif(?1, random(), epoch), commit_count = commit_count + 1, needs_vacuum = needs_vacuum OR ?2",
        [renews_epoch, has_deleted_text],
    )?;
    read_state(connection)
}

/// Checks the structure of the whole file. Reads and writes alone can succeed in a damaged B-tree and still lose rows.
pub(super) fn check_integrity(connection: &Connection) -> Result<(), RawError> {
    match connection.query_row("PRAGMA integrity_check(1)", [], |row| row.get::<_, String>(0))?.as_str() {
        "ok" => Ok(()),
        _ => Err(StoreErrorKind::Damaged("it fails SQLite's integrity check".into()).into()),
    }
}

fn read_state(connection: &Connection) -> Result<StoreState, RawError> {
    Ok(connection.query_row("SELECT epoch, commit_count, needs_vacuum FROM checkpoint_epoch", [], |row| {
        Ok(StoreState { epoch: Epoch(row.get(0)?), commit_count: row.get(1)?, needs_vacuum: row.get(2)? })
    })?)
}
