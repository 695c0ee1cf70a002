//! `construct daemon`

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use serde_json::json;

use crate::Cache;
use crate::cli::context::Context;
use crate::cli::help::format_examples;
use crate::cli::options::GlobalOptions;
use crate::cli::terminal::{Progress, print_diagnostic, print_json, print_line};
use crate::commands::{Diagnostic, ExitStatus, Level, build_empty_result_hints};
use crate::daemon::control::{self, DaemonStatus, StartOutcome};
use crate::daemon::{DaemonConfig, DaemonExit, ScannerConfig, log_startup_error, run_daemon};
use crate::fleet::watch::WatchMode;

#[derive(clap::Args)]
#[command(after_help = format_examples(&[
    ("daemon start --source agents", "Serve the coding agents' sessions in the background"),
    ("daemon status --json", "The pid, and the paths of the socket and the log"),
]))]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(Clone, Copy, clap::Subcommand)]
enum Action {
    /// Run in the foreground
    Run(RunArguments),
    /// Start in the background, and wait for the first scan
    Start,
    /// Save the checkpoints and stop
    Stop,
    /// Stop, then start
    Restart,
    /// Report whether it is running. Exits with 1 if not
    Status,
}

// `start` sets `detach`, and tests set the others.
#[derive(Clone, Copy, clap::Args)]
struct RunArguments {
    #[arg(long, hide = true)]
    detach: bool,
    #[arg(long, hide = true, default_value_t = 10_000)]
    scan_interval_ms: u32,
    #[arg(long, hide = true, value_enum, default_value_t)]
    watch_mode: WatchMode,
}

pub fn run_command(context: &Context, &Arguments { action }: &Arguments) -> Result<ExitStatus> {
    let socket_path = context.find_socket_path()?;
    let (status, state) = match action {
        Action::Run(arguments) => return run_in_this_process(context, &socket_path, arguments),
        Action::Status => match control::query_status(&socket_path)? {
            Some(status) => (Some(status), "is running"),
            None => (None, "is not running"),
        },
        Action::Stop => (None, if control::stop_daemon(&socket_path)? { "has stopped" } else { "is not running" }),
        Action::Start | Action::Restart => {
            let outcome = start_in_background(context, &socket_path, matches!(action, Action::Restart))?;
            (Some(outcome.status), if outcome.is_new { "is running" } else { "is already running" })
        }
    };
    print_status(context, &socket_path, status, state)?;
    Ok(ExitStatus::from_success(status.is_some() || matches!(action, Action::Stop)))
}

fn run_in_this_process(context: &Context, socket_path: &Path, arguments: RunArguments) -> Result<ExitStatus> {
    let RunArguments { detach, scan_interval_ms, watch_mode } = arguments;
    let log_path = context.find_log_path()?;
    let index = context.create_cache().and_then(|cache| context.build_index(cache));
    if detach && let Err(error) = &index {
        log_startup_error(&log_path, error);
    }
    let scanner = ScannerConfig {
        index: index?.with_idle_verification(),
        now: context.options.now,
        scan_interval: Duration::from_millis(scan_interval_ms.into()),
        watch_mode,
    };
    let config = DaemonConfig { socket_path: socket_path.to_owned(), log_path, detach, scanner };
    match run_daemon(config)? {
        DaemonExit::AlreadyRunning if !detach => {
            bail!("construct-cache is already running on {}; `daemon stop` ends it", socket_path.display())
        }
        DaemonExit::AlreadyRunning | DaemonExit::Stopped => Ok(ExitStatus::Success),
    }
}

fn start_in_background(context: &Context, socket_path: &Path, is_restart: bool) -> Result<StartOutcome> {
    // Built first, so that an invalid price file fails before a running daemon is stopped.
    let index = context.build_index(Cache::in_memory())?;
    if is_restart {
        control::stop_daemon(socket_path)?;
    }
    let progress = Progress::default();
    let result = control::start_daemon(socket_path, build_launcher(&context.options)?, || progress.tick_spinner());
    progress.clear_bar();
    let outcome = result?;
    if outcome.is_new && !index.probe_sessions() {
        build_empty_result_hints(&index).for_each(|hint| print_diagnostic(&hint));
    } else if !outcome.is_new && !context.options.json {
        let note = "it keeps the options that it was started with; `daemon restart` applies new ones";
        print_diagnostic(&Diagnostic::new(Level::Note, note));
    }
    Ok(outcome)
}

/// Returns the command that runs this program as a detached daemon with the same `options`.
fn build_launcher(options: &GlobalOptions) -> Result<Command> {
    // Without `..`, a new option fails to compile until it is handled here. The ignored ones affect only printing.
    let GlobalOptions { json: _, csv: _, timezone: _, source, prices, data_dir, cache_dir, no_cache, socket, now } =
        options;
    let mut command = Command::new(std::env::current_exe().context("cannot find this program's own file")?);
    command.args(["daemon", "run", "--detach"]).args(no_cache.then_some("--no-cache"));
    let values: [(_, Option<OsString>); 6] = [
        ("--source=", source.clone().map(Into::into)),
        ("--prices=", prices.clone().map(Into::into)),
        ("--data-dir=", data_dir.clone().map(Into::into)),
        ("--cache-dir=", cache_dir.clone().map(Into::into)),
        ("--socket=", socket.clone().map(Into::into)),
        ("--now=", now.map(|now| now.to_string().into())),
    ];
    command.args(values.into_iter().filter_map(|(flag, value)| Some(OsString::from_iter([flag.into(), value?]))));
    Ok(command)
}

fn print_status(context: &Context, socket_path: &Path, status: Option<DaemonStatus>, state: &str) -> Result<()> {
    let log_path = context.find_log_path()?;
    if context.options.json {
        let DaemonStatus { pid, ready } = status.unwrap_or_default();
        print_json(&json!({
            "running": status.is_some(),
            "ready": ready,
            "pid": pid,
            "socket": socket_path.to_string_lossy(),
            "log": log_path.to_string_lossy(),
        }))?;
    } else if let Some(DaemonStatus { pid, ready }) = status {
        let pid = pid.map_or_else(|| "unknown".to_owned(), |pid| pid.to_string());
        let progress = if ready { "" } else { ", and still reading transcripts" };
        print_line(format_args!("construct-cache {state} (pid {pid}){progress}"))?;
        print_line(format_args!("  socket  {}", socket_path.display()))?;
        print_line(format_args!("  log     {}", log_path.display()))?;
    } else {
        print_line(format_args!("construct-cache {state}"))?;
    }
    Ok(())
}
