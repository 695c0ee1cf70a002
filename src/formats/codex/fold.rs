//! Routes each line to a shortcut, a full parse, or recovery.

use serde::Deserialize;

use super::lineage::parse_uuid_time;
use super::shortcut::Envelope;
use super::state::State;
use crate::cache::{CallSink, Fold, Outline, Skip, hash_bytes, hash_id};
use crate::formats::json::{Object, parse_record, parse_value, recover_records};

/// How a record starts in Codex's order of members, and in that of other writers.
const RECORD_PREFIXES: [&[u8]; 2] = [br#"{"timestamp""#, br#"{"type""#];

/// The fold over a Codex thread.
#[derive(Clone, Copy, Debug, Default)]
pub struct Codex;

impl Fold for Codex {
    const NAME: &'static str = "codex";
    const VERSION: u32 = 5;
    type State = State;

    fn step(&self, state: &mut State, line: &[u8]) {
        self.step_with_calls(state, line, &mut CallSink::default());
    }

    fn step_with_calls(&self, state: &mut State, line: &[u8], calls: &mut CallSink) {
        let is_valid = try_shortcut(state, line, calls) || try_full_parse(state, line, calls);
        state.summary.count_line(is_valid);
        if is_valid {
            return;
        }
        state.lineage.record_unreadable_line();
        // The shortcut does not validate an ignorable line, so an invalid line must set the time here as it does there.
        if let Some(envelope) = Envelope::split_line(line.trim_ascii_start()) {
            state.line_at = Some(envelope.at);
        }
        for record in recover_records(line, &RECORD_PREFIXES) {
            try_full_parse(state, record, calls);
        }
    }

    fn ignores_long_line(&self, head: &[u8]) -> bool {
        Envelope::split_line(head).is_some_and(|envelope| envelope.is_ignorable(None))
    }

    fn skip(&self, state: &mut State, reason: Skip) {
        state.summary.count_skipped_line(reason);
        if reason == Skip::TooLong {
            state.lineage.record_unreadable_line();
        }
    }

    fn model<'a>(&self, state: &'a State) -> Option<&'a str> {
        state.summary.model.as_deref()
    }

    fn build_outline(&self, state: &State) -> Outline {
        let thread_ids = state.lineage.list_ids();
        Outline {
            session_id: state.get_thread().map(|thread| thread.id.clone()),
            relation_keys: thread_ids.iter().map(|id| hash_id(id)).collect(),
            // Copied calls may be dated by the id of whichever thread turns out to be the parent.
            last_call_at: thread_ids.iter().filter_map(|id| parse_uuid_time(id)).max(),
            ..state.summary.build_outline()
        }
    }
}

/// Folds `line` and returns true if it needs no full parse.
fn try_shortcut(state: &mut State, line: &[u8], calls: &mut CallSink) -> bool {
    let Some(envelope) = Envelope::split_line(line).filter(|_| state.lineage.is_start_known()) else {
        return false;
    };
    if let Some((info, rate_limits)) = envelope.split_token_count() {
        return fold_token_count(state, &envelope, info, rate_limits, calls).is_some();
    }
    let is_ignorable = envelope.is_ignorable(state.summary.model.as_deref()) && !envelope.has_inner_record();
    if is_ignorable {
        state.line_at = Some(envelope.at);
    }
    is_ignorable
}

/// Parses only the parts that differ from the last event's. Returns `None`, with no effect, if one of them is invalid.
fn fold_token_count(
    state: &mut State,
    envelope: &Envelope<'_>,
    info: &[u8],
    rate_limits: &[u8],
    calls: &mut CallSink,
) -> Option<()> {
    let info = parse_part(info, state.shortcut_hashes.info)?;
    let rate_limits = parse_part(rate_limits, state.shortcut_hashes.rate_limits)?;
    state.line_at = Some(envelope.at);
    if let Part::Changed { value, hash } = info {
        state.fold_token_info(&value, Some(hash), calls);
    }
    match rate_limits {
        Part::Changed { value, hash } => state.fold_rate_limits(&value, Some(hash)),
        Part::Repeated if let Some(at) = state.get_snapshot_time() => state.rate_limits.repeat_last_snapshot(at),
        Part::Repeated | Part::Null => {}
    }
    Some(())
}

/// The `info` or the `rate_limits` of a `token_count`.
enum Part<T> {
    Null,
    Repeated,
    Changed { value: T, hash: u64 },
}

/// Parses `bytes`, unless their hash is `last_hash`. Returns `None` unless they are `null` or a valid object.
fn parse_part<'a, T: Deserialize<'a>>(bytes: &'a [u8], last_hash: Option<u64>) -> Option<Part<T>> {
    let hash = hash_bytes(bytes);
    if last_hash == Some(hash) {
        return Some(Part::Repeated);
    }
    match parse_value(simdutf8::basic::from_utf8(bytes).ok()?).ok()? {
        Object::Present(value) => Some(Part::Changed { value, hash }),
        Object::Absent => Some(Part::Null),
        Object::UnexpectedType => None,
    }
}

/// Folds `line` and returns true if it is one valid record.
fn try_full_parse(state: &mut State, line: &[u8], calls: &mut CallSink) -> bool {
    parse_record(line).is_some_and(|record| state.fold_record(&record, calls))
}
