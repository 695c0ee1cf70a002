//! Finds the transcripts that a query selects, without decoding any state.

use std::cmp::Reverse;
use std::path::Path;

use foldhash::HashSet;
use jiff::Timestamp;

use super::previews::Preview;
use super::relations::FileId;
use super::state::SourceIndex;
use crate::cache::file::resolve_key;
use crate::cache::{Scan, hash_id};
use crate::fleet::disjoint_set::DisjointSet;
use crate::fleet::query::Selection;

impl SourceIndex {
    /// Returns the transcripts that `selection` needs and that are not resident. Their groups complete it.
    pub(super) fn select_files(&mut self, scan: &mut Scan<'_>, selection: &Selection) -> Vec<FileId> {
        if self.resident_count == self.table.count_files() {
            return Vec::new();
        }
        let mut file_ids = match selection {
            Selection::None => Vec::new(),
            Selection::All => self.table.iter_ids().collect(),
            Selection::Latest(count) => self.select_latest(scan, *count),
            Selection::Matching { id_prefix, path, calls_since } => {
                let has_prefix = |file_id: &FileId| {
                    id_prefix.as_ref().is_some_and(|prefix| self.table[*file_id].session_id.starts_with(prefix))
                };
                let named_ids = self.table.iter_ids().filter(has_prefix);
                let mut file_ids: Vec<_> =
                    named_ids.chain(path.as_ref().and_then(|path| self.find_file(path))).collect();
                if !file_ids.is_empty() {
                    file_ids = self.add_metadata_relatives(scan, &file_ids);
                }
                let has_later_call =
                    |file_id: &FileId| calls_since.is_some() && self.table[*file_id].last_call_at >= *calls_since;
                file_ids.extend(self.table.iter_ids().filter(has_later_call));
                file_ids
            }
        };
        file_ids.retain(|file_id| !self.table[*file_id].is_resident);
        file_ids
    }

    /// Returns the transcript at `path`, by any route.
    pub(super) fn find_file(&self, path: &Path) -> Option<FileId> {
        let target = path.canonicalize().ok();
        let keys = [Some(resolve_key(path)), target.clone()];
        let find_by_key = |key: &Path| {
            let has_key = |file_id: &FileId| *self.table[*file_id].listed.file.key == *key.as_os_str();
            self.table.find_id(key.as_os_str()).or_else(|| self.table.iter_ids().find(has_key))
        };
        keys.iter().flatten().find_map(|key| find_by_key(key)).or_else(|| {
            // The listed transcript may itself be a link. Comparing times first avoids resolving every path.
            let modified_at = Timestamp::try_from(path.metadata().ok()?.modified().ok()?).ok()?;
            self.table.iter_ids().find(|file_id| {
                let entry = &self.table[*file_id];
                entry.modified_at == modified_at && entry.listed.file.get_path().canonicalize().ok() == target
            })
        })
    }

    /// Each group has at least one session with its latest activity, so `count` groups hold the latest `count` sessions.
    fn select_latest(&mut self, scan: &mut Scan<'_>, count: usize) -> Vec<FileId> {
        let rank_file = |(preview, file_id): (Preview, FileId)| (Reverse(preview.last_activity), file_id);
        let mut ranking: Vec<_> = self.list_previews(scan).into_iter().map(rank_file).collect();
        ranking.sort_unstable();
        let mut group_count = 0;
        let mut covered_ids = HashSet::default();
        self.table.visit_groups(ranking.iter().map(|(_, file_id)| *file_id).filter(|_| count > 0), |group| {
            covered_ids.extend(group.iter().copied());
            group_count += 1;
            group_count < count
        });
        // The caller's own order decides among those with equal activity.
        let covered_count = ranking.iter().take_while(|(_, file_id)| covered_ids.contains(file_id)).count();
        let threshold = ranking[..covered_count].last().map(|(activity, _)| *activity);
        ranking
            .into_iter()
            .take_while(|(activity, _)| Some(*activity) <= threshold)
            .map(|(_, file_id)| file_id)
            .collect()
    }

    /// Returns `file_ids`, and the transcripts that are connected to them by a parent that only metadata names.
    fn add_metadata_relatives(&mut self, scan: &mut Scan<'_>, file_ids: &[FileId]) -> Vec<FileId> {
        let mut trees = DisjointSet::default();
        let previews = self.list_previews(scan);
        let hash_session_id = |file_id: FileId| hash_id(&self.table[file_id].session_id);
        for (Preview { parent_hash, .. }, file_id) in previews {
            parent_hash.inspect(|parent_hash| trees.merge_sets(hash_session_id(file_id), *parent_hash));
        }
        let mut find_tree = |file_id: FileId| trees.find_representative(hash_session_id(file_id));
        let selected_trees: HashSet<_> = file_ids.iter().map(|file_id| find_tree(*file_id)).collect();
        self.table.iter_ids().filter(|file_id| selected_trees.contains(&find_tree(*file_id))).collect()
    }
}
