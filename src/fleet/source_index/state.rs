//! [`SourceIndex`], and the steps by which its transcripts are added, changed, removed and loaded.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::sync::{Arc, OnceLock};

use jiff::Timestamp;

use super::assemble::Assembler;
use super::metadata::MetadataCache;
use super::relations::FileId;
use super::table::{FileEntry, FileTable};
use crate::cache::{FileOutline, Pass, ReadError, Scan};
use crate::fleet::config::{Root, SourceConfig};
use crate::fleet::discovery::ListedFile;
use crate::fleet::pricing::Pricer;
use crate::fleet::results::{Changes, IndexWarning};
use crate::formats::source::{Depth, FileReceiver, FoldRequest, TranscriptContent};
use crate::formats::{AnySource, TranscriptLocation, Window};
use crate::parallel;

const GROUP_BATCH_SIZE: usize = 32;

/// The transcripts and sessions of one source.
#[derive(Debug)]
pub struct SourceIndex {
    pub config: SourceConfig,
    /// These four are as of the last listing of all transcripts, apart from later changes to `directories`.
    pub(in crate::fleet) roots: Vec<Arc<Root>>,
    pub(super) directories: BTreeSet<OsString>,
    pub(super) has_links: bool,
    /// Whether it found a transcript or failed, in which case a fallback source is not read.
    pub(super) was_nonempty: bool,
    pub(super) table: FileTable,
    pub(super) metadata: MetadataCache,
    pub(super) resident_count: usize,
    /// The loaded content has single calls from this time on.
    pub(super) loaded_since: Timestamp,
}

/// The parameters and the results of one refresh, shared by all sources.
pub struct RefreshContext<'a> {
    pub scan: Scan<'a>,
    pub window: Window,
    pub pricer: &'a dyn Pricer,
    pub changes: Changes,
    pub errors: Vec<ReadError>,
    pub warnings: Vec<IndexWarning>,
}

/// What the steps of one source's refresh have found so far.
#[derive(Default)]
pub(super) struct PendingWork {
    /// The transcripts whose groups may have other sessions now. An id may have been removed since.
    pub dirty_ids: Vec<FileId>,
    /// How many transcripts were listed, and then did not exist.
    pub vanished_count: usize,
}

/// A transcript to scan, with its id if it is in the table.
pub(super) type ScanTarget = (Option<FileId>, ListedFile);

/// Builds an entry for each scanned transcript that is new, has changed, or was decoded.
struct EntryBuilder<'a> {
    source: &'a AnySource,
    table: &'a FileTable,
    targets: &'a [ScanTarget],
    entries: Vec<OnceLock<Box<FileEntry>>>,
}

impl FileReceiver for EntryBuilder<'_> {
    fn get_location(&self, index: usize) -> TranscriptLocation<'_> {
        self.targets[index].1.get_location()
    }

    fn receive_file(&self, index: usize, outline: FileOutline, content: Option<Box<TranscriptContent>>) {
        let (file_id, listed) = &self.targets[index];
        let is_unchanged = |entry: &FileEntry| entry.revision == Some(outline.revision) && entry.listed == *listed;
        if content.is_some() || !file_id.is_some_and(|file_id| is_unchanged(&self.table[file_id])) {
            self.entries[index].get_or_init(|| FileEntry::new(self.source, listed.clone(), Some(outline), content));
        }
    }
}

impl SourceIndex {
    pub fn new(config: SourceConfig) -> Self {
        Self {
            config,
            roots: Vec::new(),
            directories: BTreeSet::new(),
            has_links: false,
            was_nonempty: false,
            table: FileTable::default(),
            metadata: MetadataCache::default(),
            resident_count: 0,
            loaded_since: Timestamp::MIN,
        }
    }

    /// Scans `targets`, and updates their entries.
    pub(super) fn scan_targets(
        &mut self,
        context: &mut RefreshContext<'_>,
        work: &mut PendingWork,
        targets: Vec<ScanTarget>,
        (depth, pass): (Depth, Pass),
    ) {
        let source = &self.config.source;
        let files: Vec<_> = targets.iter().map(|(_, listed)| listed.file.clone()).collect();
        let entries = std::iter::repeat_with(OnceLock::new).take(targets.len()).collect();
        let builder = EntryBuilder { source, table: &self.table, targets: &targets, entries };
        let request = FoldRequest { files: &files, window: context.window, pass };
        let results = source.0.scan_files(&mut context.scan, request, depth, &builder);

        let mut removed_ids = Vec::new();
        let mut entries = Vec::new();
        for (((file_id, listed), result), entry) in targets.iter().zip(results).zip(builder.entries) {
            let has_directory = || listed.file.get_path().parent().is_some_and(|directory| directory.exists());
            match result {
                Ok(Some(())) => entries.extend(entry.into_inner().map(|entry| (*file_id, entry))),
                Ok(None) if listed.is_in_session_directory && has_directory() => {
                    let content = Box::new(source.0.build_empty_content(listed.get_location()));
                    entries.push((*file_id, FileEntry::new(source, listed.clone(), None, Some(content))));
                }
                Ok(None) => {
                    work.vanished_count += 1;
                    context.scan.report.up_to_date -= usize::from(pass == Pass::First);
                    removed_ids.extend(file_id);
                }
                Err(error) => {
                    context.errors.push(error);
                    removed_ids.extend(file_id);
                }
            }
        }
        self.remove_files(context, work, removed_ids);
        self.store_entries(context, work, entries);
    }

    fn store_entries(
        &mut self,
        context: &mut RefreshContext<'_>,
        work: &mut PendingWork,
        entries: Vec<(Option<FileId>, Box<FileEntry>)>,
    ) {
        // The relatives before the change may not be relatives after it.
        self.mark_groups_dirty(work, entries.iter().filter_map(|(file_id, _)| *file_id));
        let mut new_entries = Vec::new();
        for (file_id, entry) in entries {
            if let Some(file_id) = file_id {
                self.table.replace_entry(file_id, entry);
            } else {
                context.changes.has_directory_changes |= entry.listed.is_in_session_directory;
                new_entries.push(entry);
            }
        }
        work.dirty_ids.extend(self.table.insert_entries(new_entries));
    }

    pub(super) fn remove_files(
        &mut self,
        context: &mut RefreshContext<'_>,
        work: &mut PendingWork,
        file_ids: Vec<FileId>,
    ) {
        self.mark_groups_dirty(work, file_ids.iter().copied());
        for file_id in file_ids {
            let Some(mut entry) = self.table.remove_entry(file_id) else { continue };
            self.metadata.detach_file(file_id, &mut entry);
            self.resident_count -= usize::from(entry.is_resident);
            context.changes.has_directory_changes |= entry.listed.is_in_session_directory;
            context.changes.removed.extend(entry.session);
        }
    }

    fn mark_groups_dirty(&self, work: &mut PendingWork, file_ids: impl Iterator<Item = FileId>) {
        self.table.visit_groups(file_ids, |group| {
            work.dirty_ids.extend(group);
            true
        });
    }

    /// Loads the content and metadata of the groups of `seeds`, and of the resident groups that have changed.
    ///
    /// Returns those groups.
    pub(super) fn load_groups(
        &mut self,
        context: &mut RefreshContext<'_>,
        work: &mut PendingWork,
        mut seeds: Vec<FileId>,
    ) -> Vec<Vec<FileId>> {
        // A transcript may have grown since it was outlined, and so have gained relatives.
        loop {
            if self.resident_count > 0 {
                self.table.visit_groups(work.dirty_ids.iter().copied(), |group| {
                    seeds.extend(group.iter().find(|file_id| self.table[**file_id].is_resident));
                    true
                });
            }
            let groups = self.table.list_groups(seeds);
            seeds = groups.concat();
            let unloaded_ids = seeds.iter().filter(|file_id| self.table[**file_id].content.is_none());
            let targets: Vec<_> =
                unloaded_ids.map(|file_id| (Some(*file_id), self.table[*file_id].listed.clone())).collect();
            if targets.is_empty() {
                let source = &self.config.source;
                context.changes.has_directory_changes |= self.metadata.attach_files(source, &mut self.table, &seeds);
                return groups;
            }
            self.scan_targets(context, work, targets, (Depth::Content, Pass::Repeat));
        }
    }

    /// Builds the sessions of `groups`, which must be loaded, and makes them resident.
    pub(super) fn assemble_groups(&mut self, pricer: &dyn Pricer, groups: &[Vec<FileId>], changes: &mut Changes) {
        let assembler = Assembler { source: &self.config.source, table: &self.table, metadata: &self.metadata, pricer };
        let sessions = parallel::map_items(groups, GROUP_BATCH_SIZE, |group| assembler.assemble_group(group));
        for (&file_id, session) in groups.iter().flatten().zip(sessions.into_iter().flatten()) {
            let entry = &mut self.table[file_id];
            self.resident_count += usize::from(!std::mem::replace(&mut entry.is_resident, true));
            if entry.session != session {
                changes.updated.extend(session.clone());
                let old_session = std::mem::replace(&mut entry.session, session);
                changes.removed.extend(old_session.filter(|_| entry.session.is_none()));
            }
        }
    }

    /// Frees the content, metadata and sessions of `file_ids`.
    pub(super) fn unload_files(&mut self, file_ids: impl Iterator<Item = FileId>) {
        for file_id in file_ids {
            let entry = &mut self.table[file_id];
            self.resident_count -= usize::from(std::mem::take(&mut entry.is_resident));
            entry.content = None;
            entry.session = None;
            self.metadata.detach_file(file_id, entry);
        }
    }
}
