//! Serves derived state over a Unix socket, in construct's protocol. It is the only module that uses tokio.
//!
//! One thread, the `scanner`, owns the index and does all file I/O. Each `connection` is a task that sends it requests,
//! so no client can delay a scan, and no scan can delay a `ping`.

mod connection;
pub mod control;
mod instance;
mod log;
mod process;
mod rpc;
mod scan_log;
mod scanner;
mod server;
mod sessions;
mod transport;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::Mode;
use rustix::process::umask;

use self::connection::StopRequest;
use self::instance::InstanceLock;
use self::process::{detach_process, raise_fd_limit, restart_process};
pub use self::scanner::ScannerConfig;
use crate::sanitize::sanitize_text;

pub struct DaemonConfig {
    /// An absolute path.
    pub socket_path: PathBuf,
    /// An absolute path.
    pub log_path: PathBuf,
    /// Whether to leave the terminal's session, and log to the file only.
    pub detach: bool,
    pub scanner: ScannerConfig,
}

/// How [`run_daemon`] ended.
pub enum DaemonExit {
    Stopped,
    AlreadyRunning,
}

/// Runs the daemon until it is told to stop. On `daemon.restart` it replaces this process, and does not return.
pub fn run_daemon(config: DaemonConfig) -> Result<DaemonExit> {
    // Read at startup: once an upgrade has replaced the file, the system no longer reports its path.
    let program_path = std::env::current_exe().context("cannot find this program's own file")?;
    let working_directory = std::env::current_dir().ok();
    if config.detach {
        detach_process(&config.scanner.index, working_directory.as_deref())
            .context("cannot detach from the terminal")?;
    }
    umask(Mode::from_bits_truncate(0o077));
    raise_fd_limit();
    let Some(instance) = InstanceLock::acquire_lock(&config.socket_path)? else {
        return Ok(DaemonExit::AlreadyRunning);
    };
    log::init_logging(&config.log_path, !config.detach)?;

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(server::run_server(instance, config.scanner, program_path.clone()));
    runtime.shutdown_background();
    match result? {
        StopRequest::Shutdown => Ok(DaemonExit::Stopped),
        StopRequest::Restart => Err(restart_process(&program_path, working_directory)),
    }
}

/// Logs why a detached daemon could not start. After `daemon.restart`, no process reads its stderr.
pub fn log_startup_error(log_path: &Path, error: &dyn std::fmt::Display) {
    if log::init_logging(log_path, false).is_ok() {
        tracing::error!("cannot start: {}", sanitize_text(error));
    }
}
