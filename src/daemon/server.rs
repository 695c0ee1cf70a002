//! Accepts clients until there is a reason to stop, and then waits for the last save.

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use tokio::net::UnixListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Semaphore, SetOnce};
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::connection::{MAX_CLIENTS, ServerState, StopRequest, serve_client};
use super::instance::InstanceLock;
use super::scanner::{Scanner, ScannerConfig};
use super::transport::{MAX_UNFINISHED_BYTES, MAX_UNREAD_BYTES, ReplyBudget, RequestBudget};

/// How long a shutdown waits for the last scan. A timeout loses only the checkpoints that it would have saved.
pub const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(20);
const SOCKET_CHECK_INTERVAL: Duration = Duration::from_secs(5);
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

pub async fn run_server(instance: InstanceLock, config: ScannerConfig, program_path: PathBuf) -> Result<StopRequest> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut hangup = signal(SignalKind::hangup())?;
    let (listener, socket_guard) = instance.bind_socket()?;
    let version = env!("CARGO_PKG_VERSION");
    info!(pid = std::process::id(), socket = ?socket_guard.path, "construct-cache {version} is listening");

    let instance = Arc::new(instance);
    let reply_budget = Arc::new(ReplyBudget::new(MAX_UNREAD_BYTES));
    let scanner_instance = Arc::clone(&instance);
    let (scanner, mut scanner_exit) =
        Scanner::spawn_thread(config, Arc::clone(&reply_budget), move || scanner_instance.mark_ready())?;
    let server = Arc::new(ServerState {
        scanner,
        instance,
        program_path,
        client_permits: Semaphore::new(MAX_CLIENTS),
        request_budget: RequestBudget::new(MAX_UNFINISHED_BYTES),
        reply_budget,
        stop_request: SetOnce::new(),
    });

    let wait_until_unreachable = async {
        while server.instance.is_reachable(&socket_guard) {
            sleep(SOCKET_CHECK_INTERVAL).await;
        }
    };
    let (cause, stop_request) = tokio::select! {
        _ = terminate.recv() => ("SIGTERM", StopRequest::Shutdown),
        _ = interrupt.recv() => ("SIGINT", StopRequest::Shutdown),
        _ = hangup.recv() => ("SIGHUP", StopRequest::Shutdown),
        stop_request = server.stop_request.wait() => match stop_request {
            StopRequest::Shutdown => ("daemon.shutdown", StopRequest::Shutdown),
            StopRequest::Restart => ("daemon.restart", StopRequest::Restart),
        },
        () = wait_until_unreachable => ("the socket or its lock file was removed", StopRequest::Shutdown),
        _ = &mut scanner_exit => bail!("the scanner thread panicked; see the log"),
        never = accept_clients(listener, &server) => match never {},
    };
    info!(cause, "stopping");
    drop(socket_guard);
    server.scanner.request_stop();
    if timeout(SHUTDOWN_TIMEOUT, scanner_exit).await.is_err() {
        warn!("the last scan did not finish in {SHUTDOWN_TIMEOUT:?}; the next start reads those transcripts again");
    }
    Ok(stop_request)
}

async fn accept_clients(listener: UnixListener, server: &Arc<ServerState>) -> Infallible {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(tokio::spawn(serve_client(stream, Arc::clone(server)))),
            Err(error) => {
                warn!(%error, "cannot accept a client");
                sleep(ACCEPT_BACKOFF).await;
            }
        }
    }
}
