//! One source's transcripts, indexed by path and by relation key.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::ops::{Bound, Index, IndexMut};
use std::sync::Arc;

use foldhash::HashSet;
use jiff::Timestamp;

use super::relations::{FileId, RelationIndex};
use crate::cache::file::SharedPath;
use crate::cache::{FileOutline, hash_id};
use crate::fleet::discovery::ListedFile;
use crate::fleet::session::Session;
use crate::formats::AnySource;
use crate::formats::source::TranscriptContent;

/// What the index knows about one transcript.
#[derive(Debug)]
pub struct FileEntry {
    pub listed: ListedFile,
    pub session_id: String,
    /// The checkpoint's revision, or `None` for a session directory that has no transcript.
    pub revision: Option<u64>,
    pub modified_at: Timestamp,
    pub last_activity_at: Option<Timestamp>,
    pub last_call_at: Option<Timestamp>,
    pub has_skipped_lines: bool,
    pub has_truncated_values: bool,
    /// Sorted and distinct.
    relation_keys: Vec<u64>,
    /// `None` until it is loaded, and again once the transcript has changed.
    pub content: Option<Box<TranscriptContent>>,
    /// `None` until they are read.
    pub metadata_paths: Option<Vec<SharedPath>>,
    /// Whether its session is kept current.
    pub is_resident: bool,
    /// Its session, unless that is stored with another of the session's transcripts.
    pub session: Option<Arc<Session>>,
}

impl FileEntry {
    /// `file_outline` is `None` for a session directory that has no transcript.
    pub fn new(
        source: &AnySource,
        listed: ListedFile,
        file_outline: Option<FileOutline>,
        content: Option<Box<TranscriptContent>>,
    ) -> Box<Self> {
        let revision = file_outline.as_ref().map(|file_outline| file_outline.revision);
        let FileOutline { outline, call_keys, modified_at, .. } = file_outline.unwrap_or_else(|| {
            let directory = listed.file.get_path().parent().and_then(|directory| directory.metadata().ok());
            let modified_at = directory.and_then(|directory| directory.modified().ok()?.try_into().ok());
            FileOutline { modified_at: modified_at.unwrap_or_default(), ..FileOutline::default() }
        });
        let location = listed.get_location();
        let session_id = outline.session_id.unwrap_or_else(|| source.0.get_session_id(location));
        let mut relation_keys = call_keys;
        relation_keys.reserve_exact(outline.relation_keys.len() + 2);
        relation_keys.extend(outline.relation_keys);
        relation_keys.push(hash_id(&session_id));
        relation_keys.extend(source.0.get_parent_id(location).as_deref().map(hash_id));
        relation_keys.sort_unstable();
        relation_keys.dedup();
        Box::new(Self {
            listed,
            session_id,
            revision,
            modified_at,
            last_activity_at: outline.last_activity_at,
            last_call_at: outline.last_call_at,
            has_skipped_lines: outline.skipped_lines > 0,
            has_truncated_values: outline.truncated_values > 0,
            relation_keys,
            content,
            metadata_paths: None,
            is_resident: false,
            session: None,
        })
    }
}

#[derive(Debug, Default)]
pub struct FileTable {
    entries: Vec<Option<Box<FileEntry>>>,
    free_ids: Vec<FileId>,
    ids_by_path: BTreeMap<SharedPath, FileId>,
    relations: RelationIndex,
}

impl FileTable {
    pub fn count_files(&self) -> usize {
        self.ids_by_path.len()
    }

    pub fn find_id(&self, path: &OsStr) -> Option<FileId> {
        self.ids_by_path.get(path).copied()
    }

    /// Returns every id, in the order of the paths.
    pub fn iter_ids(&self) -> impl ExactSizeIterator<Item = FileId> + Send {
        self.ids_by_path.values().copied()
    }

    pub fn iter_entries(&self) -> impl Iterator<Item = &FileEntry> {
        self.iter_ids().map(|file_id| &self[file_id])
    }

    /// Returns the ids of `path` and of the files below it.
    pub fn iter_ids_below(&self, path: &OsStr) -> impl Iterator<Item = FileId> {
        let (start, end) = get_subtree_bounds(path);
        let range = self.ids_by_path.range::<OsStr, _>((Bound::Included(&*start), Bound::Excluded(&*end)));
        self.find_id(path).into_iter().chain(range.map(|(_, file_id)| *file_id))
    }

    /// Adds `entries`, whose paths must be new, and returns their ids.
    #[expect(clippy::vec_box, reason = "the entries are allocated on the scanning threads, and stored in those boxes")]
    pub fn insert_entries(&mut self, entries: Vec<Box<FileEntry>>) -> Vec<FileId> {
        self.relations.reserve_keys(entries.iter().map(|entry| entry.relation_keys.len()).sum());
        self.entries.reserve(entries.len().saturating_sub(self.free_ids.len()));
        let mut ids_by_path = Vec::with_capacity(entries.len());
        for entry in entries {
            let file_id = self.free_ids.pop().unwrap_or_else(|| {
                self.entries.push(None);
                (self.entries.len() - 1) as FileId
            });
            self.relations.add_keys(file_id, &entry.relation_keys);
            ids_by_path.push((Arc::clone(&entry.listed.file.path), file_id));
            self.entries[file_id as usize] = Some(entry);
        }
        let file_ids = ids_by_path.iter().map(|(_, file_id)| *file_id).collect();
        if self.ids_by_path.is_empty() {
            // Building a map from sorted pairs takes linear time.
            self.ids_by_path = ids_by_path.into_iter().collect();
        } else {
            self.ids_by_path.extend(ids_by_path);
        }
        file_ids
    }

    /// Replaces the entry `file_id` by a newer `entry` for the same path, which inherits its session and metadata.
    pub fn replace_entry(&mut self, file_id: FileId, mut entry: Box<FileEntry>) {
        let old_entry = &mut self[file_id];
        entry.metadata_paths = old_entry.metadata_paths.take();
        entry.is_resident = old_entry.is_resident;
        entry.session = old_entry.session.take();
        let old_keys = std::mem::replace(old_entry, *entry).relation_keys;
        let new_keys = &self.entries[file_id as usize].as_ref().expect("it was just replaced").relation_keys;
        let subtract = |left: &[u64], right: &[u64]| -> Vec<u64> {
            left.iter().copied().filter(|key| right.binary_search(key).is_err()).collect()
        };
        self.relations.remove_keys(file_id, &subtract(&old_keys, new_keys));
        self.relations.add_keys(file_id, &subtract(new_keys, &old_keys));
    }

    pub fn remove_entry(&mut self, file_id: FileId) -> Option<Box<FileEntry>> {
        let entry = self.entries[file_id as usize].take()?;
        self.relations.remove_keys(file_id, &entry.relation_keys);
        self.ids_by_path.remove(&entry.listed.file.path);
        self.free_ids.push(file_id);
        Some(entry)
    }

    /// Calls `visit` once for each group that has one of `seeds`, until it returns false. Removed seeds are skipped.
    ///
    /// A group is a set of transcripts that are connected by relation keys, sorted by path.
    pub fn visit_groups(&self, seeds: impl IntoIterator<Item = FileId>, mut visit: impl FnMut(&[FileId]) -> bool) {
        let mut is_visited = vec![false; self.entries.len()];
        let mut visited_keys = HashSet::default();
        let mut group = Vec::new();
        for seed in seeds.into_iter().filter(|seed| self.entries[*seed as usize].is_some()) {
            let mut mark_visited = |file_id: &FileId| !std::mem::replace(&mut is_visited[*file_id as usize], true);
            group.clear();
            group.extend(Some(seed).filter(&mut mark_visited));
            let mut next_index = 0;
            while let Some(&file_id) = group.get(next_index) {
                for &key in &self[file_id].relation_keys {
                    let sharing_files = self.relations.get_sharing_files(key);
                    if !sharing_files.is_empty() && visited_keys.insert(key) {
                        group.extend(sharing_files.iter().copied().filter(&mut mark_visited));
                    }
                }
                next_index += 1;
            }
            group.sort_unstable_by_key(|file_id| &self[*file_id].listed.file.path);
            if !group.is_empty() && !visit(&group) {
                return;
            }
        }
    }

    /// Returns the groups that have one of `seeds`.
    pub fn list_groups(&self, seeds: impl IntoIterator<Item = FileId>) -> Vec<Vec<FileId>> {
        let mut groups = Vec::new();
        self.visit_groups(seeds, |group| {
            groups.push(group.to_vec());
            true
        });
        groups
    }
}

/// Returns the half-open range of the paths below `directory`. `0` is the byte after `/`.
pub fn get_subtree_bounds(directory: &OsStr) -> (OsString, OsString) {
    let append = |suffix: &str| OsString::from_iter([directory, suffix.as_ref()]);
    (append("/"), append("0"))
}

impl Index<FileId> for FileTable {
    type Output = FileEntry;

    fn index(&self, file_id: FileId) -> &FileEntry {
        self.entries[file_id as usize].as_deref().expect("the id is of a current entry")
    }
}

impl IndexMut<FileId> for FileTable {
    fn index_mut(&mut self, file_id: FileId) -> &mut FileEntry {
        self.entries[file_id as usize].as_deref_mut().expect("the id is of a current entry")
    }
}
