//! A transcript's key in the store: the canonical path of its directory, plus its name.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;

use crate::parallel;

const RESOLVE_BATCH_SIZE: usize = 128;

/// A path that is cheap to clone, and that compares and hashes as bytes.
pub(crate) type SharedPath = Arc<OsStr>;

/// A transcript to scan.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct TranscriptFile {
    /// The route by which it is opened, and named in messages.
    pub path: SharedPath,
    /// Its key in the store.
    pub key: SharedPath,
}

impl TranscriptFile {
    pub fn get_path(&self) -> &Path {
        Path::new(&self.path)
    }
}

/// Returns the absolute form of `path`, with the links in its longest existing ancestor resolved.
pub(crate) fn resolve_existing_ancestor(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let resolve_ancestor = |ancestor: &Path| {
        let mut resolved = ancestor.canonicalize().ok()?;
        resolved.extend(path.strip_prefix(ancestor).ok()?);
        Some(resolved)
    };
    path.ancestors().find_map(resolve_ancestor).unwrap_or(path)
}

/// Returns the key of the transcript at `path`, which need not exist.
pub(crate) fn resolve_key(path: &Path) -> PathBuf {
    match (path.parent(), path.file_name()) {
        (Some(directory), Some(name)) => resolve_existing_ancestor(&Path::new(".").join(directory)).join(name),
        _ => resolve_existing_ancestor(path),
    }
}

/// Pairs each of `paths` with its key. Sibling directories share the resolution of their parent.
pub(crate) fn resolve_files(paths: &[impl AsRef<Path> + Sync]) -> Vec<TranscriptFile> {
    let mut grandparents = HashMap::default();
    for (grandparent, ..) in paths.iter().filter_map(|path| split_path(path.as_ref())) {
        grandparents
            .entry(grandparent.as_os_str())
            .or_insert_with(|| resolve_existing_ancestor(&Path::new(".").join(grandparent)));
    }
    parallel::map_items(paths, RESOLVE_BATCH_SIZE, |path| {
        let path = path.as_ref();
        let key_without_link = split_path(path).and_then(|(grandparent, directory_name, file_name)| {
            let directory = grandparents.get(grandparent.as_os_str())?.join(directory_name);
            (!directory.is_symlink()).then(|| directory.join(file_name))
        });
        let key = key_without_link.unwrap_or_else(|| resolve_key(path));
        let path = SharedPath::from(path.as_os_str());
        TranscriptFile { key: if *path == *key { Arc::clone(&path) } else { key.as_os_str().into() }, path }
    })
}

/// Splits `path` into its grandparent, its directory's name and its own name.
fn split_path(path: &Path) -> Option<(&Path, &OsStr, &OsStr)> {
    let directory = path.parent()?;
    Some((directory.parent()?, directory.file_name()?, path.file_name()?))
}
