//! The two refreshes of one source: of all its transcripts, and of those that file events name.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;

use foldhash::HashSet;

use super::events::AffectedEntries;
use super::relations::FileId;
use super::state::{PendingWork, RefreshContext, ScanTarget, SourceIndex};
use super::table::{FileEntry, get_subtree_bounds};
use crate::cache::Pass;
use crate::fleet::discovery::{ListedFile, list_entries, list_roots};
use crate::fleet::query::Selection;
use crate::fleet::results::IndexWarning;
use crate::formats::source::{Depth, FoldRequest};

impl SourceIndex {
    /// Lists all of the source's transcripts. Its problems are added to `context`.
    pub fn list_files(&mut self, context: &mut RefreshContext<'_>) -> Vec<ListedFile> {
        let (roots, warnings) = self.config.resolve_roots();
        context.warnings.extend(warnings.into_iter().map(IndexWarning::Settings));
        context.scan.sweep.roots.extend(roots.iter().map(|root| root.canonical.clone()));
        context.changes.has_directory_changes |= self.roots != roots;
        self.roots = roots;

        let mut listing = list_roots(&self.config.source, &self.roots);
        let directories = collect_directories(std::mem::take(&mut listing.directories));
        context.changes.has_directory_changes |= self.directories != directories;
        self.directories = directories;
        self.has_links = listing.has_links;
        let unreplaced_files = listing.list_unreplaced_files();
        context.warnings.extend(unreplaced_files.first().map(|first_path| IndexWarning::UnsupportedFiles {
            file_count: unreplaced_files.len(),
            description: self.config.source.get_info().unsupported_files,
            first_path: first_path.into(),
        }));
        self.was_nonempty = !listing.errors.is_empty() || !listing.files.is_empty();
        context.errors.append(&mut listing.errors);
        listing.files
    }

    /// Brings the index up to date with `files`, which are all of the source's transcripts, and loads `selection`.
    pub fn refresh_all(
        &mut self,
        context: &mut RefreshContext<'_>,
        files: Vec<ListedFile>,
        selection: &Selection,
        pass: Pass,
    ) {
        let mut work = PendingWork::default();
        let is_first_full_load = *selection == Selection::All && self.table.count_files() == 0;
        let (targets, removed_ids) = self.match_files(files, self.table.iter_ids());
        self.remove_files(context, &mut work, removed_ids);
        let depth = if is_first_full_load { Depth::Content } else { Depth::Outline };
        self.scan_targets(context, &mut work, targets, (depth, pass));
        let metadata_paths: Vec<_> = self.metadata.iter_paths().cloned().collect();
        work.dirty_ids.extend(self.metadata.refresh_files(&self.config.source, &metadata_paths));
        self.update_sessions(context, work, selection);

        let has_skipped_lines = |entry: &FileEntry| entry.has_skipped_lines;
        if let Some((transcript_count, first_path)) = self.count_entries(has_skipped_lines) {
            context.warnings.push(IndexWarning::SkippedLines { transcript_count, first_path });
        }
        let has_truncated_values = |entry: &FileEntry| {
            entry.has_truncated_values
                || entry.session.as_ref().is_some_and(|session| session.summary.truncated_values > 0)
        };
        if let Some((transcript_count, first_path)) = self.count_entries(has_truncated_values) {
            context.warnings.push(IndexWarning::TruncatedValues { transcript_count, first_path });
        }
        context.warnings.extend(self.metadata.list_warnings());
    }

    /// Brings the `affected` part of the index up to date, and loads `selection`.
    pub fn refresh_entries(
        &mut self,
        context: &mut RefreshContext<'_>,
        affected: &AffectedEntries,
        selection: &Selection,
    ) {
        let mut work = PendingWork::default();
        let mut listing = list_entries(&self.config.source, &affected.entries);
        if listing.has_links {
            let files = self.list_files(context);
            return self.refresh_all(context, files, selection, Pass::First);
        }
        self.was_nonempty |= !listing.errors.is_empty() || !listing.files.is_empty();
        context.errors.append(&mut listing.errors);
        let mut old_directories = BTreeSet::new();
        let mut old_ids = Vec::new();
        for path in affected.entries.iter().map(|(_, path)| path.as_os_str()) {
            let (start, end) = get_subtree_bounds(path);
            old_directories.extend(self.directories.take(path));
            old_directories.extend(self.directories.extract_if(start..end, |_| true));
            old_ids.extend(self.table.iter_ids_below(path));
        }
        let new_directories = collect_directories(listing.directories);
        context.changes.has_directory_changes |= old_directories != new_directories;
        self.directories.extend(new_directories);

        old_ids.sort_unstable_by_key(|file_id| &self.table[*file_id].listed.file.path);
        old_ids.dedup();
        let (targets, removed_ids) = self.match_files(listing.files, old_ids.into_iter());
        // This refresh has no sweep, so the cache has to see for itself that these are missing.
        let removed_files: Vec<_> =
            removed_ids.iter().map(|file_id| self.table[*file_id].listed.file.clone()).collect();
        let request = FoldRequest { files: &removed_files, window: context.window, pass: Pass::Repeat };
        self.config.source.0.refresh_checkpoints(&mut context.scan, request);
        self.remove_files(context, &mut work, removed_ids);

        let depth = if *selection == Selection::All { Depth::Content } else { Depth::Outline };
        self.scan_targets(context, &mut work, targets, (depth, Pass::First));
        work.dirty_ids.extend(self.metadata.refresh_files(&self.config.source, &affected.metadata_paths));
        self.update_sessions(context, work, selection);
    }

    /// Removes every transcript, for a source that is no longer read.
    pub fn remove_all_files(&mut self, context: &mut RefreshContext<'_>) {
        context.changes.has_directory_changes |= !self.roots.is_empty();
        context.changes.removed.extend(self.table.iter_entries().filter_map(|entry| entry.session.clone()));
        *self = Self::new(self.config.clone());
    }

    /// Pairs each of `files` with its id among `old_ids`, and returns the other ids. Both are sorted by path.
    fn match_files(
        &self,
        files: Vec<ListedFile>,
        old_ids: impl Iterator<Item = FileId>,
    ) -> (Vec<ScanTarget>, Vec<FileId>) {
        let get_path = |file_id: &FileId| &self.table[*file_id].listed.file.path;
        let mut old_ids = old_ids.peekable();
        let mut removed_ids = Vec::new();
        let match_file = |listed: ListedFile| {
            removed_ids.extend(std::iter::from_fn(|| old_ids.next_if(|file_id| *get_path(file_id) < listed.file.path)));
            (old_ids.next_if(|file_id| *get_path(file_id) == listed.file.path), listed)
        };
        let targets = files.into_iter().map(match_file).collect();
        removed_ids.extend(old_ids);
        (targets, removed_ids)
    }

    /// Loads `selection` and the resident groups that have changed, and builds their sessions.
    fn update_sessions(&mut self, context: &mut RefreshContext<'_>, mut work: PendingWork, selection: &Selection) {
        if context.window.since() < self.loaded_since {
            self.discard_content(&mut work);
        }
        self.loaded_since = context.window.since();
        let seeds = self.select_files(&mut context.scan, selection);
        let mut groups = self.load_groups(context, &mut work, seeds);
        if work.vanished_count > 0 {
            // A transcript that disappears after the listing has usually been moved, as to an archive.
            let failed_paths: HashSet<_> = context.errors.iter().map(|error| error.path.clone()).collect();
            let is_new = |listed: &ListedFile| {
                self.table.find_id(&listed.file.path).is_none() && !failed_paths.contains(listed.file.get_path())
            };
            let files = list_roots(&self.config.source, &self.roots).files;
            let targets = files.into_iter().filter(is_new).map(|listed| (None, listed)).collect();
            self.scan_targets(context, &mut work, targets, (Depth::Outline, Pass::First));
            let mut seeds = self.select_files(&mut context.scan, selection);
            seeds.extend(groups.concat());
            groups = self.load_groups(context, &mut work, seeds);
        }
        self.assemble_groups(context.pricer, &groups, &mut context.changes);
    }

    /// Marks everything to be loaded again, since a longer window may need calls that were pruned.
    fn discard_content(&mut self, work: &mut PendingWork) {
        let file_ids: Vec<_> = self.table.iter_ids().collect();
        file_ids.iter().for_each(|file_id| self.table[*file_id].content = None);
        work.dirty_ids.extend(file_ids);
    }

    /// Returns how many entries satisfy `predicate` and the path of the first, unless there is none.
    fn count_entries(&self, predicate: impl Fn(&FileEntry) -> bool) -> Option<(usize, PathBuf)> {
        let mut entries = self.table.iter_entries().filter(|entry| predicate(entry));
        let first_path = entries.next()?.listed.file.get_path().to_owned();
        Some((1 + entries.count(), first_path))
    }
}

fn collect_directories(directories: Vec<PathBuf>) -> BTreeSet<OsString> {
    directories.into_iter().map(PathBuf::into_os_string).collect()
}
