//! The settings that a cache passes to each of its scans.

use std::fmt;
use std::time::{Duration, Instant, SystemTime};

use foldhash::HashMap;

use crate::cache::file::{FileStat, SharedPath};
use crate::cache::reader::DEFAULT_BLOCK_BYTES;
use crate::cache::report::Progress;

/// The minimum time between two idle verifications of one transcript.
const IDLE_VERIFICATION_INTERVAL: Duration = Duration::from_mins(10);

#[derive(Debug)]
pub struct ScanSettings {
    pub block_size: u64,
    /// Overrides the granularity of the file system's timestamps.
    pub clock_tick: Option<Duration>,
    pub progress_listener: Option<ProgressListener>,
    pub idle_schedule: Option<IdleSchedule>,
}

impl Default for ScanSettings {
    fn default() -> Self {
        Self { block_size: DEFAULT_BLOCK_BYTES, clock_tick: None, progress_listener: None, idle_schedule: None }
    }
}

pub struct ProgressListener(pub Box<dyn Fn(Progress) + Send + Sync>);

impl fmt::Debug for ProgressListener {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("ProgressListener")
    }
}

/// Decides when the remaining blocks of an idle transcript are verified at once.
#[derive(Debug)]
pub struct IdleSchedule {
    min_idle_time: Duration,
    verified_at: HashMap<SharedPath, Instant>,
}

impl IdleSchedule {
    pub fn new(min_idle_time: Duration) -> Self {
        Self { min_idle_time, verified_at: HashMap::default() }
    }

    /// Returns whether the transcript `key` is due, and if so records that it is verified now.
    pub fn claim_verification(&mut self, key: &SharedPath, stat: &FileStat) -> bool {
        self.verified_at.retain(|_, verified_at| verified_at.elapsed() < IDLE_VERIFICATION_INTERVAL);
        let is_due = stat.get_idle_time(SystemTime::now()) >= self.min_idle_time && !self.verified_at.contains_key(key);
        if is_due {
            self.verified_at.insert(key.clone(), Instant::now());
        }
        is_due
    }
}
