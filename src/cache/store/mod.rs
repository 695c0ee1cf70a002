//! The SQLite file. All SQL is in this module; `specs/0003-the-store.md` has the reasons for its settings.

mod changes;
mod database;
mod error;
mod lock;
mod memo;
mod output;
mod row_codec;
mod schema;
mod snapshot;
mod values;

pub(super) use self::changes::{ChangeSet, Purge, StagedRow, StagedRows};
pub(super) use self::database::Store;
pub(super) use self::error::RawError;
pub use self::error::{StoreError, StoreErrorKind};
pub(crate) use self::memo::Memo;
pub(super) use self::output::EmptySession;
pub(crate) use self::output::{OutputDigest, OutputSession, OutputTranscript, OutputUpdate};
pub(super) use self::row_codec::RowDetail;
pub(super) use self::schema::StoreState;
pub(super) use self::snapshot::{LoadedRows, Snapshot};
