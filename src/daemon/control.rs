//! Starts, queries and stops a daemon from another process.
//!
//! A daemon is ours only if it holds our lock, so a mistaken `--socket` cannot stop the full construct daemon.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::{Value, json};

use super::instance::read_lock_info;
pub use super::rpc::DaemonStatus;
use super::rpc::STATUS_METHOD;
use super::server::SHUTDOWN_TIMEOUT;

const START_TIMEOUT: Duration = Duration::from_mins(1);
const STOP_TIMEOUT: Duration = SHUTDOWN_TIMEOUT.saturating_add(Duration::from_secs(10));
const REQUEST_TIMEOUT: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(5);

pub struct StartOutcome {
    pub status: DaemonStatus,
    /// Whether this call started the daemon.
    pub is_new: bool,
}

/// The result of querying a daemon that holds the lock.
struct Probe {
    status: DaemonStatus,
    has_replied: bool,
}

/// Returns the status of the daemon on `socket_path`, or `None` if there is none.
pub fn query_status(socket_path: &Path) -> Result<Option<DaemonStatus>> {
    Ok(probe_daemon(socket_path)?.map(|probe| probe.status))
}

/// Ensures that a daemon serves `socket_path`, and waits for its first scan. A scan that takes longer is not an error.
///
/// `launcher` runs a detached daemon, which exits with success if another holds the lock.
pub fn start_daemon(socket_path: &Path, mut launcher: Command, on_poll: impl Fn()) -> Result<StartOutcome> {
    launcher.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
    let deadline = Instant::now() + START_TIMEOUT;
    let mut child: Option<Child> = None;
    loop {
        let has_timed_out = Instant::now() >= deadline;
        let probe = probe_daemon(socket_path)?;
        if let Some(Probe { status, has_replied: true }) = probe
            && (status.ready || has_timed_out)
        {
            let is_new = child.as_ref().is_some_and(|child| status.pid == Some(child.id()));
            if let Some(mut redundant_child) = child.filter(|_| !is_new && status.pid.is_some()) {
                // It could otherwise acquire the lock after an immediate `stop`.
                redundant_child.kill().and_then(|()| redundant_child.wait())?;
            }
            return Ok(StartOutcome { status, is_new });
        }
        match child.as_mut().map(Child::try_wait).transpose()? {
            Some(Some(exit_status)) if !exit_status.success() => {
                let mut cause = String::new();
                child.and_then(|child| child.stderr).map(|mut stderr| stderr.read_to_string(&mut cause));
                bail!("the daemon died ({exit_status}): {}", cause.trim().trim_start_matches("error: "));
            }
            Some(Some(_)) => child = None,
            None if probe.is_none() => child = Some(launcher.spawn().context("cannot run the daemon")?),
            _ => {}
        }
        if has_timed_out {
            bail!("the daemon did not answer on {} within {START_TIMEOUT:?}; see its log", socket_path.display());
        }
        on_poll();
        std::thread::sleep(POLL_INTERVAL);
    }
}

/// Stops the daemon on `socket_path` and waits until it has saved. Returns whether there was one.
pub fn stop_daemon(socket_path: &Path) -> Result<bool> {
    let deadline = Instant::now() + STOP_TIMEOUT;
    let mut was_running = false;
    let mut stopping_pid = None;
    while let Some(lock_info) = read_lock_info(socket_path)? {
        was_running = true;
        match stopping_pid {
            None => {
                stopping_pid =
                    send_request(socket_path, "daemon.shutdown").and_then(|reply| reply["result"]["pid"].as_u64())
            }
            // Another daemon has started since.
            Some(pid) if lock_info.pid.is_some_and(|lock_pid| u64::from(lock_pid) != pid) => break,
            Some(_) => {}
        }
        if Instant::now() >= deadline {
            bail!(
                "the daemon on {} did not stop within {STOP_TIMEOUT:?}; kill the pid that `daemon status` prints",
                socket_path.display()
            );
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    Ok(was_running)
}

/// Prefers the daemon's reply to its lock file, which is empty on a full disk.
fn probe_daemon(socket_path: &Path) -> Result<Option<Probe>> {
    if read_lock_info(socket_path)?.is_none() {
        return Ok(None);
    }
    let reply = send_request(socket_path, STATUS_METHOD);
    let status = match reply.as_ref().and_then(|reply| DaemonStatus::deserialize(&reply["result"]).ok()) {
        Some(status) => Some(status),
        // Read again: a daemon that has replied has also overwritten its predecessor's lock info.
        None => read_lock_info(socket_path)?,
    };
    Ok(status.map(|status| Probe { status, has_replied: reply.is_some() }))
}

/// Returns the reply, if there is one within [`REQUEST_TIMEOUT`].
fn send_request(socket_path: &Path, method: &str) -> Option<Value> {
    let mut stream = UnixStream::connect(socket_path).ok()?;
    stream.set_read_timeout(Some(REQUEST_TIMEOUT)).ok()?;
    stream.write_all(format!("{}\n", json!({ "jsonrpc": "2.0", "id": 1, "method": method })).as_bytes()).ok()?;
    serde_json::from_str(&BufReader::new(stream).lines().next()?.ok()?).ok()
}
