//! The reference that scans are compared with: no reader, no shortcut, no checkpoint.

use construct_cache::Fold;
use construct_cache::cache::{CallReport, CallSink};
use serde::Serialize;
use serde_json::Value;

/// Parses every line of `bytes`. Returns the state, as [`to_comparable_json`] does, and the call reports.
pub fn fold_lines_with_calls<F: Fold>(fold: &F, bytes: &[u8]) -> (Value, Vec<CallReport>) {
    let mut state = F::State::default();
    let mut calls = CallSink::default();
    for line in bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).split(|&byte| byte == b'\n') {
        if !line.trim_ascii().is_empty() {
            // No shortcut takes a line that starts with a space, not even one inside `step`.
            fold.step_with_calls(&mut state, &[b" ", line].concat(), &mut calls);
        }
    }
    fold.finish(&mut state);
    (to_comparable_json(&state), calls.take_reports())
}

/// Like [`fold_lines_with_calls`], without the call reports.
pub fn fold_lines<F: Fold>(fold: &F, bytes: &[u8]) -> Value {
    fold_lines_with_calls(fold, bytes).0
}

/// Returns the fields of `state` that a shortcut must not affect. `skipped_lines` omits damage to an unparsed line.
pub fn to_comparable_json(state: &impl Serialize) -> Value {
    let mut state = serde_json::to_value(state).unwrap();
    let fields = state.as_object_mut().unwrap();
    fields.remove("skipped_lines").unwrap();
    fields.remove("shortcut_hashes");
    state
}
