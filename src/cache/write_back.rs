//! Holds changes to checkpoints in memory until a commit writes them to the store.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::checkpoint::{Checkpoint, Row};
use super::file::{FileStatus, SharedPath, observe_file};
use super::store::{Purge, StagedRow, StagedRows, Store, StoreError, StoreErrorKind, StoreState};

#[derive(Debug, Default)]
pub(super) struct WriteBackCache {
    /// `None` for a cache that is only in memory.
    pub store: Option<Store>,
    /// The store's state when it was last read. `staged_rows` were derived in its epoch.
    pub store_state: Option<StoreState>,
    pub staged_rows: StagedRows,
}

impl WriteBackCache {
    pub fn new(database: PathBuf) -> Self {
        Self { store: Some(Store::new(database)), ..Self::default() }
    }

    /// Records the store's `state`. Returns whether its epoch is new, in which case the staged rows are discarded.
    pub fn set_store_state(&mut self, state: StoreState) -> bool {
        let is_new_epoch = self.store_state.replace(state).is_none_or(|previous| previous.epoch != state.epoch);
        if is_new_epoch {
            self.staged_rows.clear();
        }
        is_new_epoch
    }

    /// Stages a change, combined with any that is already staged for the same row.
    pub fn stage_row(&mut self, kind: &str, key: SharedPath, mut row: StagedRow) {
        let rows = match self.staged_rows.get_mut(kind) {
            Some(rows) => rows,
            None => self.staged_rows.entry(kind.to_owned()).or_default(),
        };
        if let Some(earlier) = rows.remove(&key) {
            row.expected_checksum = earlier.expected_checksum;
            row.stored_chunk_count = row.stored_chunk_count.min(earlier.stored_chunk_count);
            row.purge = row.purge.max(earlier.purge);
        }
        if row.checkpoint.is_some() || row.expected_checksum.is_some() {
            rows.insert(key, row);
        }
    }

    /// Replaces each of `rows` that has a staged change. `rows_are_stored` is false if the store could not be read.
    pub fn overlay_rows(&mut self, kind: &str, keys: &[&OsStr], rows: &mut [Option<Row>], rows_are_stored: bool) {
        let Some(staged_rows) = self.staged_rows.get_mut(kind).filter(|rows| !rows.is_empty()) else {
            return;
        };
        for (key, row) in keys.iter().zip(rows) {
            let Some(staged) = staged_rows.get(*key) else { continue };
            let stored_checksum = staged.expected_checksum;
            if rows_are_stored && stored_checksum != row.as_ref().and_then(|row| row.stored_checksum) {
                // Another process committed first, so this change would fail its compare-and-swap.
                staged_rows.remove(*key);
            } else {
                let to_row = |checkpoint| Row { checkpoint, is_intact: true, stored_checksum, call_keys: Vec::new() };
                *row = staged.checkpoint.clone().map(to_row);
            }
        }
    }

    /// Returns the staged checkpoints of the file `key`, of every kind.
    pub fn iter_staged_checkpoints(&self, key: &OsStr) -> impl Iterator<Item = &Checkpoint> {
        self.staged_rows.values().filter_map(move |rows| rows.get(key)?.checkpoint.as_ref())
    }

    pub fn count_staged_rows(&self) -> usize {
        self.staged_rows.values().map(|rows| rows.len()).sum()
    }

    /// Discards the checkpoints of deleted files that have no stored row, which no sweep of the store would find.
    pub fn discard_deleted_files(&mut self) {
        let is_deleted = |key: &OsStr| matches!(observe_file(Path::new(key), None), FileStatus::Missing);
        for rows in self.staged_rows.values_mut() {
            rows.retain(|key, row| row.expected_checksum.is_some() || !is_deleted(key));
        }
    }

    /// Rebuilds a damaged store. If `checkpoints` can still be read, its intact rows are staged to be written again.
    pub fn repair_store(&mut self) -> Result<(), StoreError> {
        let Some(store) = &self.store else { return Ok(()) };
        let recovered = store
            .run_read_transaction(|snapshot| Ok((snapshot.state, snapshot.load_intact_rows(None)?)))
            .ok()
            .flatten();
        let new_state = store.rebuild_database()?;
        if let Some((old_state, _)) = recovered {
            self.set_store_state(old_state);
        }
        self.store_state = Some(new_state);

        let mut staged_rows = std::mem::take(&mut self.staged_rows);
        let mut checkpoints = Vec::new();
        for (kind, key, row) in recovered.into_iter().flat_map(|(_, rows)| rows) {
            if staged_rows.get(&kind).is_none_or(|rows| !rows.contains_key(&key)) {
                checkpoints.push((kind, key, Some(row.checkpoint)));
            }
        }
        for (kind, rows) in &mut staged_rows {
            checkpoints.extend(rows.drain().map(|(key, row)| (kind.clone(), key, row.checkpoint)));
        }
        for (kind, key, checkpoint) in checkpoints {
            let row = StagedRow { checkpoint, expected_checksum: None, stored_chunk_count: 0, purge: Purge::Nothing };
            self.stage_row(&kind, key, row);
        }
        Ok(())
    }

    /// Returns how many checkpoints the store has.
    pub fn count_stored_rows(&self) -> Result<u64, StoreError> {
        let Some(store) = &self.store else { return Ok(0) };
        let row_count = store.run_read_transaction(|snapshot| snapshot.count_rows());
        store.close_read_connection();
        Ok(row_count?.unwrap_or(0))
    }

    /// Deletes every row of the file `key`, and returns how many checkpoints the store had for it.
    pub fn remove_file(&mut self, key: &OsStr) -> Result<u64, StoreError> {
        self.staged_rows.values_mut().for_each(|rows| drop(rows.remove(key)));
        let Some(store) = &self.store else { return Ok(0) };
        match store.remove_file(key) {
            Ok(Some(row_count)) => Ok(row_count as u64),
            // A file that is damaged or has another schema may hold the text too, and every scan would rebuild it.
            Ok(None) | Err(StoreError { kind: StoreErrorKind::Damaged(_), .. }) => self.clear_rows().map(|_| 0),
            Err(error) => Err(error),
        }
    }

    /// Deletes every checkpoint, and returns how many the store had.
    pub fn clear_rows(&mut self) -> Result<u64, StoreError> {
        self.staged_rows.clear();
        let Some(store) = self.store.as_ref().filter(|store| !store.is_missing()) else {
            return Ok(0);
        };
        let row_count = match self.count_stored_rows() {
            Err(StoreError { kind: StoreErrorKind::Damaged(_), .. }) => 0,
            result => result?,
        };
        store.clear_database().map(|()| row_count)
    }
}
