//! An inverted index from relation keys to the transcripts that have them.

use std::collections::hash_map::Entry;

use foldhash::HashMap;

/// A transcript's position in its source's table. It is reused after the transcript is removed.
pub type FileId = u32;

/// Nearly every key belongs to one transcript, so those that are shared are kept apart, in a small map.
#[derive(Debug, Default)]
pub struct RelationIndex {
    unique_keys: HashMap<u64, FileId>,
    shared_keys: HashMap<u64, Vec<FileId>>,
}

impl RelationIndex {
    pub fn reserve_keys(&mut self, key_count: usize) {
        self.unique_keys.reserve(key_count);
    }

    /// `keys` must be distinct, and not yet added for `file_id`.
    pub fn add_keys(&mut self, file_id: FileId, keys: &[u64]) {
        for &key in keys {
            if let Some(file_ids) = self.shared_keys.get_mut(&key) {
                file_ids.push(file_id);
                continue;
            }
            match self.unique_keys.entry(key) {
                Entry::Vacant(entry) => drop(entry.insert(file_id)),
                Entry::Occupied(entry) => drop(self.shared_keys.insert(key, vec![entry.remove(), file_id])),
            }
        }
    }

    pub fn remove_keys(&mut self, file_id: FileId, keys: &[u64]) {
        for key in keys {
            let Some(file_ids) = self.shared_keys.get_mut(key) else {
                self.unique_keys.remove(key);
                continue;
            };
            file_ids.retain(|other| *other != file_id);
            if let [last_file_id] = file_ids[..] {
                self.shared_keys.remove(key);
                self.unique_keys.insert(*key, last_file_id);
            }
        }
    }

    /// Returns the transcripts that have `key`, or none unless there are several.
    pub fn get_sharing_files(&self, key: u64) -> &[FileId] {
        self.shared_keys.get(&key).map_or(&[], Vec::as_slice)
    }
}
