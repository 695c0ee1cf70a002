//! Reads metadata files, keeps them parsed, and knows which transcripts depend on each.

use std::ffi::OsStr;
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::sync::{Arc, Mutex};

use foldhash::HashMap;

use super::relations::FileId;
use super::table::{FileEntry, FileTable};
use crate::cache::file::{CommonDirectory, FileStat, FileStatus, Observation, SharedPath};
use crate::cache::hash_bytes;
use crate::fleet::results::IndexWarning;
use crate::formats::json::strip_byte_order_mark;
use crate::formats::source::AnyMetadata;
use crate::formats::{AnySource, TranscriptSummary};
use crate::parallel;

/// A larger file is not read. A session's own is about a kilobyte, and an index of titles a few megabytes.
const MAX_METADATA_BYTES: u64 = 64 << 20;
/// Larger files are read one at a time, so that peak memory does not grow with the thread count.
const MAX_PARALLEL_BYTES: u64 = 1 << 20;
static LARGE_FILE_LOCK: Mutex<()> = Mutex::new(());
const READ_BATCH_SIZE: usize = 64;

#[derive(Debug, Default)]
pub struct MetadataCache {
    files: HashMap<SharedPath, MetadataFile>,
}

#[derive(Debug, Default)]
struct MetadataFile {
    content: MetadataContent,
    dependents: Vec<FileId>,
}

#[derive(Debug, Default)]
struct MetadataContent {
    /// `None` if the file is missing or cannot be read.
    observation: Option<Observation>,
    /// A hash of the bytes, or 0 if there are none.
    revision: u64,
    value: Option<AnyMetadata>,
    warnings: Vec<String>,
}

impl MetadataCache {
    pub fn contains_path(&self, path: &Path) -> bool {
        self.files.contains_key(path.as_os_str())
    }

    pub fn iter_paths(&self) -> impl Iterator<Item = &SharedPath> {
        self.files.keys()
    }

    /// Reads the metadata of each of `file_ids` that has none yet. Returns whether any is in another directory.
    pub fn attach_files(&mut self, source: &AnySource, table: &mut FileTable, file_ids: &[FileId]) -> bool {
        let file_ids: Vec<_> =
            file_ids.iter().copied().filter(|file_id| table[*file_id].metadata_paths.is_none()).collect();
        let path_lists = parallel::map_items(&file_ids, 16 * READ_BATCH_SIZE, |file_id| {
            let paths = source.0.list_metadata_paths(table[*file_id].listed.get_location());
            paths.iter().map(|path| SharedPath::from(path.as_os_str())).collect::<Vec<_>>()
        });
        let mut new_paths = Vec::new();
        let mut has_new_directory = false;
        self.files.reserve(if source.get_info().description_file.is_some() { file_ids.len() } else { 0 });
        for (file_id, paths) in file_ids.into_iter().zip(path_lists) {
            let entry = &mut table[file_id];
            for path in &paths {
                let file = self.files.entry(Arc::clone(path)).or_default();
                if file.dependents.is_empty() {
                    has_new_directory |= get_parent(path) != get_parent(&entry.listed.file.path);
                    new_paths.push(Arc::clone(path));
                }
                file.dependents.push(file_id);
            }
            entry.metadata_paths = Some(paths);
        }
        let directory = CommonDirectory::from_paths(new_paths.iter().map(|path| &**path));
        let contents =
            parallel::map_items(&new_paths, READ_BATCH_SIZE, |path| read_metadata(source, &directory, Path::new(path)));
        for (path, content) in new_paths.iter().zip(contents) {
            self.files.get_mut(path).expect("it was inserted above").content = content;
        }
        has_new_directory
    }

    /// Forgets that `entry`, whose id is `file_id`, depends on its metadata.
    pub fn detach_file(&mut self, file_id: FileId, entry: &mut FileEntry) {
        for path in entry.metadata_paths.take().into_iter().flatten() {
            let Some(file) = self.files.get_mut(&path) else { continue };
            if let Some(index) = file.dependents.iter().rposition(|dependent| *dependent == file_id) {
                file.dependents.swap_remove(index);
            }
            if file.dependents.is_empty() {
                self.files.remove(&path);
            }
        }
    }

    /// Reads each of `paths` again if its `stat` has changed. Returns the dependents of those whose content has.
    pub fn refresh_files(&mut self, source: &AnySource, paths: &[SharedPath]) -> Vec<FileId> {
        let directory = CommonDirectory::from_paths(paths.iter().map(|path| &**path));
        let contents = parallel::map_items(paths, READ_BATCH_SIZE, |path| {
            let known = &self.files.get(path)?.content;
            let is_unchanged = match (known.observation, directory.observe_file(Path::new(path), None)) {
                (Some(known), FileStatus::Regular(current)) => !known.is_racy && known.stat == current.stat,
                (None, FileStatus::Missing) => known.warnings.is_empty(),
                _ => false,
            };
            (!is_unchanged).then(|| Box::new(read_metadata(source, &directory, Path::new(path))))
        });
        let mut affected_ids = Vec::new();
        for (path, content) in paths.iter().zip(contents) {
            if let Some(content) = content
                && let Some(file) = self.files.get_mut(path)
                && std::mem::replace(&mut file.content, *content).revision != file.content.revision
            {
                affected_ids.extend(&file.dependents);
            }
        }
        affected_ids
    }

    /// Applies the metadata of `entry` to `summary`, and returns a hash of it.
    pub fn apply_metadata(&self, source: &AnySource, entry: &FileEntry, summary: &mut TranscriptSummary) -> u64 {
        let mut revision = 0;
        for file in self.iter_files(entry) {
            revision ^= file.content.revision;
            if let Some(value) = &file.content.value {
                source.0.apply_metadata(value, &entry.session_id, entry.listed.get_location(), summary);
            }
        }
        let activity = &mut summary.summary.last_activity_at;
        *activity = activity.or(summary.created_at).or(Some(entry.modified_at));
        revision
    }

    /// Whether a metadata file that was read for `entry` has a warning.
    pub fn has_warnings(&self, entry: &FileEntry) -> bool {
        self.iter_files(entry).any(|file| !file.content.warnings.is_empty())
    }

    fn iter_files(&self, entry: &FileEntry) -> impl Iterator<Item = &MetadataFile> {
        entry.metadata_paths.iter().flatten().filter_map(|path| self.files.get(path))
    }

    /// Returns the warnings of every file, in the order of the paths.
    pub fn list_warnings(&self) -> Vec<IndexWarning> {
        let mut files: Vec<_> = self.files.iter().filter(|(_, file)| !file.content.warnings.is_empty()).collect();
        files.sort_unstable_by_key(|(path, _)| *path);
        let warnings =
            files.into_iter().flat_map(|(path, file)| file.content.warnings.iter().map(move |message| (path, message)));
        warnings
            .map(|(path, message)| IndexWarning::Metadata { path: Path::new(path).into(), message: message.clone() })
            .collect()
    }
}

/// Returns the bytes of `path` before its last slash, without the cost of parsing its components.
fn get_parent(path: &OsStr) -> &[u8] {
    let bytes = path.as_encoded_bytes();
    &bytes[..memchr::memrchr(b'/', bytes).unwrap_or(0)]
}

fn read_metadata(source: &AnySource, directory: &CommonDirectory, path: &Path) -> MetadataContent {
    let mut content = MetadataContent::default();
    let mut read_content = || -> io::Result<()> {
        let file = directory.open_file(path)?;
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        if metadata.len() > MAX_METADATA_BYTES {
            return Err(io::Error::other(format!("it exceeds the limit of {} MiB", MAX_METADATA_BYTES >> 20)));
        }
        let _guard = (metadata.len() > MAX_PARALLEL_BYTES).then(|| LARGE_FILE_LOCK.lock());
        let observation = FileStat::from_metadata(&metadata).observe_now();
        let mut bytes = Vec::with_capacity(metadata.len() as usize);
        file.take(metadata.len()).read_to_end(&mut bytes)?;
        content.observation = Some(observation);
        content.revision = hash_bytes(&bytes);
        content.value = source.0.parse_metadata(path, strip_byte_order_mark(&bytes), &mut content.warnings);
        Ok(())
    };
    match read_content() {
        Err(error) if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            content
                .warnings
                .push(format!("cannot read this metadata file ({error}), so its values are missing; restore it"));
        }
        _ => {}
    }
    content
}
