//! Read-only access to one source's sessions and directories.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::state::SourceIndex;
use crate::fleet::discovery::list_roots;
use crate::fleet::session::Session;

impl SourceIndex {
    /// Whether it has a session, or may have one that could not be read.
    pub fn is_active(&self) -> bool {
        self.was_nonempty
    }

    /// Whether no transcript is indexed.
    pub fn is_empty(&self) -> bool {
        self.table.count_files() == 0
    }

    /// Returns what [`is_active`](Self::is_active) would after a refresh.
    pub fn probe_files(&self) -> bool {
        let listing = list_roots(&self.config.source, &self.config.resolve_roots().0);
        !listing.files.is_empty() || !listing.errors.is_empty()
    }

    pub fn iter_sessions(&self) -> impl Iterator<Item = &Arc<Session>> {
        self.table.iter_entries().filter_map(|entry| entry.session.as_ref())
    }

    pub fn find_session_by_path(&self, path: &Path) -> Option<&Arc<Session>> {
        let entry = &self.table[self.find_file(path)?];
        let has_transcript =
            |session: &&Arc<Session>| session.other_paths.iter().any(|path| path == entry.listed.file.get_path());
        entry.session.as_ref().or_else(|| self.iter_sessions().find(has_transcript))
    }

    pub fn list_session_ids(&self) -> Vec<&str> {
        let mut session_ids: Vec<_> = self.table.iter_entries().map(|entry| &*entry.session_id).collect();
        if self.config.source.get_info().merges_transcripts {
            session_ids.sort_unstable();
            session_ids.dedup();
        }
        session_ids
    }

    /// Returns each directory whose entries a scan reads. One may be repeated.
    pub fn iter_directories(&self) -> impl Iterator<Item = PathBuf> {
        let listed_files = self.table.iter_entries().map(|entry| &entry.listed);
        let transcripts = listed_files.filter(|listed| listed.is_in_session_directory).map(|listed| &listed.file.path);
        let parents = transcripts.chain(self.metadata.iter_paths()).filter_map(|path| Path::new(path).parent());
        self.directories.iter().map(Path::new).chain(parents).map(Path::to_owned)
    }
}
