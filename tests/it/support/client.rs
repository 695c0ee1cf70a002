//! A daemon in the foreground, and clients of its socket.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use super::{Home, wait_until};

/// With these options only a file event, or a request, can make the daemon notice a change.
pub const EVENTS_ONLY: &str = "--watch-mode events --scan-interval-ms 3600000";

/// A `daemon run` process. It is killed on drop.
pub struct Daemon(pub Child);

impl Daemon {
    /// Runs a daemon with `options`, and waits for its first scan.
    pub fn start(home: &Home, options: &str) -> Self {
        Self::start_on_socket(home, options, &home.get_socket_path())
    }

    pub fn start_on_socket(home: &Home, options: &str, socket_path: &Path) -> Self {
        let daemon = Self::spawn(home.build_command(&format!("daemon run {options}")).arg("--socket").arg(socket_path));
        let is_ready = |mut client: Client| client.call_method("construct_cache.status", Value::Null)["ready"] == true;
        wait_until("the daemon is ready", || Client::connect_to(socket_path).is_ok_and(is_ready));
        daemon
    }

    pub fn spawn(command: &mut Command) -> Self {
        Self(command.stderr(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub struct Client(pub BufReader<UnixStream>);

impl Client {
    pub fn connect(home: &Home) -> Self {
        Self::connect_to(&home.get_socket_path()).unwrap()
    }

    pub fn connect_to(socket_path: &Path) -> io::Result<Self> {
        let stream = UnixStream::connect(socket_path)?;
        stream.set_read_timeout(Some(Duration::from_mins(1)))?;
        Ok(Self(BufReader::new(stream)))
    }

    /// Runs `daemon start`, and connects.
    pub fn start_daemon(home: &Home) -> Self {
        assert_eq!(home.run_command("daemon start").code, 0);
        Self::connect(home)
    }

    pub fn send_bytes(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.get_mut().write_all(bytes.as_ref()).unwrap();
    }

    pub fn send_request(&mut self, method: &str, params: Value) {
        self.send_bytes(format_request(method, params));
    }

    /// Returns `None` after the read timeout, or if the connection closes before the line is complete.
    pub fn try_receive_message(&mut self) -> Option<Value> {
        let mut line = String::new();
        self.0.read_line(&mut line).ok()?;
        line.ends_with('\n').then(|| serde_json::from_str(&line).unwrap())
    }

    #[track_caller]
    pub fn receive_message(&mut self) -> Value {
        self.try_receive_message().expect("a message")
    }

    /// Returns the result, which must be the next message.
    #[track_caller]
    pub fn call_method(&mut self, method: &str, params: Value) -> Value {
        self.send_request(method, params);
        let mut reply = self.receive_message();
        assert!(reply.get("result").is_some(), "{reply}");
        reply["result"].take()
    }

    #[track_caller]
    pub fn list_sessions(&mut self) -> Value {
        self.call_method("session.list", Value::Null)
    }
}

/// A client that keeps its own copy of the sessions, by applying every notification.
pub struct Subscriber {
    pub client: Client,
    pub sessions: BTreeMap<String, Value>,
}

impl Subscriber {
    pub fn connect(home: &Home) -> Self {
        let mut client = Client::connect(home);
        client.call_method("subscribe.events", Value::Null);
        Self { sessions: index_by_id(&client.list_sessions()), client }
    }

    /// Applies notifications until `is_expected` holds for the sessions. It sends no request, which would cause a scan.
    #[track_caller]
    pub fn wait_for_sessions(&mut self, expectation: &str, is_expected: impl Fn(&BTreeMap<String, Value>) -> bool) {
        while !is_expected(&self.sessions) {
            let Some(mut notification) = self.client.try_receive_message() else {
                panic!("expected {expectation}, but got {}", json!(self.sessions));
            };
            assert_eq!(notification.get("id"), None);
            let session = notification["params"]["session"].take();
            match notification["method"].as_str().unwrap() {
                "session/state" => self.sessions.insert(session["id"].as_str().unwrap().to_owned(), session),
                "session/deleted" => self.sessions.remove(notification["params"]["session_id"].as_str().unwrap()),
                method => panic!("unknown notification {method}"),
            };
        }
    }

    /// Waits until the session `id` has the `expected` value at the JSON `pointer`.
    #[track_caller]
    pub fn wait_for_value(&mut self, id: &str, pointer: &str, expected: impl Into<Value>) {
        let expected = expected.into();
        self.wait_for_sessions(&format!("{id}{pointer} = {expected}"), |sessions| {
            sessions.get(id).and_then(|session| session.pointer(pointer)) == Some(&expected)
        });
    }

    /// Waits until the sessions are those of `list`.
    #[track_caller]
    pub fn wait_for_list(&mut self, list: &Value) {
        let expected = index_by_id(list);
        self.wait_for_sessions(&json!(expected).to_string(), |sessions| *sessions == expected);
    }
}

/// Asserts that the ids in `list` are unique.
#[track_caller]
pub fn index_by_id(list: &Value) -> BTreeMap<String, Value> {
    let list = list.as_array().unwrap();
    let sessions: BTreeMap<_, _> =
        list.iter().map(|session| (session["id"].as_str().unwrap().to_owned(), session.clone())).collect();
    assert_eq!(sessions.len(), list.len(), "duplicate ids in {list:?}");
    sessions
}

pub fn format_request(method: &str, params: Value) -> String {
    format!("{}\n", json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }))
}
