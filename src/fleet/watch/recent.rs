//! Polls the transcripts that were modified most recently.

use std::cmp::Reverse;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashSet;
use jiff::Timestamp;

use crate::fleet::results::Changes;
use crate::fleet::session::Session;

/// One poll of this many takes under a millisecond.
const MAX_TRANSCRIPTS: usize = 256;

pub struct RecentTranscripts {
    transcripts: Vec<PolledTranscript>,
}

struct PolledTranscript {
    path: PathBuf,
    modified_at: Timestamp,
    /// Taken before the last refresh of `path`. It is `None` at first, so the first poll reports a change.
    version: Option<FileVersion>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct FileVersion {
    inode: u64,
    size: u64,
    ctime: (i64, i64),
}

impl RecentTranscripts {
    pub fn new<'a>(sessions: impl Iterator<Item = &'a Arc<Session>>) -> Self {
        let mut recent = Self { transcripts: Vec::new() };
        recent.add_sessions(sessions.collect());
        recent
    }

    pub fn apply_changes(&mut self, changes: &Changes) {
        if !changes.removed.is_empty() {
            let removed_paths: HashSet<_> = changes.removed.iter().flat_map(|session| iter_paths(session)).collect();
            self.transcripts.retain(|transcript| !removed_paths.contains(&transcript.path));
        }
        self.add_sessions(changes.updated.iter().collect());
    }

    /// Records the versions of the transcripts in `changed_paths`. If `is_poll_due`, adds the others that have changed.
    pub fn collect_changes(&mut self, is_poll_due: bool, changed_paths: &mut HashSet<PathBuf>) {
        for transcript in &mut self.transcripts {
            if is_poll_due || changed_paths.contains(&transcript.path) {
                let version = read_file_version(&transcript.path);
                if std::mem::replace(&mut transcript.version, version) != version {
                    changed_paths.insert(transcript.path.clone());
                }
            }
        }
    }

    fn add_sessions(&mut self, mut sessions: Vec<&Arc<Session>>) {
        if sessions.len() > MAX_TRANSCRIPTS {
            sessions.select_nth_unstable_by_key(MAX_TRANSCRIPTS, |session| Reverse(session.modified_at));
            sessions.truncate(MAX_TRANSCRIPTS);
        }
        let now = Timestamp::now();
        for session in sessions {
            // An mtime in the future would otherwise outrank every active transcript.
            let modified_at = session.modified_at.min(now);
            for path in iter_paths(session).take(MAX_TRANSCRIPTS) {
                match self.transcripts.iter_mut().find(|transcript| transcript.path.as_os_str() == path.as_os_str()) {
                    Some(transcript) => transcript.modified_at = modified_at,
                    None => self.transcripts.push(PolledTranscript { path: path.clone(), modified_at, version: None }),
                }
            }
        }
        self.transcripts.sort_by_key(|transcript| Reverse(transcript.modified_at));
        self.transcripts.truncate(MAX_TRANSCRIPTS);
    }
}

fn iter_paths(session: &Session) -> impl Iterator<Item = &PathBuf> {
    std::iter::once(&session.path).chain(&session.other_paths)
}

fn read_file_version(path: &Path) -> Option<FileVersion> {
    let metadata = path.metadata().ok()?;
    Some(FileVersion { inode: metadata.ino(), size: metadata.len(), ctime: (metadata.ctime(), metadata.ctime_nsec()) })
}
