//! The result of `stat` on a transcript.

use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jiff::Timestamp;

use crate::cache::hash::hash_bytes;

const NANOS_PER_SECOND: i64 = 1_000_000_000;
/// An upper bound on the granularity of timestamps that have a fraction, and of those that do not.
const FINE_CLOCK_TICK: Duration = Duration::from_millis(20);
const COARSE_CLOCK_TICK: Duration = Duration::from_secs(2);

/// The fields of `stat` that identify a version of a file. The device is left out: its number changes across reboots.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct FileStat {
    pub size: u64,
    pub mtime_ns: i64,
    pub ctime_ns: i64,
    pub inode: u64,
    /// The birth time, or 0 if the file system has none. It distinguishes files that get the same inode in turn.
    pub btime_ns: i64,
}

/// A `stat` of a regular file.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Observation {
    pub stat: FileStat,
    /// Whether a later write could have the same ctime, and so leave `stat` unchanged.
    pub is_racy: bool,
}

/// What is at a transcript's path.
#[derive(Debug)]
pub(crate) enum FileStatus {
    Regular(Observation),
    Missing,
    /// Something other than a regular file, so the transcript no longer exists.
    Irregular(io::Error),
    /// `stat` failed, so the transcript may still exist.
    Unknown(io::Error),
}

/// Calls `stat` on `path`. `clock_tick` overrides the granularity of the file system's timestamps.
pub(crate) fn observe_file(path: &Path, clock_tick: Option<Duration>) -> FileStatus {
    let now = SystemTime::now();
    match fs::metadata(path) {
        Ok(metadata) if metadata.is_file() => {
            let stat = FileStat::from_metadata(&metadata);
            FileStatus::Regular(Observation { stat, is_racy: stat.is_racy(now, clock_tick) })
        }
        Ok(_) => FileStatus::Irregular(io::Error::other("it is not a regular file")),
        Err(error) => match error.kind() {
            ErrorKind::NotFound if path.is_symlink() => {
                FileStatus::Irregular(io::Error::other("it is a link to a missing file"))
            }
            ErrorKind::NotFound => FileStatus::Missing,
            ErrorKind::NotADirectory => FileStatus::Irregular(error),
            _ => FileStatus::Unknown(error),
        },
    }
}

impl FileStat {
    pub fn from_metadata(metadata: &Metadata) -> Self {
        let birth_time = metadata.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Self {
            size: metadata.size(),
            mtime_ns: to_nanos(metadata.mtime(), metadata.mtime_nsec()),
            ctime_ns: to_nanos(metadata.ctime(), metadata.ctime_nsec()),
            inode: metadata.ino(),
            btime_ns: birth_time.map_or(0, |time| time.as_nanos() as i64),
        }
    }

    /// Calls `stat` on `path` in `directory`. `None` means that only [`observe_file`] can tell its status.
    #[cfg(target_os = "linux")]
    pub(super) fn observe_regular_file(
        directory: &OwnedFd,
        path: &[u8],
        clock_tick: Option<Duration>,
    ) -> Option<Observation> {
        use rustix::fs::{AtFlags, FileType, StatxFlags, StatxTimestamp, statx};

        let now = SystemTime::now();
        let status = statx(directory, path, AtFlags::empty(), StatxFlags::BASIC_STATS | StatxFlags::BTIME).ok()?;
        let convert_time = |time: StatxTimestamp| to_nanos(time.tv_sec, time.tv_nsec.into());
        let has_birth_time = status.stx_mask & StatxFlags::BTIME.bits() != 0 && status.stx_btime.tv_sec >= 0;
        let stat = Self {
            size: status.stx_size,
            mtime_ns: convert_time(status.stx_mtime),
            ctime_ns: convert_time(status.stx_ctime),
            inode: status.stx_ino,
            btime_ns: if has_birth_time { convert_time(status.stx_btime) } else { 0 },
        };
        let is_regular = FileType::from_raw_mode(status.stx_mode.into()).is_file();
        is_regular.then(|| Observation { stat, is_racy: stat.is_racy(now, clock_tick) })
    }

    #[cfg(not(target_os = "linux"))]
    pub(super) fn observe_regular_file(_: &OwnedFd, _: &[u8], _: Option<Duration>) -> Option<Observation> {
        None
    }

    /// Returns it as an observation, given that it was just taken.
    pub fn observe_now(self) -> Observation {
        Observation { stat: self, is_racy: self.is_racy(SystemTime::now(), None) }
    }

    /// Whether `self` and `earlier` describe different files.
    pub fn is_other_file(&self, earlier: &Self) -> bool {
        (self.inode, self.btime_ns) != (earlier.inode, earlier.btime_ns)
    }

    /// Whether the file has changed since `earlier` in a way that an append cannot explain.
    pub fn is_modified_since(&self, earlier: &Self) -> bool {
        self.is_other_file(earlier) || (self != earlier && self.size <= earlier.size)
    }

    pub fn get_modified_time(&self) -> Timestamp {
        Timestamp::from_nanosecond(self.mtime_ns.into()).unwrap_or_default()
    }

    /// Returns the time from the ctime to `now`, or zero if the ctime is later.
    pub fn get_idle_time(&self, now: SystemTime) -> Duration {
        now.duration_since(self.get_change_time()).unwrap_or_default()
    }

    pub fn compute_hash(&self) -> u64 {
        let times = [self.mtime_ns, self.ctime_ns, self.btime_ns].map(i64::cast_unsigned);
        hash_bytes([self.size, self.inode, times[0], times[1], times[2]].map(u64::to_le_bytes).as_flattened())
    }

    fn get_change_time(&self) -> SystemTime {
        UNIX_EPOCH + Duration::from_nanos(self.ctime_ns.try_into().unwrap_or(0))
    }

    fn is_racy(&self, now: SystemTime, clock_tick: Option<Duration>) -> bool {
        let default_tick = if self.ctime_ns % NANOS_PER_SECOND == 0 { COARSE_CLOCK_TICK } else { FINE_CLOCK_TICK };
        let distance = now.duration_since(self.get_change_time()).unwrap_or_else(|future| future.duration());
        distance < clock_tick.unwrap_or(default_tick)
    }
}

fn to_nanos(seconds: i64, nanos: i64) -> i64 {
    seconds.wrapping_mul(NANOS_PER_SECOND).wrapping_add(nanos)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stat_is_racy_within_one_clock_tick_of_the_ctime() {
        let is_racy = |ctime_ms: i64, now_ms| {
            let stat = FileStat { ctime_ns: ctime_ms * 1_000_000, ..FileStat::default() };
            stat.is_racy(UNIX_EPOCH + Duration::from_millis(now_ms), None)
        };
        assert!(is_racy(5_001, 5_006));
        assert!(is_racy(5_006, 5_001));
        assert!(!is_racy(5_001, 5_021));
        assert!(is_racy(5_000, 6_500), "timestamps of whole seconds");
        assert!(!is_racy(900_001, 5_000), "a ctime far in the future");
    }
}
