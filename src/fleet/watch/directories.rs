//! One watch for each directory that a scan reads.
//!
//! No watch is recursive, because a session's directory can hold a whole git worktree.

use std::collections::{BTreeSet, VecDeque};
use std::ffi::{OsStr, OsString};
use std::ops::Bound;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use foldhash::{HashMap, HashSet};
use notify::event::EventKindMask;
use notify::{Config, ErrorKind, PathOp, RecommendedWatcher, Watcher};

use super::event_queue::EventQueue;
use crate::fleet::index::SessionIndex;

const MAX_POLLED_DIRECTORIES: usize = 256;

/// notify stops at an operation that fails and returns the rest, so one large batch could take quadratic time.
const OPERATIONS_PER_BATCH: usize = 64;

/// A directory's device, inode and birth time, or `None` if it does not exist. An inode number alone can be reused.
type DirectoryId = Option<(u64, u64, Option<SystemTime>)>;

pub struct DirectoryWatcher {
    watcher: RecommendedWatcher,
    queue: Arc<Mutex<EventQueue>>,
    /// The directories to watch, existing or not. In byte order, the descendants of each are adjacent.
    directories: BTreeSet<OsString>,
    /// The roots, and other directories whose parent is not watched. No event reports that one has been created.
    polled_directories: HashMap<PathBuf, DirectoryId>,
}

impl DirectoryWatcher {
    /// Watches the directories of `index`. `wake` is called when an event is added to an empty queue.
    pub fn start_watcher(index: &SessionIndex, wake: impl Fn() + Send + 'static) -> notify::Result<Self> {
        let queue = Arc::<Mutex<EventQueue>>::default();
        let handler_queue = Arc::clone(&queue);
        let handle_event = move |event| {
            let mut queue = lock_queue(&handler_queue);
            let was_empty = queue.is_empty();
            queue.push_event(event);
            drop(queue);
            if was_empty {
                wake();
            }
        };
        // `CORE` excludes reads, with which each refresh would trigger the next.
        let watcher = RecommendedWatcher::new(handle_event, Config::default().with_event_kinds(EventKindMask::CORE))?;
        let mut directory_watcher =
            Self { watcher, queue, directories: BTreeSet::new(), polled_directories: HashMap::default() };
        directory_watcher.update_watches(index)?;
        Ok(directory_watcher)
    }

    pub fn has_events(&self) -> bool {
        !lock_queue(&self.queue).is_empty()
    }

    /// Makes the watches match the directories of `index`. Returns those that were added.
    pub fn update_watches(&mut self, index: &SessionIndex) -> notify::Result<Vec<PathBuf>> {
        let roots: Vec<_> = index.list_roots().into_iter().map(|root| root.path).collect();
        let directories: BTreeSet<_> =
            index.list_directories().into_iter().chain(roots.clone()).map(PathBuf::into_os_string).collect();

        let is_top_level = |path: &&Path| path.parent().is_none_or(|parent| !directories.contains(parent.as_os_str()));
        let top_level_directories = directories.iter().map(Path::new).filter(is_top_level).map(Path::to_owned);
        let polled_paths = roots.into_iter().chain(top_level_directories).take(MAX_POLLED_DIRECTORIES);
        let attach_id = |path: PathBuf| {
            let id = self.polled_directories.get(&path).copied().unwrap_or_else(|| read_directory_id(&path));
            (path, id)
        };
        self.polled_directories = polled_paths.map(attach_id).collect();

        let added_directories: Vec<_> = directories.difference(&self.directories).map(PathBuf::from).collect();
        let removals = self.directories.difference(&directories).map(PathOp::unwatch);
        let operations = removals.chain(added_directories.iter().map(PathOp::watch_non_recursive)).collect();
        self.directories = directories;
        self.apply_operations(operations)?;
        Ok(added_directories)
    }

    /// Adds to `changed_paths` the paths of the queued events and, if `is_poll_due`, the polled directories that changed.
    ///
    /// Returns whether those are all the changes, which they are not if events were lost.
    pub fn collect_changes(&mut self, is_poll_due: bool, changed_paths: &mut HashSet<PathBuf>) -> notify::Result<bool> {
        let EventQueue { written_paths, mut replaced_paths, has_overflowed } =
            std::mem::take(&mut *lock_queue(&self.queue));
        for (path, id) in &mut self.polled_directories {
            if is_poll_due || replaced_paths.contains(path) {
                let current_id = read_directory_id(path);
                if std::mem::replace(id, current_id) != current_id {
                    replaced_paths.insert(path.clone());
                }
            }
        }

        // A watch follows its inode, so it is renewed wherever a path may now name another directory.
        let stale_directories: BTreeSet<_> = if has_overflowed {
            self.directories.iter().collect()
        } else {
            replaced_paths.iter().flat_map(|path| self.iter_subtree(path)).collect()
        };
        let operations = stale_directories.iter().map(PathOp::watch_non_recursive).collect();
        changed_paths.extend(stale_directories.into_iter().map(PathBuf::from));
        changed_paths.extend(written_paths.into_iter().chain(replaced_paths));
        self.apply_operations(operations)?;
        Ok(!has_overflowed)
    }

    /// Returns the watched directories that are `path` or below it.
    fn iter_subtree(&self, path: &Path) -> impl Iterator<Item = &OsString> {
        let prefix = path.join("").into_os_string();
        let descendants = self
            .directories
            .range::<OsStr, _>((Bound::Excluded(&*prefix), Bound::Unbounded))
            .take_while(move |directory| directory.as_encoded_bytes().starts_with(prefix.as_encoded_bytes()));
        self.directories.get(path.as_os_str()).into_iter().chain(descendants)
    }

    /// Fails only if a directory that can be listed cannot be watched.
    fn apply_operations(&mut self, mut operations: VecDeque<PathOp>) -> notify::Result<()> {
        while !operations.is_empty() {
            let batch = operations.drain(..operations.len().min(OPERATIONS_PER_BATCH)).collect();
            let Err(error) = self.watcher.update_paths(batch) else { continue };
            let is_refusal = match &error.origin {
                Some(PathOp::Watch(path, _)) => {
                    !matches!(error.source.kind, ErrorKind::PathNotFound) && path.read_dir().is_ok()
                }
                Some(_) => false,
                None => true,
            };
            if is_refusal {
                return Err(error.source);
            }
            error.remaining.into_iter().rev().for_each(|operation| operations.push_front(operation));
        }
        Ok(())
    }
}

fn read_directory_id(path: &Path) -> DirectoryId {
    path.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino(), metadata.created().ok()))
}

fn lock_queue(queue: &Mutex<EventQueue>) -> MutexGuard<'_, EventQueue> {
    queue.lock().unwrap_or_else(PoisonError::into_inner)
}
