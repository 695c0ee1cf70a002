//! Pending changes and errors of one scan, applied by `commit`. A failure of the store gets its response here.

use std::ffi::OsStr;

use crate::cache::checkpoint::Row;
use crate::cache::store::{
    ChangeSet, LoadedRows, Memo, OutputUpdate, RawError, RowDetail, Snapshot, Store, StoreError, StoreErrorKind,
};
use crate::cache::write_back::WriteBackCache;

/// What a read may do to a store that it cannot use as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Access {
    /// Nothing.
    ReadOnly,
    /// Rebuild it if it is damaged or has another schema.
    Repair,
    /// Also create it if it is missing.
    Create,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum StoreStatus {
    /// It has not been read, or has no current schema.
    Unread,
    Readable,
    /// It is not tried again in this scan, so that a lock is waited for once.
    Failed,
}

#[derive(Debug)]
pub(super) struct ScanTransaction<'a> {
    pub cache: &'a mut WriteBackCache,
    status: StoreStatus,
    /// The last failure, which becomes the scan's one warning about the store.
    error: Option<StoreError>,
    has_damaged_row: bool,
    /// The stored rows that the scan has loaded.
    pub listed_rowids: Vec<i64>,
    pub outputs: Vec<OutputUpdate>,
    pub memos: Vec<Memo>,
    /// Set when a wrong checkpoint was found, so that other processes discard what they derived from it.
    pub renews_epoch: bool,
}

impl<'a> ScanTransaction<'a> {
    pub fn new(cache: &'a mut WriteBackCache) -> Self {
        Self {
            cache,
            status: StoreStatus::Unread,
            error: None,
            has_damaged_row: false,
            listed_rowids: Vec::new(),
            outputs: Vec::new(),
            memos: Vec::new(),
            renews_epoch: false,
        }
    }

    /// Runs `query` on the store. Returns `None` if there is none, or if it cannot be read.
    pub fn read_store<T>(&mut self, access: Access, query: impl Fn(&Snapshot<'_>) -> Result<T, RawError>) -> Option<T> {
        // The second attempt follows a creation or a repair.
        for access in [access, Access::ReadOnly] {
            let store = self.cache.store.as_ref().filter(|_| self.status != StoreStatus::Failed)?;
            let recovery = match store.run_read_transaction(|snapshot| Ok((snapshot.state, query(snapshot)?))) {
                Ok(Some((state, value))) => {
                    if self.cache.set_store_state(state) {
                        self.outputs.clear();
                    }
                    self.status = StoreStatus::Readable;
                    return Some(value);
                }
                Ok(None) if access == Access::ReadOnly || (access == Access::Repair && store.is_missing()) => break,
                Ok(None) => store.create_database().map(drop),
                Err(error) => Err(error),
            };
            if let Err(error) = recovery {
                self.handle_error(error, access);
            }
        }
        None
    }

    /// Returns the row of the fold `kind` for each of `keys`: the staged one if there is one, and else the stored one.
    pub fn load_rows(&mut self, kind: &str, keys: &[&OsStr], detail: RowDetail, access: Access) -> Vec<Option<Row>> {
        if keys.is_empty() {
            return Vec::new();
        }
        let loaded = self.read_store(access, |snapshot| snapshot.load_rows(kind, keys, detail));
        let rows_are_stored = loaded.is_some();
        let LoadedRows { mut rows, rowids } =
            loaded.unwrap_or_else(|| LoadedRows { rows: vec![None; keys.len()], rowids: Vec::new() });
        self.listed_rowids.extend(rowids);
        self.has_damaged_row |= rows.iter().flatten().any(|row| !row.is_intact);
        self.cache.overlay_rows(kind, keys, &mut rows, rows_are_stored);
        rows
    }

    /// Whether the changes that this scan stages will probably reach a later scan.
    pub fn can_save(&self) -> bool {
        self.status != StoreStatus::Failed && self.cache.store.as_ref().is_none_or(Store::is_writable)
    }

    /// Writes the staged changes in one transaction, and returns how many checkpoints that wrote or deleted.
    pub fn commit_changes(&mut self) -> usize {
        let has_changes = self.cache.count_staged_rows() > 0
            || !self.outputs.is_empty()
            || !self.memos.is_empty()
            || self.renews_epoch;
        if has_changes && self.status == StoreStatus::Unread {
            self.read_store(Access::Create, |_| Ok(()));
        }
        for access in [Access::Repair, Access::ReadOnly] {
            let (Some(store), Some(loaded_state), StoreStatus::Readable) =
                (&self.cache.store, self.cache.store_state, self.status)
            else {
                break;
            };
            if !has_changes && !loaded_state.needs_vacuum && self.cache.count_staged_rows() == 0 {
                break;
            }
            let changes = ChangeSet {
                loaded_state,
                rows: &self.cache.staged_rows,
                outputs: &self.outputs,
                memos: &self.memos,
                renews_epoch: self.renews_epoch,
                has_damaged_row: self.has_damaged_row,
            };
            match store.commit_changes(&changes) {
                Ok(result) => {
                    let (row_count, state) = result.unzip();
                    self.cache.staged_rows.clear();
                    self.cache.store_state = state;
                    return row_count.unwrap_or(0);
                }
                Err(error) => self.handle_error(error, access),
            }
        }
        0
    }

    /// Ends the scan, and returns its last failure. Only a scan that `has_committed` can tell that no lock is held.
    pub fn finish_transaction(self, has_committed: bool) -> Option<StoreError> {
        let was_locked = self.error.as_ref().is_some_and(|error| error.kind == StoreErrorKind::Busy);
        if let Some(store) = &mut self.cache.store {
            store.close_read_connection();
            if was_locked || has_committed {
                store.waits_for_locks = !was_locked;
            }
        }
        self.error
    }

    fn handle_error(&mut self, error: StoreError, access: Access) {
        let is_repairable = matches!(error.kind, StoreErrorKind::Damaged(_)) && access != Access::ReadOnly;
        self.error = Some(error);
        if !is_repairable {
            self.status = StoreStatus::Failed;
        } else if let Err(error) = self.cache.repair_store() {
            self.handle_error(error, Access::ReadOnly);
        } else {
            self.has_damaged_row = false;
            self.listed_rowids.clear();
        }
    }
}
