//! JSON-RPC 2.0, one object on each line.
//!
//! No request becomes a `Value` tree, which can take a hundred times the size of its text.

use serde::de::{DeserializeOwned, Deserializer};
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

use super::transport::Message;
use crate::formats::build_snippet;

/// The version of construct's protocol, which `ping` reports.
pub const PROTOCOL_VERSION: &str = "0.1.0";

/// Returns a [`DaemonStatus`]. It is not part of construct's protocol.
pub const STATUS_METHOD: &str = "construct_cache.status";

/// The limit on the strings of a request that are kept after it is parsed: `id` and `session_id`.
const MAX_ID_BYTES: usize = 8 << 10;

pub struct Request {
    /// `None` for a notification, which gets no reply.
    pub id: Option<Box<RawValue>>,
    pub method: Result<Method, RpcError>,
}

pub enum Method {
    Ping,
    GetStatus,
    ListSessions,
    GetTokenHistory(HistoryParams),
    Subscribe { session_id: Option<String> },
    Unsubscribe,
    Shutdown,
    Restart,
}

#[derive(Clone, Copy, Deserialize)]
pub struct HistoryParams {
    /// Wide enough for construct's `i64` and for any `u64`.
    pub window_secs: i128,
    pub max_samples: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SubscribeParams {
    session_id: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RestartParams {
    exe: Option<String>,
}

/// The state of a running daemon. The pid is for display only: no signal is ever sent to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DaemonStatus {
    pub pid: Option<u32>,
    /// Whether the first scan has finished.
    pub ready: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum RpcError {
    #[error("parse error: {0}")]
    Parse(serde_json::Error),
    #[error("invalid request: {0}")]
    InvalidRequest(String),
    #[error("method not found: construct-cache serves derived state only")]
    MethodNotFound,
    #[error("invalid params: {0}")]
    InvalidParams(String),
    #[error("construct-cache is unavailable: {0}")]
    Unavailable(String),
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    jsonrpc: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "deserialize_nullable")]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    method: Option<&'a RawValue>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

impl Request {
    pub fn parse_line(line: &[u8]) -> Self {
        let envelope = match parse_envelope(line) {
            Ok(envelope) => envelope,
            Err(error) => return Self { id: Some(RawValue::NULL.to_owned()), method: Err(error) },
        };
        let parse_string = |member: Option<&RawValue>| serde_json::from_str::<String>(member?.get()).ok();
        match (parse_string(envelope.jsonrpc).as_deref(), parse_string(envelope.method)) {
            (Some("2.0"), Some(name)) => Self {
                id: envelope.id.map(RawValue::to_owned),
                method: parse_method(&name, envelope.params.unwrap_or(RawValue::NULL)),
            },
            _ => Self {
                id: Some(envelope.id.unwrap_or(RawValue::NULL).to_owned()),
                method: Err(RpcError::InvalidRequest("`jsonrpc` must be \"2.0\", and `method` a string".into())),
            },
        }
    }
}

fn parse_envelope(line: &[u8]) -> Result<Envelope<'_>, RpcError> {
    let json = serde_json::from_slice::<&RawValue>(line).map_err(RpcError::Parse)?.get();
    if !json.starts_with('{') {
        return Err(RpcError::InvalidRequest("each line must be one JSON object".into()));
    }
    let envelope: Envelope<'_> =
        serde_json::from_str(json).map_err(|error| RpcError::InvalidRequest(error.to_string()))?;
    if envelope.id.is_some_and(|id| id.get().starts_with(['{', '[', 't', 'f']) || id.get().len() > MAX_ID_BYTES) {
        let message = format!("`id` must be a number or a string of at most {MAX_ID_BYTES} bytes");
        return Err(RpcError::InvalidRequest(message));
    }
    Ok(envelope)
}

fn parse_method(name: &str, params: &RawValue) -> Result<Method, RpcError> {
    match name {
        "ping" => Ok(Method::Ping),
        STATUS_METHOD => Ok(Method::GetStatus),
        "session.list" => Ok(Method::ListSessions),
        "usage.token_history" => parse_params(params).map(Method::GetTokenHistory),
        "subscribe.events" => match parse_params::<Option<SubscribeParams>>(params)?.unwrap_or_default().session_id {
            Some(session_id) if session_id.len() > MAX_ID_BYTES => {
                Err(RpcError::InvalidParams(format!("`session_id` is longer than {MAX_ID_BYTES} bytes")))
            }
            session_id => Ok(Method::Subscribe { session_id }),
        },
        "unsubscribe.events" => Ok(Method::Unsubscribe),
        "daemon.shutdown" => Ok(Method::Shutdown),
        "daemon.restart" => match parse_params::<Option<RestartParams>>(params)?.unwrap_or_default().exe {
            Some(_) => Err(RpcError::InvalidParams("omit `exe`: construct-cache re-executes only itself".into())),
            None => Ok(Method::Restart),
        },
        _ => Err(RpcError::MethodNotFound),
    }
}

fn parse_params<T: DeserializeOwned>(params: &RawValue) -> Result<T, RpcError> {
    // The error quotes a mistyped string in full.
    serde_json::from_str(params.get()).map_err(|error| RpcError::InvalidParams(build_snippet(&error.to_string())))
}

/// Distinguishes `null` from an absent member.
fn deserialize_nullable<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}

impl RpcError {
    fn get_code(&self) -> i32 {
        match self {
            Self::Parse(_) => -32700,
            Self::InvalidRequest(_) => -32600,
            Self::MethodNotFound => -32601,
            Self::InvalidParams(_) => -32602,
            Self::Unavailable(_) => -32000,
        }
    }
}

/// Returns the line that answers the request `id`.
pub fn build_reply(id: &RawValue, result: Result<Message, RpcError>) -> Message {
    let (key, value) = match result {
        Ok(result) => ("result", result),
        Err(error) => ("error", Message::from_text(json!({ "code": error.get_code(), "message": error.to_string() }))),
    };
    value.wrap_in(format!(r#"{{"jsonrpc":"2.0","id":{id},"{key}":"#), "}\n")
}

/// Returns the line of a notification that has one `parameter`.
pub fn build_notification(method: &str, parameter: &str, value: Message) -> Message {
    value.wrap_in(format!(r#"{{"jsonrpc":"2.0","method":"{method}","params":{{"{parameter}":"#), "}}\n")
}
