//! One client. Its requests are answered in order, and its errors end only its own connection.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::net::UnixStream;
use tokio::net::unix::OwnedWriteHalf;
use tokio::sync::{Semaphore, SetOnce};
use tokio::task::{coop, yield_now};
use tokio::time::sleep;

use super::instance::InstanceLock;
use super::rpc::{Method, PROTOCOL_VERSION, Request, RpcError, build_reply};
use super::scanner::Scanner;
use super::sessions::Subscription;
use super::transport::{LineReader, Message, ReadLineError, ReplyBudget, RequestBudget, write_message};

pub const MAX_CLIENTS: usize = 1000;

/// How long a client that is not subscribed may go without completing a request.
const IDLE_TIMEOUT: Duration = Duration::from_mins(10);

/// What all connections share.
pub struct ServerState {
    pub scanner: Scanner,
    pub instance: Arc<InstanceLock>,
    /// The file that `daemon.restart` executes.
    pub program_path: PathBuf,
    /// One permit for each of [`MAX_CLIENTS`].
    pub client_permits: Semaphore,
    pub request_budget: RequestBudget,
    pub reply_budget: Arc<ReplyBudget>,
    pub stop_request: SetOnce<StopRequest>,
}

/// How a client has asked the daemon to stop.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StopRequest {
    Shutdown,
    Restart,
}

/// Why a connection ends before the client closes it.
enum ConnectionError {
    /// The socket cannot be used.
    Io,
    /// The client has exceeded a limit, or the daemon is stopping. The client is told.
    Rpc(RpcError),
}

impl From<io::Error> for ConnectionError {
    fn from(_: io::Error) -> Self {
        Self::Io
    }
}

impl From<RpcError> for ConnectionError {
    fn from(error: RpcError) -> Self {
        Self::Rpc(error)
    }
}

impl From<ReadLineError> for ConnectionError {
    fn from(error: ReadLineError) -> Self {
        match error {
            ReadLineError::TooLong => RpcError::InvalidRequest(error.to_string()).into(),
            ReadLineError::Evicted => RpcError::Unavailable(error.to_string()).into(),
            ReadLineError::Io(_) => Self::Io,
        }
    }
}

struct Connection<'a> {
    socket: OwnedWriteHalf,
    server: &'a ServerState,
    subscription: Option<Subscription>,
}

/// Serves a client until it disconnects or exceeds a limit.
pub async fn serve_client(stream: UnixStream, server: Arc<ServerState>) {
    let (read_half, socket) = stream.into_split();
    let mut connection = Connection { socket, server: &server, subscription: None };
    let permit = server.client_permits.try_acquire();
    let result = match permit {
        Ok(_) => connection.serve_requests(LineReader::new(read_half, &server.request_budget)).await,
        Err(_) => Err(RpcError::Unavailable(format!("{MAX_CLIENTS} clients are already connected")).into()),
    };
    if let Err(ConnectionError::Rpc(error)) = result {
        let _ = connection.send_message(build_reply(RawValue::NULL, Err(error))).await;
    }
}

impl Connection<'_> {
    async fn serve_requests(&mut self, mut reader: LineReader<'_>) -> Result<(), ConnectionError> {
        loop {
            let line = tokio::select! {
                line = reader.read_line() => line?,
                last_sequence = self.wait_for_events() => {
                    self.send_notifications(last_sequence?).await?;
                    continue;
                }
            };
            let Some(line) = line else { return Ok(()) };
            let request = (!line.trim_ascii().is_empty()).then(|| Request::parse_line(&line));
            // The line is in no budget, so it must not be held across an `await`.
            drop(line);
            if let Some(request) = request {
                self.handle_request(request).await?;
            }
            // Pipelined requests that are already buffered would otherwise starve the other clients.
            yield_now().await;
        }
    }

    /// Returns the last sequence number once there are events. Without a subscription, fails after [`IDLE_TIMEOUT`].
    async fn wait_for_events(&mut self) -> Result<u64, RpcError> {
        match &mut self.subscription {
            Some(subscription) => subscription.wait_for_events().await.ok_or_else(create_stopping_error),
            None => {
                sleep(IDLE_TIMEOUT).await;
                Err(RpcError::Unavailable(format!("no request was completed in {} s", IDLE_TIMEOUT.as_secs())))
            }
        }
    }

    async fn handle_request(&mut self, Request { id, method }: Request) -> Result<(), ConnectionError> {
        // A reply follows every notification that was published before its request was read.
        self.send_notifications(self.subscription.as_ref().map_or(0, Subscription::get_last_sequence)).await?;
        let stop_request = match method {
            Ok(Method::Shutdown) => Some(StopRequest::Shutdown),
            Ok(Method::Restart) => Some(StopRequest::Restart),
            _ => None,
        };
        let result = match method {
            Ok(method) => self.call_method(method).await,
            Err(error) => Err(error),
        };
        let stop_request = stop_request.filter(|_| result.is_ok());
        let send_result = match id {
            Some(id) => self.send_message(build_reply(&id, result)).await,
            None => Ok(()),
        };
        if let Some(stop_request) = stop_request {
            let _ = self.server.stop_request.set(stop_request);
        }
        Ok(send_result?)
    }

    async fn call_method(&mut self, method: Method) -> Result<Message, RpcError> {
        let ServerState { scanner, instance, program_path, .. } = self.server;
        let pid = std::process::id();
        let result = match method {
            Method::Ping => json!({ "pong": true, "version": PROTOCOL_VERSION }),
            Method::GetStatus => json!(instance.get_status()),
            Method::ListSessions => return scanner.list_sessions().await.ok_or_else(create_stopping_error),
            Method::GetTokenHistory(params) => {
                return scanner.get_token_history(params).await.ok_or_else(create_stopping_error);
            }
            Method::Subscribe { session_id } => {
                let subscription = match self.subscription.take() {
                    Some(subscription) => subscription,
                    None => scanner.create_subscription().await.ok_or_else(create_stopping_error)?,
                };
                self.subscription.insert(subscription).session_id = session_id;
                Value::Null
            }
            Method::Unsubscribe => {
                self.subscription = None;
                Value::Null
            }
            Method::Shutdown => json!({ "pid": pid }),
            Method::Restart if program_path.is_file() => {
                json!({ "exe": program_path.to_string_lossy(), "pid": pid, "tunnel_preserved": false })
            }
            Method::Restart => {
                return Err(RpcError::Unavailable(format!("cannot restart: {} was removed", program_path.display())));
            }
        };
        Ok(Message::from_text(result))
    }

    /// Sends the unread notifications through `last_sequence`.
    async fn send_notifications(&mut self, last_sequence: u64) -> Result<(), ConnectionError> {
        while let Some(subscription) = &mut self.subscription
            && let Some(notification) = subscription.take_notification(last_sequence)?
        {
            self.send_message(notification).await?;
            coop::consume_budget().await;
        }
        Ok(())
    }

    async fn send_message(&self, message: Message) -> io::Result<()> {
        write_message(&self.socket, message, &self.server.reply_budget).await
    }
}

fn create_stopping_error() -> RpcError {
    RpcError::Unavailable("it is stopping".into())
}
