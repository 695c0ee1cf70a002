//! Where a source's transcripts are.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::cache::file::{resolve_existing_ancestor, resolve_key};
use crate::formats::{AnySource, Environment, RootSearch, TranscriptLocation};

/// A source, and where to look for its transcripts.
#[derive(Clone, Debug)]
pub struct SourceConfig {
    /// The source.
    pub source: AnySource,
    roots: RootSetting,
}

#[derive(Clone, Debug)]
enum RootSetting {
    Fixed(Vec<PathBuf>),
    Environment(Arc<Environment>),
}

impl SourceConfig {
    /// Looks in `roots`, such as `~/.claude/projects`.
    pub fn with_roots(source: AnySource, roots: Vec<PathBuf>) -> Self {
        Self { source, roots: RootSetting::Fixed(roots) }
    }

    /// Looks where `environment` says. The roots are evaluated again for each listing, since new ones can appear.
    pub fn from_environment(source: AnySource, environment: Arc<Environment>) -> Self {
        Self { source, roots: RootSetting::Environment(environment) }
    }

    /// Returns the roots, made absolute.
    pub fn find_roots(&self) -> RootSearch {
        let mut search = match &self.roots {
            RootSetting::Fixed(roots) => RootSearch { roots: roots.clone(), warnings: Vec::new() },
            RootSetting::Environment(environment) => self.source.0.find_roots(environment),
        };
        for root in &mut search.roots {
            if let Ok(absolute) = std::path::absolute(&root) {
                *root = absolute;
            }
        }
        search
    }

    /// Returns the distinct roots, and the warnings about them.
    pub(super) fn resolve_roots(&self) -> (Vec<Arc<Root>>, Vec<String>) {
        let search = self.find_roots();
        let mut roots: Vec<Arc<Root>> = Vec::new();
        for root in search.roots.iter().map(|path| Root::from_path(path)) {
            if roots.iter().all(|known| known.canonical != root.canonical) {
                roots.push(Arc::new(root));
            }
        }
        (roots, search.warnings)
    }
}

/// A root that the last listing looked for. It need not exist.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WatchRoot {
    /// Its source.
    pub source: AnySource,
    /// Its path, with the longest existing ancestor resolved.
    pub path: PathBuf,
}

/// A root with its links resolved.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Root {
    /// Only its parent is resolved, so that a source finds the files beside it even if it is a link.
    pub configured: PathBuf,
    pub canonical: PathBuf,
}

impl Root {
    fn from_path(path: &Path) -> Self {
        let configured = resolve_key(path);
        let canonical = if configured.is_symlink() { resolve_existing_ancestor(path) } else { configured.clone() };
        Self { configured, canonical }
    }

    /// Returns the part of `path` below the canonical root, which must be a prefix of it.
    pub fn get_relative_path<'a>(&self, path: &'a Path) -> &'a Path {
        // `strip_prefix` would parse every component of both paths.
        let remainder = path.as_os_str().as_bytes().get(self.canonical.as_os_str().len()..).unwrap_or_default();
        Path::new(OsStr::from_bytes(remainder.strip_prefix(b"/").unwrap_or(remainder)))
    }

    pub fn get_location<'a>(&'a self, path: &'a Path) -> TranscriptLocation<'a> {
        TranscriptLocation { root: &self.configured, relative_path: self.get_relative_path(path), path }
    }
}
