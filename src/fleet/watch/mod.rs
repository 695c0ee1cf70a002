//! Tells the owner of a [`SessionIndex`] when to refresh it, and which paths.
//!
//! File events find most changes. Polling finds those that raise none: on macOS, appends to a file that its writer keeps
//! open, and anywhere, changes behind a symbolic link.

mod directories;
mod event_queue;
mod recent;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use foldhash::HashSet;
use tracing::warn;

use self::directories::DirectoryWatcher;
use self::recent::RecentTranscripts;
use super::index::SessionIndex;
use super::results::Changes;

const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// The bounds of the pause after a refresh of paths. There is no pause before the first one.
const MIN_DEBOUNCE_INTERVAL: Duration = Duration::from_millis(50);
const MAX_DEBOUNCE_INTERVAL: Duration = Duration::from_millis(250);

/// Within its bounds, a pause is this many times as long as the refresh before it, so refreshes take 5% of the time.
const PAUSE_FACTOR: u32 = 19;

/// With more changed paths than this, everything is refreshed.
const MAX_CHANGED_PATHS: usize = 4096;

/// How changes are detected. The modes other than the default let tests exercise one mechanism at a time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum WatchMode {
    /// File events, and polling of recently active transcripts
    #[default]
    Auto,
    /// File events only
    Events,
    /// Polling of recently active transcripts only
    Recent,
    /// Polling of every transcript, as when the system refuses the watches
    Poll,
}

/// What a refresh has to cover.
#[derive(Debug, PartialEq, Eq)]
pub enum RefreshScope {
    /// Every transcript.
    All,
    /// These files and directories.
    Paths(Vec<PathBuf>),
}

/// Detects changes to the files of an index.
pub struct IndexWatcher {
    directories: Option<DirectoryWatcher>,
    recent: Option<RecentTranscripts>,
    /// The paths that have changed, or may have changed before they were watched.
    changed_paths: HashSet<PathBuf>,
    next_poll_at: Instant,
    /// Set while full refreshes replace file events.
    next_full_refresh_at: Option<Instant>,
    paused_until: Instant,
}

impl IndexWatcher {
    /// Watches the directories that `index` last listed. The caller must then refresh all of it.
    ///
    /// `wake` is called from another thread when an event has moved [`get_deadline`](Self::get_deadline) forward.
    pub fn start_watcher(index: &SessionIndex, mode: WatchMode, wake: impl Fn() + Send + 'static) -> Self {
        let now = Instant::now();
        let mut watcher = Self {
            directories: None,
            recent: (mode != WatchMode::Events).then(|| RecentTranscripts::new(index.iter_sessions())),
            changed_paths: HashSet::default(),
            next_poll_at: now,
            next_full_refresh_at: (mode == WatchMode::Poll).then_some(now),
            paused_until: now,
        };
        if let WatchMode::Auto | WatchMode::Events = mode {
            match DirectoryWatcher::start_watcher(index, wake) {
                Ok(directories) => watcher.directories = Some(directories),
                Err(error) => watcher.fall_back_to_polling(&error),
            }
        }
        watcher
    }

    /// Returns when to call [`take_changes`](Self::take_changes).
    pub fn get_deadline(&self) -> Instant {
        if !self.changed_paths.is_empty() || self.directories.as_ref().is_some_and(DirectoryWatcher::has_events) {
            self.paused_until
        } else {
            self.paused_until.max(self.next_poll_at)
        }
    }

    /// Returns what has to be refreshed now, if anything.
    pub fn take_changes(&mut self) -> Option<RefreshScope> {
        let now = Instant::now();
        if now < self.get_deadline() {
            return None;
        }
        let is_poll_due = now >= self.next_poll_at;
        if is_poll_due {
            self.next_poll_at = now + POLL_INTERVAL;
        }

        let mut paths = std::mem::take(&mut self.changed_paths);
        let is_complete = match &mut self.directories {
            Some(directories) => directories.collect_changes(is_poll_due, &mut paths).unwrap_or_else(|error| {
                self.fall_back_to_polling(&error);
                false
            }),
            None => self.next_full_refresh_at.is_none_or(|refresh_at| now < refresh_at),
        };
        if let Some(recent) = &mut self.recent {
            recent.collect_changes(is_poll_due, &mut paths);
        }

        if !is_complete || paths.len() > MAX_CHANGED_PATHS {
            self.paused_until = now + MAX_DEBOUNCE_INTERVAL;
            Some(RefreshScope::All)
        } else {
            (!paths.is_empty()).then(|| RefreshScope::Paths(paths.into_iter().collect()))
        }
    }

    /// Follows the `changes` of a refresh of `index` that covered `scope` and took `elapsed`. Call it after every one.
    pub fn record_refresh(&mut self, index: &SessionIndex, scope: &RefreshScope, changes: &Changes, elapsed: Duration) {
        let now = Instant::now();
        let pause = elapsed.saturating_mul(PAUSE_FACTOR);
        match (scope, &mut self.next_full_refresh_at) {
            (RefreshScope::Paths(_), _) => {
                // An event for an unrelated file, such as `pty.log`, must not delay the transcript's.
                let has_changes = !changes.updated.is_empty() || !changes.removed.is_empty();
                let min_pause = if has_changes { MIN_DEBOUNCE_INTERVAL } else { Duration::ZERO };
                self.paused_until = now + pause.clamp(min_pause, MAX_DEBOUNCE_INTERVAL);
            }
            (RefreshScope::All, Some(refresh_at)) => *refresh_at = now + pause,
            (RefreshScope::All, None) => {}
        }
        if let Some(recent) = &mut self.recent {
            recent.apply_changes(changes);
        }
        if changes.has_directory_changes
            && let Some(directories) = &mut self.directories
        {
            match directories.update_watches(index) {
                Ok(added_directories) => self.changed_paths.extend(added_directories),
                Err(error) => self.fall_back_to_polling(&error),
            }
        }
    }

    /// Releases every watch, since the user's other programs share the system's limit.
    fn fall_back_to_polling(&mut self, error: &notify::Error) {
        warn!("cannot watch for file events, so changes are found by polling and may be reported later: {error}");
        self.directories = None;
        self.next_full_refresh_at = Some(Instant::now());
    }
}
