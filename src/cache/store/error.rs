//! Classifies database errors by the response that they need.

use std::io;
use std::path::{Path, PathBuf};

use rusqlite::ErrorCode;
use rustix::fs::{Access, access};

/// A failure of the checkpoint database. It can make a scan slow, but never wrong.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}: {kind}", path.display())]
pub struct StoreError {
    /// The database file.
    pub path: PathBuf,
    /// The kind of failure.
    pub kind: StoreErrorKind,
}

/// How a checkpoint database failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StoreErrorKind {
    /// It belongs to another program, and is never modified.
    #[error("this is another program's database, so it is not modified; move it, or keep the cache elsewhere")]
    Foreign,
    /// Another connection holds a lock on it.
    #[error("the cache is locked by another program; end that program's transaction")]
    Busy,
    /// It cannot be read or written: no permission, a full disk, an I/O error.
    #[error("the cache cannot be updated ({0}); check that it is a file, its permissions, and the free space")]
    Unavailable(String),
    /// It is corrupt, or lacks part of the schema. A scan that finds this rebuilds it.
    #[error("the cache was damaged ({0}); scanning rebuilds it")]
    Damaged(String),
}

impl StoreErrorKind {
    fn classify_error(error: rusqlite::Error, database: &Path) -> Self {
        let cause = match &error {
            // Its own message would quote the whole statement.
            rusqlite::Error::SqlInputError { msg, .. } => msg.clone(),
            other => other.to_string(),
        };
        let has_extended_code = error.sqlite_error().is_some_and(|failure| i32::from(failure.extended_code) > 0xFF);
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Self::Busy,
            // The file is writable, so a corrupt version byte in its header is the cause.
            Some(ErrorCode::ReadOnly) if !has_extended_code && access(database, Access::WRITE_OK).is_ok() => {
                Self::Damaged(cause)
            }
            Some(
                ErrorCode::ReadOnly
                | ErrorCode::PermissionDenied
                | ErrorCode::CannotOpen
                | ErrorCode::DiskFull
                | ErrorCode::SystemIoFailure
                | ErrorCode::FileLockingProtocolFailed
                | ErrorCode::OutOfMemory
                | ErrorCode::TooBig,
            ) => Self::Unavailable(cause),
            _ => Self::Damaged(cause),
        }
    }
}

/// An error inside the store, before it is classified and given the database's path.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub enum RawError {
    Sql(#[from] rusqlite::Error),
    Io(#[from] io::Error),
    Classified(#[from] StoreErrorKind),
}

impl RawError {
    pub(super) fn into_store_error(self, database: &Path) -> StoreError {
        let kind = match self {
            Self::Sql(error) => StoreErrorKind::classify_error(error, database),
            Self::Io(error) => StoreErrorKind::Unavailable(error.to_string()),
            Self::Classified(kind) => kind,
        };
        StoreError { path: database.to_owned(), kind }
    }
}
