//! The advisory lock by which our own processes wait for each other, for longer than they wait for another program.
//!
//! It is an `flock` on the database's directory. Closing a second descriptor of the database itself would release
//! SQLite's POSIX locks, and a separate lock file could not be created on a full or read-only disk.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::{Duration, Instant};

const LOCK_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_INTERVAL: Duration = Duration::from_millis(1);

#[derive(Clone, Copy)]
pub(super) enum LockMode {
    Shared,
    Exclusive,
}

/// Whether another scan holds the lock now.
pub(super) fn is_lock_held(database: &Path) -> bool {
    open_directory(database).is_some_and(|directory| matches!(directory.try_lock(), Err(TryLockError::WouldBlock)))
}

fn open_directory(database: &Path) -> Option<File> {
    File::open(database.parent().filter(|directory| directory.is_dir())?).ok()
}

/// Returns a guard, or `None` after a timeout or where `flock` is unsupported. SQLite's locks then decide alone.
pub(super) fn acquire_lock(database: &Path, mode: LockMode) -> Option<File> {
    let directory = open_directory(database)?;
    let deadline = Instant::now() + LOCK_TIMEOUT;
    loop {
        let attempt = match mode {
            LockMode::Shared => directory.try_lock_shared(),
            LockMode::Exclusive => directory.try_lock(),
        };
        match attempt {
            Ok(()) => return Some(directory),
            Err(TryLockError::WouldBlock) if Instant::now() < deadline => std::thread::sleep(RETRY_INTERVAL),
            Err(_) => return None,
        }
    }
}
