//! The lines of a construct transcript.

use std::borrow::Cow;
use std::fmt;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::{Deserializer, SeqAccess, Visitor};

use crate::formats::json::{self, Str, Tagged};
use crate::formats::{MAX_VALUE_BYTES, Role, Segment};

/// The length of the shortest valid `at`.
pub const MIN_TIME_BYTES: usize = "2027-01-04T18:43:11Z".len();

/// How many context segments are kept. construct writes about ten.
const MAX_SEGMENT_COUNT: usize = 1000;

/// The first four bytes of the name of each [`Event`] other than [`Event::Ignored`].
pub const FOLDED_TYPE_PREFIXES: [[u8; 4]; 8] =
    [*b"mess", *b"erro", *b"done", *b"stat", *b"mode", *b"cost", *b"cont", *b"rese"];

/// Fields that start with `_` are not used, but a line is valid only if they have the right type.
#[derive(Deserialize)]
struct Record<'a> {
    #[serde(rename = "seq")]
    _seq: u64,
    #[serde(borrow)]
    at: Cow<'a, str>,
    #[serde(borrow)]
    event: Tagged<Event<'a>>,
}

/// Returns the time and the event of `line`, if all of it is valid.
pub fn parse_line(line: &[u8]) -> Option<(Timestamp, Event<'_>)> {
    let Record { at, event, .. } = json::parse_record(line)?;
    // Like construct, this accepts an offset with no colon.
    let time = json::parse_lenient_time(&at).filter(|_| at.len() >= MIN_TIME_BYTES)?;
    Some((time, event.0))
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event<'a> {
    Message {
        role: Role,
        #[serde(borrow)]
        text: Cow<'a, str>,
    },
    Error {
        #[serde(borrow)]
        message: Cow<'a, str>,
    },
    Done {
        #[serde(default)]
        exit_code: i32,
    },
    Status {
        state: RunState,
        #[serde(borrow, rename = "detail")]
        _detail: Option<Str<'a>>,
    },
    ModelChanged {
        #[serde(borrow)]
        model: Cow<'a, str>,
    },
    Cost {
        #[serde(default)]
        tokens_in: u64,
        #[serde(default)]
        tokens_out: u64,
        #[serde(default)]
        tokens_cached: u64,
        #[serde(default)]
        usd: f64,
        #[serde(borrow)]
        model: Option<Str<'a>>,
    },
    ContextUsage {
        used_tokens: u64,
        window_tokens: Option<u64>,
    },
    ContextBreakdown {
        segments: SegmentList,
    },
    Reset,
    #[serde(other)]
    Ignored,
}

/// The `state` of a `status` event or of `meta.json`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    /// The harness has not started.
    Pending,
    /// The harness is working.
    Running,
    /// The harness is waiting for the user.
    AwaitingInput,
    /// The harness is suspended.
    Paused,
    /// The harness has exited.
    Done,
    /// The harness has failed.
    Errored,
}

/// The first [`MAX_SEGMENT_COUNT`] segments of an array. The others are validated and dropped.
#[derive(Default)]
pub struct SegmentList {
    pub segments: Vec<Segment>,
    /// Whether a segment was dropped, or a label was longer than [`MAX_VALUE_BYTES`].
    pub is_truncated: bool,
}

impl<'de> Deserialize<'de> for SegmentList {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'de> Visitor<'de> for SegmentList {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array of context segments")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut elements: A) -> Result<Self, A::Error> {
        while let Some(mut segment) = elements.next_element::<Segment>()? {
            let is_full = self.segments.len() == MAX_SEGMENT_COUNT;
            self.is_truncated |= is_full || segment.label.len() > MAX_VALUE_BYTES;
            if !is_full {
                segment.label.truncate(segment.label.floor_char_boundary(MAX_VALUE_BYTES));
                segment.label.shrink_to_fit();
                self.segments.push(segment);
            }
        }
        Ok(self)
    }
}
