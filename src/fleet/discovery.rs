//! Lists one source's transcripts.

use std::ffi::OsStr;
use std::fs::{self, FileType};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::config::Root;
use crate::cache::ReadError;
use crate::cache::file::{SharedPath, TranscriptFile};
use crate::formats::{AnySource, EntryKind, TranscriptLocation};
use crate::parallel;

const DIRECTORY_BATCH_SIZE: usize = 8;

/// A transcript that a listing found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListedFile {
    pub file: TranscriptFile,
    pub root: Arc<Root>,
    /// Whether its directory stands for a session, so that it need not exist.
    pub is_in_session_directory: bool,
}

impl ListedFile {
    pub fn get_location(&self) -> TranscriptLocation<'_> {
        self.root.get_location(self.file.get_path())
    }
}

/// The content of some directory trees.
#[derive(Debug, Default)]
pub(super) struct Listing {
    /// Sorted by path, as bytes. Each key occurs once.
    pub files: Vec<ListedFile>,
    /// The directories that were listed.
    pub directories: Vec<PathBuf>,
    /// The directories that could not be.
    pub errors: Vec<ReadError>,
    /// Each file in an unsupported format, with the path of the transcript that would replace it.
    pub unsupported_files: Vec<(PathBuf, PathBuf)>,
    /// Whether a directory or a transcript is a link, so that one change can affect several routes.
    pub has_links: bool,
    /// The subdirectories to list next.
    pending_directories: Vec<Directory>,
    pending_links: Vec<Directory>,
    /// The target of each transcript that is a link, by the link's path.
    link_targets: HashMap<SharedPath, PathBuf>,
}

#[derive(Debug)]
struct Directory {
    root: Arc<Root>,
    path: PathBuf,
    /// Set if a link is on the route.
    canonical_path: Option<PathBuf>,
}

/// Lists every transcript below `roots`.
pub(super) fn list_roots(source: &AnySource, roots: &[Arc<Root>]) -> Listing {
    let mut listing = Listing::default();
    // One root at a time and in order, so that a file that moves to a later root meanwhile is not missed.
    for root in roots {
        listing.pending_directories.push(Directory {
            root: Arc::clone(root),
            path: root.canonical.clone(),
            canonical_path: None,
        });
        listing.list_pending_directories(source);
    }
    // Links come last, so that a route with no link is preferred.
    let mut visited_targets: HashSet<_> = roots.iter().map(|root| root.canonical.clone()).collect();
    while !listing.pending_links.is_empty() {
        let mut links = std::mem::take(&mut listing.pending_links);
        links.sort_by(|left, right| left.path.cmp(&right.path));
        let is_new_target = |link: &Directory| {
            link.canonical_path
                .clone()
                .is_some_and(|target| !link.path.starts_with(&target) && visited_targets.insert(target))
        };
        listing.pending_directories.extend(links.into_iter().filter(is_new_target));
        listing.list_pending_directories(source);
    }
    listing.sort_files();
    listing
}

/// Lists each of `entries`, which is a path below a root, as its directory's listing would. It follows no link.
pub(super) fn list_entries(source: &AnySource, entries: &[(Arc<Root>, PathBuf)]) -> Listing {
    let mut listing = Listing::default();
    for (root, path) in entries {
        match path.symlink_metadata() {
            Ok(metadata) => listing.add_entry(source, root, &mut path.clone(), None, metadata.file_type()),
            Err(error) if error.kind() == io::ErrorKind::NotADirectory => {}
            Err(error) => listing.add_error(path, error),
        }
    }
    listing.list_pending_directories(source);
    listing.sort_files();
    listing
}

impl Listing {
    fn list_pending_directories(&mut self, source: &AnySource) {
        while !self.pending_directories.is_empty() {
            let directories = std::mem::take(&mut self.pending_directories);
            let list_directory = |directory: Directory| {
                let mut listing = Self::default();
                match listing.add_entries(source, &directory) {
                    Ok(()) => listing.directories.push(directory.path),
                    Err(error) => listing.add_error(&directory.path, error),
                }
                listing
            };
            for listing in parallel::map_items(directories, DIRECTORY_BATCH_SIZE, list_directory) {
                self.merge(listing);
            }
        }
    }

    fn add_entries(&mut self, source: &AnySource, directory: &Directory) -> io::Result<()> {
        let mut entries = Vec::new();
        let result = fs::read_dir(&directory.path)?.try_for_each(|entry| {
            let entry = entry?;
            let name = entry.file_name();
            match entry.file_type() {
                Ok(file_type) => entries.push((build_sort_key(&name), name, file_type)),
                Err(error) => self.add_error(&entry.path(), error),
            }
            Ok(())
        });
        // Paths that are allocated in order are adjacent in memory, which makes every later pass over them faster.
        entries.sort_unstable_by(|left, right| (left.0, &left.1).cmp(&(right.0, &right.1)));
        self.files.reserve(entries.len());
        let mut path = PathBuf::new();
        for (_, name, file_type) in &entries {
            path.clone_from(&directory.path);
            path.push(name);
            let canonical_path = directory.canonical_path.as_ref().map(|parent| parent.join(name));
            self.add_entry(source, &directory.root, &mut path, canonical_path, *file_type);
        }
        result
    }

    /// Adds the entry at `path`, which is also used as a buffer.
    fn add_entry(
        &mut self,
        source: &AnySource,
        root: &Arc<Root>,
        path: &mut PathBuf,
        mut canonical_path: Option<PathBuf>,
        file_type: FileType,
    ) {
        let is_link = file_type.is_symlink();
        // A dangling link counts as a directory, so that a session's is reported.
        let is_directory =
            if is_link { path.metadata().map_or(true, |target| target.is_dir()) } else { file_type.is_dir() };
        let kind = source.0.classify_entry(root.get_relative_path(path), is_directory);
        let mut is_dangling = false;
        if is_link && matches!(kind, EntryKind::Directory | EntryKind::SessionDirectory { .. }) {
            self.has_links = true;
            canonical_path = path.canonicalize().ok();
            is_dangling = canonical_path.is_none();
        }
        let is_in_session_directory = match kind {
            EntryKind::Ignored => return,
            EntryKind::Unsupported { replacement_name } => {
                let replacement = path.with_file_name(replacement_name);
                return self.unsupported_files.push((path.clone(), replacement));
            }
            EntryKind::Directory => {
                let queue = if is_link { &mut self.pending_links } else { &mut self.pending_directories };
                return queue.push(Directory { root: Arc::clone(root), path: path.clone(), canonical_path });
            }
            EntryKind::SessionDirectory { transcript_name } if !is_dangling => {
                [&mut *path].into_iter().chain(&mut canonical_path).for_each(|path| path.push(transcript_name));
                true
            }
            EntryKind::SessionDirectory { .. } | EntryKind::Transcript => false,
        };
        let path = SharedPath::from(path.as_os_str());
        if is_link
            && matches!(kind, EntryKind::Transcript)
            && let Ok(target) = fs::canonicalize(&*path)
        {
            self.has_links = true;
            self.link_targets.insert(Arc::clone(&path), target);
        }
        let key = canonical_path.map_or_else(|| Arc::clone(&path), |key| key.as_os_str().into());
        self.files.push(ListedFile {
            file: TranscriptFile { path, key },
            root: Arc::clone(root),
            is_in_session_directory,
        });
    }

    /// A directory that does not exist has no sessions, which is not an error.
    fn add_error(&mut self, path: &Path, cause: io::Error) {
        if cause.kind() != io::ErrorKind::NotFound {
            self.errors.push(ReadError { path: path.to_owned(), cause });
        }
    }

    fn merge(&mut self, other: Self) {
        if self.files.is_empty() {
            self.files = other.files;
        } else {
            self.files.extend(other.files);
        }
        self.directories.extend(other.directories);
        self.errors.extend(other.errors);
        self.unsupported_files.extend(other.unsupported_files);
        self.has_links |= other.has_links;
        self.pending_directories.extend(other.pending_directories);
        self.pending_links.extend(other.pending_links);
        self.link_targets.extend(other.link_targets);
    }

    /// Sorts the files, and keeps one route to each.
    fn sort_files(&mut self) {
        self.files.sort_by(|left, right| left.file.path.cmp(&right.file.path));
        self.files.dedup_by(|later, earlier| later.file.path == earlier.file.path);
        if self.has_links {
            let has_link = |listed: &ListedFile| listed.file.key != listed.file.path;
            let direct_files = self.files.iter().filter(|listed| !has_link(listed));
            let mut keys: HashSet<_> = direct_files.map(|listed| Arc::clone(&listed.file.key)).collect();
            self.files.retain(|listed| !has_link(listed) || keys.insert(Arc::clone(&listed.file.key)));
            let get_link = |listed: &ListedFile| self.link_targets.get_key_value(&listed.file.path);
            let mut links: Vec<_> = self.files.iter().filter_map(get_link).collect();
            // A file's name can be its session's id, so a link that has its target's name is preferred.
            links.sort_by_key(|(path, target)| Path::new(path).file_name() != target.file_name());
            let duplicate_links = links.into_iter().filter(|(_, target)| !keys.insert(target.as_os_str().into()));
            let duplicate_paths: HashSet<_> = duplicate_links.map(|(path, _)| path).collect();
            self.files.retain(|listed| !duplicate_paths.contains(&listed.file.path));
        }
        // While a file is being compressed or restored, both forms exist and the plain one is complete.
        self.files.dedup_by(|later, plain| {
            later.file.path.as_encoded_bytes().strip_suffix(b".zst") == Some(plain.file.path.as_encoded_bytes())
        });
        self.errors.sort_by(|left, right| left.path.cmp(&right.path));
    }

    /// Returns the files in an unsupported format that no listed transcript replaces, in order.
    pub fn list_unreplaced_files(&self) -> Vec<&Path> {
        let is_listed =
            |path: &Path| self.files.binary_search_by(|listed| (*listed.file.path).cmp(path.as_os_str())).is_ok();
        let unreplaced = self.unsupported_files.iter().filter(|(_, replacement)| !is_listed(replacement));
        let mut paths: Vec<_> = unreplaced.map(|(path, _)| path.as_path()).collect();
        paths.sort_unstable();
        paths
    }
}

/// Returns a value that orders names by their first 16 bytes, which saves reading both for nearly every comparison.
fn build_sort_key(name: &OsStr) -> u128 {
    u128::from_be_bytes(std::array::from_fn(|index| name.as_encoded_bytes().get(index).copied().unwrap_or(0)))
}
