//! File events that have been received and not yet handled.

use std::path::PathBuf;

use foldhash::HashSet;
use notify::event::ModifyKind;
use notify::{Event, EventKind};

/// The default length of inotify's own queue.
const MAX_QUEUED_PATHS: usize = 16_384;

#[derive(Default)]
pub struct EventQueue {
    /// Files that were written.
    pub written_paths: HashSet<PathBuf>,
    /// Paths that were created, removed, renamed or given other attributes. Any of them may be a directory.
    pub replaced_paths: HashSet<PathBuf>,
    /// Whether events were lost.
    pub has_overflowed: bool,
}

impl EventQueue {
    pub fn is_empty(&self) -> bool {
        self.written_paths.is_empty() && self.replaced_paths.is_empty() && !self.has_overflowed
    }

    pub fn push_event(&mut self, event: notify::Result<Event>) {
        let is_full = self.written_paths.len() + self.replaced_paths.len() >= MAX_QUEUED_PATHS;
        match event {
            Ok(event) if !is_full && !event.need_rescan() => match event.kind {
                EventKind::Modify(ModifyKind::Data(_)) => self.written_paths.extend(event.paths),
                _ => self.replaced_paths.extend(event.paths),
            },
            _ => self.has_overflowed = true,
        }
    }
}
