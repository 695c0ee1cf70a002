//! Outgoing text, in parts that are shared between clients and never copied.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use super::budget::{Budget, Charge};

/// Serialized JSON that any number of messages may include.
pub struct SharedJson {
    bytes: Box<[u8]>,
    charge: OnceLock<Charge>,
}

impl SharedJson {
    pub fn new(bytes: Vec<u8>) -> Arc<Self> {
        Arc::new(Self { bytes: bytes.into(), charge: OnceLock::new() })
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Counts this against `budget` until it is dropped. Call it once only messages keep it alive.
    pub fn charge_to(&self, budget: &Budget<Message>) {
        self.charge.get_or_init(|| budget.charge_bytes(size_of::<Self>() + self.bytes.len()));
    }
}

/// The elements of a JSON array.
pub struct SharedJsonList {
    elements: Box<[Arc<SharedJson>]>,
    _charge: Charge,
}

impl SharedJsonList {
    /// Charges `budget` for the list alone. Its elements are charged separately.
    pub fn new(elements: Box<[Arc<SharedJson>]>, budget: &Budget<Message>) -> Arc<Self> {
        Arc::new(Self { _charge: budget.charge_bytes(size_of_val(&*elements)), elements })
    }
}

/// The shared part of a [`Message`].
pub enum Body {
    Empty,
    /// The bytes of `json` from the index `start`.
    Slice {
        json: Arc<SharedJson>,
        start: usize,
    },
    /// The elements, separated by commas.
    List(Arc<SharedJsonList>),
}

/// The concatenation of `prefix`, `body` and `suffix`.
pub struct Message {
    prefix: String,
    body: Body,
    suffix: Cow<'static, str>,
}

impl Message {
    pub fn new(prefix: impl Into<String>, body: Body, suffix: &'static str) -> Self {
        Self { prefix: prefix.into(), body, suffix: suffix.into() }
    }

    pub fn from_text(text: impl ToString) -> Self {
        Self::new(text.to_string(), Body::Empty, "")
    }

    /// Returns this message between `prefix` and `suffix`.
    pub fn wrap_in(self, prefix: String, suffix: &'static str) -> Self {
        Self { prefix: prefix + &self.prefix, body: self.body, suffix: self.suffix + suffix }
    }

    /// Returns the part at `index`, or `None` past the last. A part may be empty.
    pub(super) fn get_part(&self, index: usize) -> Option<&[u8]> {
        let body_part_count = match &self.body {
            Body::Empty => 0,
            Body::Slice { .. } => 1,
            Body::List(list) => (2 * list.elements.len()).saturating_sub(1),
        };
        match &self.body {
            _ if index == 0 => Some(self.prefix.as_bytes()),
            Body::Slice { json, start } if index <= body_part_count => Some(&json.bytes[*start..]),
            Body::List(_) if index <= body_part_count && index.is_multiple_of(2) => Some(b","),
            Body::List(list) if index <= body_part_count => Some(&list.elements[index / 2].bytes),
            _ => (index == body_part_count + 1).then_some(self.suffix.as_bytes()),
        }
    }
}
