//! The state that construct derives from a transcript.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::envelope;
use super::record::{self, Event, RunState};
use crate::cache::{Cost, Fold, Outline, Skip};
use crate::formats::json::{self, Tagged};
use crate::formats::{History, Role, Summary, Tokens, Window};

/// The fold that the construct daemon runs over each transcript at startup. The default has a window of 12 hours.
#[derive(Clone, Copy, Debug, Default)]
pub struct Construct {
    window: Window,
}

/// What [`Construct`] derives from one transcript.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct State {
    /// The counters, the last message and error, and the context gauge.
    #[serde(flatten)]
    pub summary: Summary,
    /// The sum of every `cost` event.
    pub tokens: Tokens,
    /// Those events over time, by model.
    pub history: History,
}

impl Construct {
    /// Returns a fold whose states list the samples in `window` individually.
    pub fn new(window: Window) -> Self {
        Self { window }
    }

    /// Folds `line` if it is valid and in the daemon's own serialization. Otherwise `state` is unchanged.
    #[inline(always)]
    fn try_fast_path(&self, state: &mut State, line: &[u8]) -> Option<()> {
        let (at, event) = envelope::split_line(line)?;
        match envelope::parse_reply_piece(event, !is_reply_full(&state.summary)) {
            Some(text) => record_message(&mut state.summary, at, Role::Assistant, &text),
            None => self.apply_event(state, at, json::parse_record::<Tagged<_>>(event)?.0),
        }
        Some(())
    }

    fn apply_event(&self, state: &mut State, at: Timestamp, event: Event<'_>) {
        let summary = &mut state.summary;
        match event {
            Event::Ignored => return summary.count_line(true),
            Event::Message { role, text } => return record_message(summary, at, role, &text),
            Event::Error { message } => summary.set_error(&message),
            Event::Done { exit_code: 0 } => {}
            Event::Done { exit_code } => summary.set_error(&format!("exited {exit_code}")),
            Event::Status { state: RunState::Running, .. } => summary.last_error = None,
            Event::Status { .. } => {}
            Event::ModelChanged { model } => summary.set_model(&model),
            Event::Cost { tokens_in, tokens_out, tokens_cached, usd, model } => {
                let tokens = Tokens { input: tokens_in, output: tokens_out, cached: tokens_cached, cache_write: None };
                state.tokens += tokens;
                let model = model.as_ref().map(|model| &*model.0).or(summary.model.as_deref());
                let retention_start = self.window.get_retention_start();
                let exceeds_limit = state.history.record_event(model, at, tokens, Cost::from_usd(usd), retention_start);
                summary.truncated_values += u64::from(exceeds_limit);
            }
            Event::ContextUsage { used_tokens, window_tokens } => {
                summary.context_used = Some(used_tokens);
                summary.context_window = window_tokens.or(summary.context_window);
            }
            Event::ContextBreakdown { segments } => {
                summary.context_segments = segments.segments;
                summary.truncated_values += u64::from(segments.is_truncated);
            }
            Event::Reset => {
                summary.context_used = None;
                summary.context_window = None;
                summary.context_segments.clear();
                summary.last_message = None;
                summary.last_message_role = None;
                summary.last_error = None;
            }
        }
        summary.count_line(true);
        summary.record_activity(Some(at));
    }
}

impl Fold for Construct {
    const NAME: &'static str = "construct";
    const VERSION: u32 = 3;
    type State = State;

    fn step(&self, state: &mut State, line: &[u8]) {
        if self.try_fast_path(state, line).is_some() {
            return;
        }
        match record::parse_line(line) {
            Some((at, event)) => self.apply_event(state, at, event),
            // construct also treats a line of non-ASCII whitespace as blank.
            None if str::from_utf8(line).is_ok_and(|text| text.trim_start().is_empty()) => {}
            None => state.summary.count_line(false),
        }
    }

    #[inline(always)]
    fn ignores(&self, head: &[u8]) -> bool {
        envelope::is_ignored_line(head)
    }

    #[inline]
    fn skip(&self, state: &mut State, reason: Skip) {
        state.summary.count_skipped_line(reason);
    }

    fn model<'a>(&self, state: &'a State) -> Option<&'a str> {
        state.summary.model.as_deref()
    }

    fn build_outline(&self, state: &State) -> Outline {
        Outline {
            relation_keys: state.history.first_event_hash.into_iter().collect(),
            last_call_at: state.history.find_last_call_time(),
            ..state.summary.build_outline()
        }
    }

    fn prune(&self, state: &mut State) -> Option<i64> {
        state.history.prune(self.window.get_retention_start());
        state.history.pruned_through.map(|at| at.as_microsecond())
    }

    fn can_answer(&self, pruned: i64) -> bool {
        pruned < self.window.since().as_microsecond()
    }

    fn finish(&self, state: &mut State) {
        state.history.prune(self.window.since());
    }
}

#[inline(always)]
fn record_message(summary: &mut Summary, at: Timestamp, role: Role, text: &str) {
    summary.count_line(true);
    summary.record_activity(Some(at));
    summary.message_count += 1;
    summary.last_message_at = Some(at);
    if !text.is_empty() {
        summary.append_message_piece(role, text);
    }
}

/// Whether further assistant text would leave `last_message` unchanged.
#[inline(always)]
fn is_reply_full(summary: &Summary) -> bool {
    summary.last_message_role == Some(Role::Assistant)
        && summary.last_message.as_ref().is_some_and(|snippet| snippet.ends_with('…'))
}
