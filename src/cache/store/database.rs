//! Connections and transactions.

use std::ffi::{OsStr, OsString};
use std::fs::{self, DirBuilder, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, TransactionBehavior};
use rustix::fs::{Access, access, statvfs};

use super::changes::{self, ChangeSet};
use super::error::{RawError, StoreError, StoreErrorKind};
use super::lock::{LockMode, acquire_lock, is_lock_held};
use super::schema::{self, SchemaState, StoreState};
use super::snapshot::Snapshot;

/// How long to wait for another program's lock.
const BUSY_TIMEOUT: Duration = Duration::from_millis(750);

/// A load makes one system call for each page, and an append writes about ten pages. It applies to an empty database.
const PAGE_SIZE_PRAGMA: &str = "PRAGMA page_size = 8192";

#[derive(Debug)]
pub struct Store {
    path: PathBuf,
    /// Unset while another program's lock is known to be held, so that a daemon waits once and not on every request.
    pub waits_for_locks: bool,
    /// Shared by the reads of one scan. It is not kept longer, since it would not notice that the file was deleted.
    read_connection: Mutex<Option<Connection>>,
}

impl Store {
    pub fn new(path: PathBuf) -> Self {
        // SQLite would take a relative path that starts with `file:` for a URI.
        let path = std::path::absolute(&path).unwrap_or(path);
        Self { path, waits_for_locks: true, read_connection: Mutex::new(None) }
    }

    pub fn get_path(&self) -> &Path {
        &self.path
    }

    /// Whether it is certain that the file does not exist.
    pub fn is_missing(&self) -> bool {
        matches!(self.path.try_exists(), Ok(false))
    }

    /// Runs `query` in a read transaction. Returns `None` if there is no database with the current schema.
    pub fn run_read_transaction<T>(
        &self,
        query: impl FnOnce(&Snapshot<'_>) -> Result<T, RawError>,
    ) -> Result<Option<T>, StoreError> {
        self.run_locked(LockMode::Shared, || {
            let mut slot = self.read_connection.lock().unwrap_or_else(PoisonError::into_inner);
            let mut connection = match slot.take() {
                Some(connection) => connection,
                None if !self.path.try_exists()? => return Ok(None),
                None => self.open_connection()?,
            };
            let transaction = connection.transaction()?;
            let SchemaState::Current(state) = schema::identify_schema(&transaction)? else {
                return Ok(None);
            };
            // Most pages are read once, so a few buffers that are reused beat many that each cost a page fault.
            transaction.pragma_update(None, "cache_size", 16)?;
            let result = query(&Snapshot { connection: &transaction, state })?;
            drop(transaction);
            // A clear restarts the file's change counter, so SQLite could reuse stale cached pages.
            connection.execute_batch("PRAGMA shrink_memory")?;
            *slot = Some(connection);
            Ok(Some(result))
        })
    }

    /// Closes the connection that [`Self::run_read_transaction`] keeps.
    pub fn close_read_connection(&self) {
        self.read_connection.lock().unwrap_or_else(PoisonError::into_inner).take();
    }

    /// Makes the file a database with the current schema, unless another process just has.
    pub fn create_database(&self) -> Result<StoreState, StoreError> {
        let create_file = || -> Result<(), RawError> {
            if !self.path.try_exists()? {
                // Checkpoints hold snippets of private conversations.
                if let Some(directory) = self.path.parent() {
                    DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
                }
                OpenOptions::new().append(true).create(true).mode(0o600).open(&self.path)?;
            }
            Ok(())
        };
        create_file().map_err(|error| error.into_store_error(&self.path))?;
        self.run_locked(LockMode::Exclusive, || {
            self.create_schema_if_empty()?.map_or_else(|| self.recreate_schema(), Ok)
        })
    }

    /// Replaces the content, however damaged, with an empty schema.
    pub fn rebuild_database(&self) -> Result<StoreState, StoreError> {
        self.run_locked(LockMode::Exclusive, || self.recreate_schema())
    }

    /// Like [`rebuild_database`](Self::rebuild_database), but succeeds once the content is deleted.
    pub fn clear_database(&self) -> Result<(), StoreError> {
        self.run_locked(LockMode::Exclusive, || {
            match self.reset_file().map_err(|error| error.into_store_error(&self.path).kind) {
                // On a full copy-on-write file system, not even the first page can be overwritten.
                Err(StoreErrorKind::Unavailable(_)) => self.truncate_files()?,
                result => result?,
            }
            // On a full disk there may be no space for the schema. The next scan creates it.
            let _ = self.create_schema_if_empty();
            Ok(())
        })
    }

    /// Writes all of `changes` or none. Returns the number of checkpoints and the new state, unless the epoch is over.
    pub fn commit_changes(&self, changes: &ChangeSet<'_>) -> Result<Option<(usize, StoreState)>, StoreError> {
        self.run_write_transaction(|connection, state| {
            let is_same_epoch = state.epoch == changes.loaded_state.epoch;
            is_same_epoch.then(|| changes::apply_changes(connection, state, changes)).transpose()
        })
    }

    /// Deletes the rows of the file `key`. Returns how many checkpoints it had, or `None` with no current schema.
    pub fn remove_file(&self, key: &OsStr) -> Result<Option<usize>, StoreError> {
        let result =
            self.run_write_transaction(|connection, _| changes::remove_file_rows(connection, key).map(Some))?;
        Ok(result.map(|(row_count, _)| row_count))
    }

    /// Whether a commit would have to wait for another scan.
    pub fn is_lock_held(&self) -> bool {
        is_lock_held(&self.path)
    }

    /// Whether a commit would probably succeed now.
    pub fn is_writable(&self) -> bool {
        let try_lock = || -> Result<(), RawError> {
            let connection = self.open_connection()?;
            connection.busy_timeout(Duration::ZERO)?;
            Ok(connection.execute_batch("BEGIN EXCLUSIVE; ROLLBACK")?)
        };
        self.path.ancestors().take(2).all(|path| access(path, Access::WRITE_OK).is_ok())
            && statvfs(&self.path).is_ok_and(|file_system| file_system.f_bavail > 0)
            && self.run_locked(LockMode::Exclusive, try_lock).is_ok()
    }

    /// Runs `update` in a write transaction, which is rolled back if it returns `None`. Then vacuums if that is due.
    fn run_write_transaction(
        &self,
        update: impl FnOnce(&Connection, StoreState) -> Result<Option<(usize, StoreState)>, RawError>,
    ) -> Result<Option<(usize, StoreState)>, StoreError> {
        self.close_read_connection();
        self.run_locked(LockMode::Exclusive, || {
            if !self.path.try_exists()? {
                return Ok(None);
            }
            let mut connection = self.open_write_connection()?;
            let transaction = connection.transaction()?;
            let SchemaState::Current(state) = schema::identify_schema(&transaction)? else {
                return Ok(None);
            };
            let Some((row_count, state)) = update(&transaction, state)? else {
                return Ok(None);
            };
            transaction.commit()?;
            // `secure_delete` zeroes a row, but not the copies that it left when it moved between pages.
            // The commit stands if the vacuum fails for lack of space or of a lock, and the next one tries again.
            if state.needs_vacuum
                && let Err(error) = vacuum_database(&connection)
                && let kind @ StoreErrorKind::Damaged(_) = error.into_store_error(&self.path).kind
            {
                return Err(kind.into());
            }
            Ok(Some((row_count, state)))
        })
    }

    fn recreate_schema(&self) -> Result<StoreState, RawError> {
        self.reset_file()?;
        Ok(self.create_schema_if_empty()?.ok_or(StoreErrorKind::Busy)?)
    }

    /// Empties the file in place. Unlinking it would ignore the locks of those who have it open.
    fn reset_file(&self) -> Result<(), RawError> {
        self.close_read_connection();
        let connection = self.open_connection()?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_RESET_DATABASE, true)?;
        // With no journal it needs no free space. The mode cannot change while another program has the file in WAL mode.
        let _ = connection.execute_batch("PRAGMA journal_mode = OFF");
        connection.execute_batch(&format!("PRAGMA temp_store = MEMORY; {PAGE_SIZE_PRAGMA}; VACUUM"))?;
        drop(connection);
        truncate_wal(&self.open_connection()?)
    }

    /// Truncates the database and its logs to no bytes, which SQLite reads as an empty database.
    fn truncate_files(&self) -> io::Result<()> {
        for suffix in ["", "-wal", "-journal"] {
            let path = OsString::from_iter([self.path.as_os_str(), suffix.as_ref()]);
            match OpenOptions::new().write(true).truncate(true).open(path) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    /// Returns `None` if the database has another version of the schema.
    fn create_schema_if_empty(&self) -> Result<Option<StoreState>, RawError> {
        let mut connection = self.open_write_connection()?;
        let transaction = connection.transaction()?;
        let state = match schema::identify_schema(&transaction)? {
            SchemaState::OtherVersion => return Ok(None),
            SchemaState::Current(state) => state,
            SchemaState::Empty => {
                // This fails only if another user created the file, and then the mode is that user's choice.
                let _ = fs::set_permissions(&self.path, Permissions::from_mode(0o600));
                schema::create_schema(&transaction)?
            }
        };
        transaction.commit()?;
        Ok(Some(state))
    }

    fn open_connection(&self) -> Result<Connection, RawError> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(&self.path, flags)?;
        connection.busy_timeout(if self.waits_for_locks { BUSY_TIMEOUT } else { Duration::ZERO })?;
        Ok(connection)
    }

    fn open_write_connection(&self) -> Result<Connection, RawError> {
        let mut connection = self.open_connection()?;
        // With `Immediate`, every spill of the page cache would wait `BUSY_TIMEOUT` for a reader, and then continue.
        connection.set_transaction_behavior(TransactionBehavior::Exclusive);
        connection
            .execute_batch(&format!("{PAGE_SIZE_PRAGMA}; PRAGMA synchronous = OFF; PRAGMA secure_delete = ON"))?;
        Ok(connection)
    }

    fn run_locked<T>(&self, mode: LockMode, operation: impl FnOnce() -> Result<T, RawError>) -> Result<T, StoreError> {
        let _guard = acquire_lock(&self.path, mode);
        operation().map_err(|error| error.into_store_error(&self.path))
    }
}

fn vacuum_database(connection: &Connection) -> Result<(), RawError> {
    connection.execute_batch("VACUUM")?;
    truncate_wal(connection)?;
    Ok(connection.execute_batch("UPDATE checkpoint_epoch SET needs_vacuum = 0")?)
}

/// If another program has switched the database to WAL mode, old pages stay in the log until it is truncated.
fn truncate_wal(connection: &Connection) -> Result<(), RawError> {
    let is_blocked: bool = connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
    if is_blocked { Err(StoreErrorKind::Busy.into()) } else { Ok(()) }
}
