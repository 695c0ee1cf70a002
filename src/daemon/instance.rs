//! Keeps a daemon the only one on its socket, by holding a lock on a file beside it.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, FileExt, FileTypeExt, MetadataExt, PermissionsExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::net::UnixListener;

use super::rpc::DaemonStatus;

/// [`read_lock_info`] holds the lock briefly, so one failed attempt does not show that a daemon is running.
const LOCK_ATTEMPTS: usize = 10;
const LOCK_RETRY_INTERVAL: Duration = Duration::from_millis(10);

/// The lock, held until this is dropped or the process ends.
///
/// The file is never removed, since two daemons could then each lock one.
pub struct InstanceLock {
    file: File,
    socket_path: PathBuf,
    is_ready: AtomicBool,
}

/// Removes a socket file on drop, unless it has been replaced.
pub struct SocketGuard {
    pub path: PathBuf,
    inode: u64,
}

/// Returns `None` if no daemon holds the lock of `socket_path`, and otherwise what it wrote to the lock file.
pub fn read_lock_info(socket_path: &Path) -> Result<Option<DaemonStatus>> {
    let path = get_lock_path(socket_path);
    let file = match File::open(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        result => result.with_context(|| format!("cannot open {}", path.display()))?,
    };
    let is_held = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
    Ok(is_held.then(|| serde_json::from_reader(&file).unwrap_or_default()))
}

impl InstanceLock {
    /// Returns `None` if another daemon holds the lock.
    pub fn acquire_lock(socket_path: &Path) -> Result<Option<Self>> {
        let path = get_lock_path(socket_path);
        let format_context = || format!("cannot lock {}; choose another directory with --socket", path.display());
        let file = create_parent_directory(&path)
            .and_then(|()| OpenOptions::new().write(true).create(true).truncate(false).open(&path))
            .with_context(format_context)?;
        for _ in 0..LOCK_ATTEMPTS {
            match file.try_lock() {
                Ok(()) => {
                    let instance = Self { file, socket_path: socket_path.to_owned(), is_ready: AtomicBool::new(false) };
                    instance.write_lock_info();
                    return Ok(Some(instance));
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_RETRY_INTERVAL),
                Err(TryLockError::Error(error)) => return Err(error).with_context(format_context),
            }
        }
        Ok(None)
    }

    pub fn get_status(&self) -> DaemonStatus {
        DaemonStatus { pid: Some(std::process::id()), ready: self.is_ready.load(Ordering::Relaxed) }
    }

    pub fn mark_ready(&self) {
        self.is_ready.store(true, Ordering::Relaxed);
        self.write_lock_info();
    }

    /// Records the status for when the daemon does not answer. This fails on a full disk, which is not an error.
    fn write_lock_info(&self) {
        // One write of a fixed length never leaves the file empty.
        let line = format!("{:63}\n", serde_json::json!(self.get_status()).to_string());
        let _ = self.file.write_all_at(line.as_bytes(), 0);
    }

    /// Whether other processes can still find this daemon, both by its socket and by its lock file.
    pub fn is_reachable(&self, socket: &SocketGuard) -> bool {
        socket.matches_file() && self.file.metadata().is_ok_and(|metadata| metadata.nlink() > 0)
    }

    /// Binds the socket, replacing one that a dead daemon left.
    pub fn bind_socket(&self) -> Result<(UnixListener, SocketGuard)> {
        let path = &self.socket_path;
        if let Ok(metadata) = path.symlink_metadata() {
            let is_stale = metadata.file_type().is_socket()
                && UnixStream::connect(path).is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused);
            if !is_stale {
                bail!("{} is in use by something else; choose another path with --socket", path.display());
            }
            fs::remove_file(path).with_context(|| format!("cannot remove the stale socket {}", path.display()))?;
        }
        let listener = UnixListener::bind(path).with_context(|| {
            format!("cannot listen on {}; choose another or a shorter path with --socket", path.display())
        })?;
        fs::set_permissions(path, Permissions::from_mode(0o600))?;
        Ok((listener, SocketGuard { path: path.clone(), inode: path.metadata()?.ino() }))
    }
}

impl SocketGuard {
    fn matches_file(&self) -> bool {
        self.path.metadata().is_ok_and(|metadata| metadata.ino() == self.inode)
    }
}

impl Drop for SocketGuard {
    fn drop(&mut self) {
        if self.matches_file() {
            let _ = fs::remove_file(&self.path);
        }
    }
}

pub fn create_parent_directory(path: &Path) -> std::io::Result<()> {
    path.parent().map_or(Ok(()), |directory| DirBuilder::new().recursive(true).mode(0o700).create(directory))
}

fn get_lock_path(socket_path: &Path) -> PathBuf {
    socket_path.with_added_extension("lock")
}
