//! Translates the paths of file events into the part of a source that has to be listed again.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::state::SourceIndex;
use crate::cache::file::{SharedPath, is_compressed};
use crate::fleet::config::Root;
use crate::formats::EntryKind;

/// The part of a source that some paths affect.
#[derive(Debug, Default)]
pub struct AffectedEntries {
    /// Transcripts and directories, each with its root. They need not exist.
    pub(super) entries: Vec<(Arc<Root>, PathBuf)>,
    pub(super) metadata_paths: Vec<SharedPath>,
}

impl AffectedEntries {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.metadata_paths.is_empty()
    }
}

impl SourceIndex {
    /// Returns what `paths` affect, or `None` if the whole source has to be listed again.
    pub fn find_affected_entries(&self, paths: &[PathBuf]) -> Option<AffectedEntries> {
        let mut affected = AffectedEntries::default();
        for path in paths {
            if self.metadata.contains_path(path) {
                affected.metadata_paths.push(path.as_os_str().into());
            }
            for root in &self.roots {
                if root.canonical.starts_with(path) || root.configured.starts_with(path) {
                    return None;
                }
                let relative_path = path.strip_prefix(&root.canonical).ok();
                let Some(entry) = relative_path.and_then(|path| self.find_listed_entry(root, path)) else { continue };
                if self.has_links {
                    return None;
                }
                // The metadata in a directory is replaced with it.
                for file_id in self.table.iter_ids_below(entry.as_os_str()) {
                    affected.metadata_paths.extend(self.table[file_id].metadata_paths.iter().flatten().cloned());
                }
                // Whether a compressed transcript is listed depends on the plain one.
                let other_form =
                    if is_compressed(&entry) { entry.with_extension("") } else { entry.with_added_extension("zst") };
                affected.entries.extend([entry, other_form].map(|entry| (Arc::clone(root), entry)));
            }
        }
        affected.metadata_paths.sort_unstable();
        affected.metadata_paths.dedup();
        Some(affected)
    }

    /// Returns the directory entry through which a listing would reach `relative_path`, if it would.
    fn find_listed_entry(&self, root: &Root, relative_path: &Path) -> Option<PathBuf> {
        let classify_entry = |path: &Path, is_directory| self.config.source.0.classify_entry(path, is_directory);
        let mut prefix = PathBuf::new();
        let mut names = relative_path.iter();
        while let Some(name) = names.next() {
            prefix.push(name);
            let remainder = names.as_path();
            let is_listed = match classify_entry(&prefix, true) {
                kind if remainder.as_os_str().is_empty() => {
                    kind != EntryKind::Ignored || classify_entry(&prefix, false) != EntryKind::Ignored
                }
                EntryKind::Directory => continue,
                // A session that has no transcript takes its time from its directory, which a new file changes.
                EntryKind::SessionDirectory { transcript_name } => {
                    remainder == transcript_name || self.metadata.contains_path(&root.canonical.join(relative_path))
                }
                _ => false,
            };
            return is_listed.then(|| root.canonical.join(prefix));
        }
        None
    }
}
