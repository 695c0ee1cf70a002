//! The thread that owns the index. It refreshes it for requests, for file changes, and periodically to save.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::sync::oneshot;

use super::rpc::HistoryParams;
use super::scan_log::ScanLog;
use super::sessions::{Catalog, Publisher, Subscription, build_histories};
use super::transport::{Message, ReplyBudget};
use crate::fleet::watch::{IndexWatcher, RefreshScope, WatchMode};
use crate::fleet::{PartialResult, Query, SaveMode, Selection, SessionIndex, Window};

/// What the daemon scans, and how often.
pub struct ScannerConfig {
    pub index: SessionIndex,
    /// Replaces the clock from which windows are measured.
    pub now: Option<Timestamp>,
    /// The time between the periodic scans, which save.
    pub scan_interval: Duration,
    pub watch_mode: WatchMode,
}

/// A handle to the thread. Each result comes from a refresh that began after the call, or is `None` at shutdown.
pub struct Scanner(mpsc::Sender<Command>);

enum Command {
    ListSessions(oneshot::Sender<Message>),
    GetTokenHistory(HistoryParams, oneshot::Sender<Message>),
    Subscribe(oneshot::Sender<Subscription>),
    /// The watcher's deadline has moved.
    Wake,
    Stop,
}

impl Scanner {
    /// Starts the first scan, and calls `on_ready` once it is saved. The receiver completes when the thread ends.
    pub fn spawn_thread(
        config: ScannerConfig,
        reply_budget: Arc<ReplyBudget>,
        on_ready: impl FnOnce() + Send + 'static,
    ) -> std::io::Result<(Self, oneshot::Receiver<()>)> {
        let (command_sender, commands) = mpsc::channel();
        let (exit_sender, exit_receiver) = oneshot::channel();
        let wake_sender = command_sender.clone();
        std::thread::Builder::new().name("scanner".into()).spawn(move || {
            let mut worker = Worker {
                config,
                reply_budget,
                catalog: None,
                publisher: Publisher::default(),
                watcher: None,
                wake_sender,
                next_save_at: Instant::now(),
                log: ScanLog::default(),
            };
            worker.serve_requests(Requests::default());
            on_ready();
            worker.run_until_stopped(&commands);
            let _ = exit_sender.send(());
        })?;
        Ok((Self(command_sender), exit_receiver))
    }

    pub async fn list_sessions(&self) -> Option<Message> {
        self.send_request(Command::ListSessions).await
    }

    pub async fn get_token_history(&self, params: HistoryParams) -> Option<Message> {
        self.send_request(|reply| Command::GetTokenHistory(params, reply)).await
    }

    pub async fn create_subscription(&self) -> Option<Subscription> {
        self.send_request(Command::Subscribe).await
    }

    /// Makes the thread scan once more, save and exit.
    pub fn request_stop(&self) {
        let _ = self.0.send(Command::Stop);
    }

    async fn send_request<T>(&self, build_command: impl FnOnce(oneshot::Sender<T>) -> Command) -> Option<T> {
        let (sender, receiver) = oneshot::channel();
        self.0.send(build_command(sender)).ok()?;
        receiver.await.ok()
    }
}

/// The requests that share one refresh.
#[derive(Default)]
struct Requests {
    lists: Vec<oneshot::Sender<Message>>,
    histories: Vec<(HistoryParams, oneshot::Sender<Message>)>,
    subscriptions: Vec<oneshot::Sender<Subscription>>,
}

impl Requests {
    fn is_empty(&self) -> bool {
        self.lists.is_empty() && self.histories.is_empty() && self.subscriptions.is_empty()
    }
}

struct Worker {
    config: ScannerConfig,
    reply_budget: Arc<ReplyBudget>,
    /// `None` until a client asks for sessions, so that an idle daemon loads none.
    catalog: Option<Catalog>,
    publisher: Publisher,
    /// Set only while there are subscribers, since a request makes its own refresh.
    watcher: Option<IndexWatcher>,
    wake_sender: mpsc::Sender<Command>,
    next_save_at: Instant,
    log: ScanLog,
}

impl Worker {
    fn run_until_stopped(&mut self, commands: &mpsc::Receiver<Command>) {
        while let Some(requests) = self.receive_requests(commands) {
            if !self.publisher.has_subscribers() {
                self.watcher = None;
            }
            if let Some(scope) = self.watcher.as_mut().and_then(IndexWatcher::take_changes) {
                self.refresh_index(&scope, &self.build_query(self.get_now(), SaveMode::Defer));
            }
            if !requests.is_empty() || Instant::now() >= self.next_save_at {
                self.serve_requests(requests);
            }
        }
        self.refresh_index(&RefreshScope::All, &self.build_query(self.get_now(), SaveMode::Everything));
    }

    /// Waits for a command or the next deadline, and returns the queued requests. `None` means stop.
    fn receive_requests(&self, commands: &mpsc::Receiver<Command>) -> Option<Requests> {
        let deadline = self.watcher.iter().map(IndexWatcher::get_deadline).fold(self.next_save_at, Instant::min);
        let first_command = commands.recv_timeout(deadline.saturating_duration_since(Instant::now()));
        let mut requests = Requests::default();
        for command in first_command.into_iter().chain(commands.try_iter()) {
            match command {
                Command::ListSessions(reply) => requests.lists.push(reply),
                Command::GetTokenHistory(params, reply) => requests.histories.push((params, reply)),
                Command::Subscribe(reply) => requests.subscriptions.push(reply),
                Command::Wake => {}
                Command::Stop => return None,
            }
        }
        Some(requests)
    }

    /// Refreshes every transcript, saves if that is due, and replies. A failed send means that the client has left.
    fn serve_requests(&mut self, requests: Requests) {
        if !requests.lists.is_empty() || !requests.subscriptions.is_empty() {
            self.load_catalog();
        }
        if !requests.subscriptions.is_empty() {
            self.start_watcher();
        }
        let now = self.get_now();
        let is_save_due = Instant::now() >= self.next_save_at;
        let mut query = self.build_query(now, if is_save_due { SaveMode::Everything } else { SaveMode::Defer });
        if query.selection == Selection::None && !requests.histories.is_empty() {
            let calls_since = Some(query.window.since());
            query.selection = Selection::Matching { id_prefix: None, path: None, calls_since };
        }
        self.refresh_index(&RefreshScope::All, &query);
        if is_save_due {
            self.next_save_at = Instant::now() + self.config.scan_interval;
        }

        if let Some(catalog) = &mut self.catalog {
            for reply in requests.lists {
                let _ = reply.send(catalog.build_list(&self.reply_budget));
            }
        }
        for reply in requests.subscriptions {
            let _ = reply.send(self.publisher.create_subscription());
        }
        let (params, replies): (Vec<_>, Vec<_>) = requests.histories.into_iter().unzip();
        for (reply, result) in
            replies.into_iter().zip(build_histories(&self.config.index, now, &params, &self.reply_budget))
        {
            let _ = reply.send(result);
        }
    }

    /// Creates the catalog from the sessions that are already loaded. The next refresh reports the others as updated.
    fn load_catalog(&mut self) {
        if self.catalog.is_none() {
            let sessions: Vec<_> = self.config.index.iter_sessions().cloned().collect();
            self.catalog.insert(Catalog::default()).apply_changes(&[], &sessions, &self.reply_budget);
        }
    }

    fn start_watcher(&mut self) {
        let wake_sender = self.wake_sender.clone();
        let wake = move || drop(wake_sender.send(Command::Wake));
        self.watcher
            .get_or_insert_with(|| IndexWatcher::start_watcher(&self.config.index, self.config.watch_mode, wake));
    }

    fn refresh_index(&mut self, scope: &RefreshScope, query: &Query) {
        let started_at = Instant::now();
        let PartialResult { value: changes, outcome } = match scope {
            RefreshScope::All => self.config.index.refresh_all(query),
            RefreshScope::Paths(paths) => self.config.index.refresh_paths(paths, query),
        };
        if let Some(catalog) = &mut self.catalog {
            self.publisher.publish_events(catalog.apply_changes(
                &changes.removed,
                &changes.updated,
                &self.reply_budget,
            ));
            self.reply_budget.enforce_limit();
        }
        self.log.record_outcome(&outcome, query.save_mode == SaveMode::Everything);
        if let Some(watcher) = &mut self.watcher {
            watcher.record_refresh(&self.config.index, scope, &changes, started_at.elapsed());
        }
    }

    fn build_query(&self, now: Timestamp, save_mode: SaveMode) -> Query {
        let selection = if self.catalog.is_some() { Selection::All } else { Selection::None };
        Query { selection, window: Window::new(now, Window::DEFAULT_LENGTH), save_mode }
    }

    fn get_now(&self) -> Timestamp {
        self.config.now.unwrap_or_else(Timestamp::now)
    }
}
