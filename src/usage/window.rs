//! The single calls in a recent period.

use jiff::Timestamp;
use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};

use crate::fleet::{Session, Tokens};

/// The calls since a given time. It serializes as `construct usage --json` prints it.
#[derive(Clone, Debug, Serialize)]
pub struct UsageWindow<'a> {
    /// The time from which the window was measured.
    #[serde(rename = "now_ms", with = "jiff::fmt::serde::timestamp::millisecond::required")]
    pub now: Timestamp,
    /// The calls that have tokens, oldest first. Those with equal times are in the order of their sessions.
    pub samples: Vec<ModelCall<'a>>,
}

impl<'a> UsageWindow<'a> {
    /// Collects the calls at `since` or later, which must be inside the window for which `sessions` were loaded.
    pub fn new(sessions: impl IntoIterator<Item = &'a Session>, since: Timestamp, now: Timestamp) -> Self {
        let mut samples = Vec::new();
        for session in sessions {
            let calls = session.calls.iter().filter(|call| call.at >= since && call.tokens.total() > 0);
            samples.extend(calls.map(|call| ModelCall {
                at: call.at,
                session_id: &session.id,
                model: call.model.as_deref(),
                tokens: call.tokens,
            }));
        }
        samples.sort_by_key(|call| call.at);
        Self { now, samples }
    }
}

/// One model call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ModelCall<'a> {
    /// When it was made.
    pub at: Timestamp,
    /// The session in which it counts.
    pub session_id: &'a str,
    /// Its model, if known.
    pub model: Option<&'a str>,
    /// Its token counts.
    pub tokens: Tokens,
}

impl Serialize for ModelCall<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_struct("ModelCall", 5)?;
        object.serialize_field("at_ms", &self.at.as_millisecond())?;
        object.serialize_field("session_id", self.session_id)?;
        object.serialize_field("model", &self.model)?;
        object.serialize_field("tokens", &self.tokens.total())?;
        object.serialize_field("cached", &self.tokens.cached)?;
        object.end()
    }
}
