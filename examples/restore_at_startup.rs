//! A tokio daemon's life cycle: startup, periodic save, session deletion and shutdown, on its own database file.
//!
//! `cargo run --example restore_at_startup -- checkpoints.db examples/fleet/sessions/*/transcript.jsonl`
//!
//! That shuts down right after startup. With `--save-interval SECONDS` as its first arguments, it runs until stdin is
//! closed, and takes each line of stdin as the path of a transcript whose session was deleted.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, io, thread};

use construct_cache::Cache;
use construct_cache::cache::{ReadError, Report};
use construct_cache::formats::construct::{Construct, State};
use tokio::sync::mpsc;
use tokio::task::{JoinError, spawn_blocking};
use tokio::time::{Instant, timeout_at};

const USAGE: &str = "usage: restore_at_startup [--save-interval SECONDS] DATABASE TRANSCRIPT…";

struct Daemon {
    database_path: PathBuf,
    /// An unreadable transcript keeps its error, and nothing may be appended to it. With a default state in its
    /// place, `seq` would restart at 0 and reuse the numbers that the file already holds.
    sessions: BTreeMap<PathBuf, Result<State, ReadError>>,
}

impl Daemon {
    async fn restore_sessions(database_path: PathBuf, paths: Vec<PathBuf>) -> Result<Self, JoinError> {
        let (sessions, report) = scan_transcripts(&database_path, paths).await?;
        println!("{} up to date, {} resumed, {} read in full", report.up_to_date, report.tail, report.full.len());
        Ok(Self { database_path, sessions })
    }

    /// Checkpoints what was appended, so that the next startup need not read it, and retries unreadable transcripts.
    async fn save_checkpoints(&mut self) -> Result<(), JoinError> {
        let (results, _) = scan_transcripts(&self.database_path, self.sessions.keys().cloned().collect()).await?;
        for (path, result) in results {
            // The other states stay, since a daemon updates them as it appends, and may be ahead of this scan.
            if let Some(session @ Err(_)) = self.sessions.get_mut(&path) {
                *session = result;
                session.iter().for_each(|state| print_session(&path, state));
            }
        }
        Ok(())
    }

    /// Call this after deleting the transcript: while the file exists, a concurrent scan can checkpoint it again.
    async fn forget_session(&mut self, path: PathBuf) -> Result<(), JoinError> {
        self.sessions.remove(&path);
        let mut cache = Cache::new(&self.database_path);
        if let Err(error) = spawn_blocking(move || cache.remove(path)).await? {
            eprintln!("warning: {error}; a later save deletes the session's checkpoint");
        }
        Ok(())
    }

    /// Saves every `save_interval`, until the sender of `deleted_paths` is dropped.
    async fn handle_events(
        &mut self,
        save_interval: Duration,
        mut deleted_paths: mpsc::UnboundedReceiver<PathBuf>,
    ) -> Result<(), JoinError> {
        loop {
            let next_save_at = Instant::now() + save_interval;
            while let Ok(event) = timeout_at(next_save_at, deleted_paths.recv()).await {
                let Some(path) = event else { return Ok(()) };
                self.forget_session(path).await?;
            }
            self.save_checkpoints().await?;
        }
    }
}

/// A scan blocks, so it runs off the runtime's threads. A `Cache` holds no connection, so each scan creates its own.
async fn scan_transcripts(
    database_path: &Path,
    paths: Vec<PathBuf>,
) -> Result<(BTreeMap<PathBuf, Result<State, ReadError>>, Report), JoinError> {
    let mut cache = Cache::new(database_path);
    spawn_blocking(move || {
        // A fold's window is fixed when it is created, so each scan needs a new one.
        let (states, report) = cache.scan(&Construct::default(), &paths);
        report.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
        (paths.into_iter().zip(states).collect(), report)
    })
    .await
}

fn print_session(path: &Path, State { summary, tokens, history }: &State) {
    let last_message_at = summary.last_message_at.map_or("none".into(), |at| at.to_string());
    let sample_count = history.list_samples().len();
    println!("{}", path.display());
    println!("  next seq {}, {} tokens, {sample_count} recent samples", summary.seq + 1, tokens.total());
    println!("  last message: {last_message_at}");
}

/// Stands in for a daemon's requests to delete sessions.
fn read_deleted_paths() -> mpsc::UnboundedReceiver<PathBuf> {
    let (sender, receiver) = mpsc::unbounded_channel();
    thread::spawn(move || io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line.into())));
    receiver
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = env::args_os().skip(1).peekable();
    let save_interval = match arguments.next_if(|argument| argument == "--save-interval") {
        Some(_) => Some(Duration::try_from_secs_f64(arguments.next().ok_or(USAGE)?.to_string_lossy().parse()?)?),
        None => None,
    };
    let database_path = arguments.next().ok_or(USAGE)?.into();

    let mut daemon = Daemon::restore_sessions(database_path, arguments.map(PathBuf::from).collect()).await?;
    for (path, session) in &daemon.sessions {
        match session {
            Ok(state) => print_session(path, state),
            Err(error) => eprintln!("error: {error}\n  its next seq is unknown, so the session is read-only"),
        }
    }
    if let Some(save_interval) = save_interval {
        daemon.handle_events(save_interval, read_deleted_paths()).await?;
        // At shutdown, after the last append. If the process is killed first, the next startup only reads more.
        daemon.save_checkpoints().await?;
    }
    Ok(())
}
