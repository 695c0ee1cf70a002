//! Changes to the daemon's own process: detaching, restarting and limits.

use std::os::fd::RawFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::unistd::{close, getpid, getsid, setsid};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::connection::MAX_CLIENTS;
use crate::fleet::{SessionIndex, SourceConfig};

/// Starts a new session, and changes to `/` unless a root of `index` is relative to `working_directory`.
///
/// It closes every descriptor but stdin, stdout and stderr, so it must run before the daemon opens a file.
pub fn detach_process(index: &SessionIndex, working_directory: Option<&Path>) -> std::io::Result<()> {
    // After a restart the process already leads its session, and `setsid` would fail.
    if getsid(None)? != getpid() {
        setsid()?;
    }
    close_inherited_descriptors();
    let find_roots = || index.iter_source_configs().map(SourceConfig::find_roots).collect::<Vec<_>>();
    let roots = find_roots();
    std::env::set_current_dir("/")?;
    working_directory.filter(|_| find_roots() != roots).map_or(Ok(()), std::env::set_current_dir)
}

/// The daemon would otherwise hold its caller's locks and pipes, as in `flock FILE construct daemon start`.
fn close_inherited_descriptors() {
    let entries = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let descriptors: Vec<RawFd> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for descriptor in descriptors.into_iter().filter(|descriptor| *descriptor > 2) {
        // This fails for the descriptor that `read_dir` opened, which is already closed.
        let _ = close(descriptor);
    }
}

/// Executes `program_path` with this process's arguments, which may be relative to `working_directory`.
pub fn restart_process(program_path: &Path, working_directory: Option<PathBuf>) -> anyhow::Error {
    let mut command = Command::new(program_path);
    command.args(std::env::args_os().skip(1));
    if let Some(directory) = working_directory.filter(|directory| directory.is_dir()) {
        command.current_dir(directory);
    }
    let error = anyhow::anyhow!("cannot execute {}: {}; run `daemon start`", program_path.display(), command.exec());
    tracing::error!("{error}");
    error
}

/// Under the usual `RLIMIT_NOFILE` of 256 or 1,024, [`MAX_CLIENTS`] would leave no descriptor for transcripts.
pub fn raise_fd_limit() {
    let limit = getrlimit(Resource::Nofile);
    let required_count = 4 * MAX_CLIENTS as u64;
    if limit.current.is_some_and(|current| current < required_count) {
        let current = Some(limit.maximum.map_or(required_count, |maximum| maximum.min(required_count)));
        let _ = setrlimit(Resource::Nofile, Rlimit { current, ..limit });
    }
}
