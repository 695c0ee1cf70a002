//! The values by which sessions are selected before they are loaded.
//!
//! They depend on metadata. Where each session has a file of its own, reading them all costs three times as much as
//! calling `stat`, so the results are memoized under a hash of their inputs.

use std::path::Path;

use foldhash::HashMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::relations::FileId;
use super::state::SourceIndex;
use super::table::FileEntry;
use crate::cache::file::{CommonDirectory, FileStatus};
use crate::cache::{Memo, Scan, hash_id, hash_with_seed};
use crate::formats::TranscriptSummary;
use crate::parallel;

const STAT_BATCH_SIZE: usize = 64;
const PREVIEW_BATCH_SIZE: usize = 1024;
/// Reading fewer metadata files is faster than using the memo.
const MIN_MEMO_ENTRY_COUNT: usize = 64;
/// The memo is written again only once it lacks one preview in this many.
const MISS_RATIO: usize = 64;

/// What a transcript's outline and its metadata say about its session.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Preview {
    /// Unix time in nanoseconds.
    pub last_activity: Option<i128>,
    /// The hash of the parent's id, if the metadata names one.
    pub parent_hash: Option<u64>,
}

/// A hash of the inputs of a preview, as bytes: postcard would spend 10 bytes on it as an integer.
type PreviewKey = [u8; 8];

impl SourceIndex {
    /// Returns the preview of each transcript, in the order of the paths.
    pub(super) fn list_previews(&mut self, scan: &mut Scan<'_>) -> Vec<(Preview, FileId)> {
        let file_ids: Vec<_> = self.table.iter_ids().collect();
        let name = self.config.source.get_name();
        let uses_memo =
            self.config.source.get_info().description_file.is_some() && file_ids.len() >= MIN_MEMO_ENTRY_COUNT;
        let (keys, memoized_previews) = if uses_memo {
            let directory = CommonDirectory::from_paths(file_ids.iter().map(|id| &*self.table[*id].listed.file.path));
            let compute_key = |file_id: &FileId| self.compute_preview_key(&self.table[*file_id], &directory);
            parallel::map_items_during(&file_ids, STAT_BATCH_SIZE, compute_key, || load_previews(scan, name))
        } else {
            (vec![None; file_ids.len()], HashMap::default())
        };
        let find_preview = |key: &Option<PreviewKey>| memoized_previews.get(key.as_ref()?).copied();
        let mut previews = parallel::map_items(&keys, PREVIEW_BATCH_SIZE, find_preview);

        let missed_indexes: Vec<_> = (0..previews.len()).filter(|index| previews[*index].is_none()).collect();
        let missed_ids: Vec<_> = missed_indexes.iter().map(|index| file_ids[*index]).collect();
        self.metadata.attach_files(&self.config.source, &mut self.table, &missed_ids);
        let build_preview = |file_id| self.build_preview(&self.table[file_id]);
        for (index, preview) in
            missed_indexes.iter().zip(parallel::map_items(missed_ids, PREVIEW_BATCH_SIZE, build_preview))
        {
            previews[*index] = Some(preview);
        }

        // A file that causes a warning is read by every query, so that the warning is repeated.
        let get_memo_entry = |index: usize| {
            (!self.metadata.has_warnings(&self.table[file_ids[index]])).then_some((keys[index]?, previews[index]?))
        };
        let new_entry_count = missed_indexes.iter().copied().filter_map(get_memo_entry).count();
        if new_entry_count >= MIN_MEMO_ENTRY_COUNT.max(file_ids.len() / MISS_RATIO)
            && let Ok(value) = postcard::to_vec(&Vec::from_iter((0..keys.len()).filter_map(get_memo_entry)))
        {
            scan.stage_memo(Memo { name, value });
        }
        previews.into_iter().flatten().zip(file_ids).collect()
    }

    fn build_preview(&self, entry: &FileEntry) -> Preview {
        let mut summary = TranscriptSummary::default();
        summary.summary.last_activity_at = entry.last_activity_at;
        self.metadata.apply_metadata(&self.config.source, entry, &mut summary);
        Preview {
            last_activity: summary.summary.last_activity_at.map(Timestamp::as_nanosecond),
            parent_hash: summary.parent_id.as_deref().map(hash_id),
        }
    }

    /// Returns `None` if the metadata is already loaded, or if `stat` cannot identify its content.
    fn compute_preview_key(&self, entry: &FileEntry, directory: &CommonDirectory) -> Option<PreviewKey> {
        if entry.metadata_paths.is_some() {
            return None;
        }
        let times =
            [entry.last_activity_at.map_or(i128::MIN, Timestamp::as_nanosecond), entry.modified_at.as_nanosecond()];
        // Another release may derive other values from the same files.
        let id_hash = hash_with_seed(entry.session_id.as_bytes(), hash_id(env!("CARGO_PKG_VERSION")));
        let entry_hash = hash_with_seed(times.map(i128::to_le_bytes).as_flattened(), id_hash);
        let add_file = |hash: u64, path: &Path| {
            let stat_hash = match directory.observe_file(path, None) {
                FileStatus::Regular(observation) if !observation.is_racy => observation.stat.compute_hash(),
                FileStatus::Missing => 0,
                _ => return None,
            };
            Some(hash_with_seed(path.as_os_str().as_encoded_bytes(), hash ^ stat_hash))
        };
        let paths = self.config.source.0.list_metadata_paths(entry.listed.get_location());
        paths.iter().try_fold(entry_hash, |hash, path| add_file(hash, path)).map(u64::to_le_bytes)
    }
}

fn load_previews(scan: &mut Scan<'_>, name: &str) -> HashMap<PreviewKey, Preview> {
    let decode_entries = |value: Vec<u8>| postcard::from_bytes::<Vec<(PreviewKey, Preview)>>(&value).ok();
    scan.load_memo(name).and_then(decode_entries).unwrap_or_default().into_iter().collect()
}
