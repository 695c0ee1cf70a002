//! The interface between the cache and a log format.

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::calls::CallSink;

/// How many bytes of a line [`Fold::ignores`] receives.
pub const HEAD_BYTES: usize = 2048;

/// The longest line that reaches [`Fold::step`]. Lines that a fold ignores have no limit.
pub const MAX_LINE_BYTES: usize = 100 << 20;

/// A state derived from an append-only log, one line at a time.
///
/// A fold does no I/O. Its state must depend on the lines alone and survive a round trip through JSON; a resumed scan
/// then equals a full scan. Only [`step`](Fold::step) is required.
pub trait Fold: Sync {
    /// Saved in the `kind` column. A row saved under another name is not reused.
    const NAME: &'static str;

    /// Raise this whenever the state's shape or meaning changes. A row saved under another version is not reused.
    const VERSION: u32;

    /// What is derived. The default value is the state of an empty or missing log.
    type State: Default + Serialize + DeserializeOwned + Send;

    /// Folds one line, given without its line ending or the file's byte order mark. Blank lines are left out.
    ///
    /// The bytes are whatever the file holds: they may be neither JSON nor UTF-8.
    fn step(&self, state: &mut Self::State, line: &[u8]);

    /// Like [`step`](Fold::step), for a fold that also reports model calls. Scans call this method.
    ///
    /// The reports are stored apart from the state, which therefore stays bounded. A fold cannot read them back:
    /// reports with equal keys are merged when they are loaded.
    #[inline(always)]
    fn step_with_calls(&self, state: &mut Self::State, line: &[u8], _calls: &mut CallSink) {
        self.step(state, line);
    }

    /// Whether a line cannot affect the state, judging by its first [`HEAD_BYTES`] bytes. It is never buffered.
    fn ignores(&self, _head: &[u8]) -> bool {
        false
    }

    /// Like [`ignores`](Fold::ignores), but only asked about a line that is longer than [`MAX_LINE_BYTES`].
    ///
    /// This lets a fold that inspects whole lines skip an irrelevant one of any length without a warning.
    fn ignores_long_line(&self, _head: &[u8]) -> bool {
        false
    }

    /// Called in place of [`step`](Fold::step) for a line that is skipped, so that it can still be counted.
    fn skip(&self, _state: &mut Self::State, _reason: Skip) {}

    /// The model in effect, copied to the `model` column for people who query the database.
    fn model<'a>(&self, _state: &'a Self::State) -> Option<&'a str> {
        None
    }

    /// Returns the values that a query may need without decoding the state.
    fn build_outline(&self, _state: &Self::State) -> Outline {
        Outline::default()
    }

    /// Drops detail that later scans are unlikely to need, just before a state is saved.
    ///
    /// Returns a mark of everything the state has lost so far, such as the time of the newest entry dropped. The mark is
    /// saved beside the state, so that [`can_answer`](Fold::can_answer) costs no decoding.
    fn prune(&self, _state: &mut Self::State) -> Option<i64> {
        None
    }

    /// Whether a saved state that [`prune`](Fold::prune) marked so is still enough. If not, the log is read again.
    fn can_answer(&self, _pruned: i64) -> bool {
        true
    }

    /// Shapes a state just before the caller gets it. A fold that prunes uses this to hide when pruning last happened.
    fn finish(&self, _state: &mut Self::State) {}
}

/// Why a line was not given to [`Fold::step`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skip {
    /// [`Fold::ignores`] or [`Fold::ignores_long_line`] returned true for it.
    Ignored,
    /// It is longer than [`MAX_LINE_BYTES`].
    TooLong,
}

/// The part of a state that is stored beside it, from which a query decides whether to decode the rest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outline {
    /// The session's id, if the transcript's content determines it and not its path.
    pub session_id: Option<String>,
    /// Two transcripts that share one of these values are always loaded together.
    ///
    /// It must hold [`hash_id`](super::hash_id) of each parent or family member that the content names. The session's
    /// own id and its [global](super::KeyScope::Global) call keys are added automatically.
    pub relation_keys: Vec<u64>,
    /// The latest activity that the content records.
    #[serde(with = "jiff::fmt::serde::timestamp::nanosecond::optional")]
    pub last_activity_at: Option<Timestamp>,
    /// An upper bound on the times of the calls that the state holds. Reported calls are included automatically.
    #[serde(with = "jiff::fmt::serde::timestamp::nanosecond::optional")]
    pub last_call_at: Option<Timestamp>,
    /// How many lines could not be parsed.
    pub skipped_lines: u64,
    /// How many values exceeded a limit, and were truncated or dropped.
    pub truncated_values: u64,
}
