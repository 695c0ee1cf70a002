//! Routes each line to a shortcut, a full parse, or recovery.

use super::content::Content;
use super::record::Record;
use super::shortcut::{RECORD_PREFIX, classify_line, find_first_timestamp, has_inner_record};
use super::state::State;
use crate::cache::{CallSink, Fold, Outline, Skip, hash_id};
use crate::formats::json::{LazyValue, Lenient, parse_record, recover_records};

/// The fold over a Claude Code transcript.
#[derive(Clone, Copy, Debug, Default)]
pub struct Claude;

impl Fold for Claude {
    const NAME: &'static str = "claude";
    const VERSION: u32 = 4;
    type State = State;

    fn step(&self, state: &mut State, line: &[u8]) {
        self.step_with_calls(state, line, &mut CallSink::default());
    }

    fn step_with_calls(&self, state: &mut State, line: &[u8], calls: &mut CallSink) {
        let is_valid = try_shortcut(state, line) || try_full_parse(state, line, calls);
        state.summary.count_line(is_valid);
        if is_valid {
            return;
        }
        // The shortcut does not validate, so an invalid line must have the same effect here as there.
        if let Some(kind) = classify_line(line.trim_ascii_start()) {
            state.fold_unused_line(kind, find_first_timestamp(line));
        }
        for record in recover_records(line, &[RECORD_PREFIX]) {
            try_full_parse(state, record, calls);
        }
    }

    fn skip(&self, state: &mut State, reason: Skip) {
        state.summary.count_skipped_line(reason);
    }

    fn model<'a>(&self, state: &'a State) -> Option<&'a str> {
        state.summary.model.as_deref()
    }

    fn build_outline(&self, state: &State) -> Outline {
        let related_ids = [&state.session_id, &state.forked_from_id];
        let relation_keys = related_ids.into_iter().flatten().map(|id| hash_id(id)).collect();
        Outline { relation_keys, ..state.summary.build_outline() }
    }
}

/// Folds `line` and returns true if it needs no parsing.
fn try_shortcut(state: &mut State, line: &[u8]) -> bool {
    if state.cwd.is_some()
        && let Some(kind) = classify_line(line)
        && let Some(at) = find_first_timestamp(line)
        && !has_inner_record(line)
    {
        state.fold_unused_line(kind, Some(at));
        return true;
    }
    false
}

/// Folds `line` and returns true if it is one valid record.
fn try_full_parse(state: &mut State, line: &[u8], calls: &mut CallSink) -> bool {
    match &mut parse_record::<Record<'_, Lenient<Content<'_>>>>(line) {
        Some(record) => state.fold_record(record, line, calls),
        // No call is lost over its content.
        None => parse_record::<Record<'_, LazyValue<'_>>>(line)
            .is_some_and(|mut record| state.fold_record(&mut record, line, calls)),
    }
}
