//! [`Cache`], the entry point of the engine.

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::file::resolve_key;
use super::fold::Fold;
use super::line_offset::find_line_offset;
use super::report::{Progress, ReadError, Report};
use super::scan::{IdleSchedule, ProgressListener, Scan, ScanSettings, Transcripts};
use super::store::{Store, StoreError};
use super::write_back::WriteBackCache;

/// Folds transcripts, reading only what was appended since their checkpoints.
///
/// A failure of the database never fails a scan: it costs time, and adds a [`Warning`](super::Warning) to the
/// [`Report`]. Any number of threads and processes may each have a `Cache` on the same file.
#[derive(Debug, Default)]
pub struct Cache {
    rows: WriteBackCache,
    settings: ScanSettings,
}

impl Cache {
    /// Keeps checkpoints in the SQLite file `database`. The first scan creates it and its directory, for the owner only.
    pub fn new(database: impl Into<PathBuf>) -> Self {
        Self { rows: WriteBackCache::new(database.into()), settings: ScanSettings::default() }
    }

    /// Keeps checkpoints only for as long as this value lives.
    pub fn in_memory() -> Self {
        Self::default()
    }

    /// Calls `listener`, from any thread, once a scan has planned its reads and then after each read.
    #[must_use]
    pub fn with_progress(mut self, listener: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.settings.progress_listener = Some(ProgressListener(Box::new(listener)));
        self
    }

    /// Verifies the remaining blocks of a long transcript in one scan, once it has been unchanged for `min_idle_time`.
    ///
    /// This happens at most once in 10 minutes for each transcript. It suits a daemon, which has time between requests.
    #[must_use]
    pub fn with_idle_verification(mut self, min_idle_time: Duration) -> Self {
        self.settings.idle_schedule = Some(IdleSchedule::new(min_idle_time));
        self
    }

    /// Overrides the granularity of the file system's timestamps, for tests.
    ///
    /// The default is 20 ms, or 2 s where timestamps have no fraction. With too small a `tick`, a rewrite that keeps a
    /// file's size can go undetected.
    #[must_use]
    pub fn with_clock_tick(mut self, tick: Duration) -> Self {
        self.settings.clock_tick = Some(tick);
        self
    }

    /// Overrides the size of the blocks that are checksummed, for tests. The default is 1 MiB.
    #[must_use]
    pub fn with_block_size(mut self, byte_count: NonZero<u32>) -> Self {
        self.settings.block_size = byte_count.get().into();
        self
    }

    /// Folds `paths` and saves their checkpoints. Returns each one's state, in order.
    ///
    /// A missing file has the default state. The call blocks, and reads on every core. To run several folds, or to
    /// save less often, use [`begin`](Cache::begin).
    pub fn scan<F: Fold>(&mut self, fold: &F, paths: &[PathBuf]) -> (Vec<Result<F::State, ReadError>>, Report) {
        let mut scan = self.begin();
        let states = scan.fold(fold, Transcripts { paths, roots: &[] });
        (states, scan.commit())
    }

    /// Starts a scan.
    pub fn begin(&mut self) -> Scan<'_> {
        Scan::new(&mut self.rows, &mut self.settings)
    }

    /// Returns the byte offset of the non-blank line `line_index`, counted from 0, or `None` past the end of the file.
    ///
    /// With a checkpoint of any fold, it reads about 1 MiB, and from there whatever the checkpoint does not cover.
    /// A missing file has no lines.
    ///
    /// # Errors
    /// If the file cannot be read, or ends in `.zst`.
    pub fn find_line_offset(&self, path: impl AsRef<Path>, line_index: u64) -> Result<Option<u64>, ReadError> {
        let path = path.as_ref();
        find_line_offset(&self.rows, path, line_index).map_err(|cause| ReadError { path: path.to_owned(), cause })
    }

    /// Deletes the rows of the transcript at `path` and all of its text, whether or not the file still exists.
    ///
    /// Returns how many checkpoints it had: one for each fold.
    ///
    /// # Errors
    /// If the database is locked, cannot be written, or is another program's.
    pub fn remove(&mut self, path: impl AsRef<Path>) -> Result<u64, StoreError> {
        self.rows.remove_file(resolve_key(path.as_ref()).as_os_str())
    }

    /// Deletes every checkpoint, and leaves none of their text in the file. Returns how many there were.
    ///
    /// # Errors
    /// If the database is locked, cannot be written, or is another program's.
    pub fn clear(&mut self) -> Result<u64, StoreError> {
        self.rows.clear_rows()
    }

    /// Returns how many checkpoints the database holds.
    ///
    /// # Errors
    /// If it exists and cannot be read.
    pub fn rows(&self) -> Result<u64, StoreError> {
        self.rows.count_stored_rows()
    }

    /// Returns the database file, unless the cache is in memory.
    pub fn path(&self) -> Option<&Path> {
        self.rows.store.as_ref().map(Store::get_path)
    }
}
