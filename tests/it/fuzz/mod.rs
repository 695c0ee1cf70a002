//! On any bytes, the reader and the shortcuts give the state and the call reports that parsing every line gives, apart
//! from `skipped_lines`. Saving and loading the state between any two lines changes nothing.
//!
//! `SEEDS=1000000 cargo test --release fuzz` is the long run.

mod claude;
mod codex;
mod construct;
mod gemini;
mod pi;

use std::time::Duration;

use construct_cache::cache::{CallReport, CallSink, Transcripts};
use construct_cache::{Cache, Fold};
use fastrand::Rng;
use serde_json::Value;

use crate::support::random::{self, LineGenerator};
use crate::support::{get_seeds, plain};

/// How many lines most cases have.
const DEFAULT_LINE_COUNT: usize = 8;

/// The byte sequences that mutations insert.
#[rustfmt::skip]
const FRAGMENTS: [&[u8]; 24] = [
    b"\n", b"\r\n", b"\0", b" ", b"\t", b"\"", b"\\", b"{", b"}", b"[", b",", b"0", b"\xFF", b"\xEF\xBB\xBF",
    br"\u0063", br"\ud83d", br#""type":"pty","#, br#""type":"progress","#, br#""x":{"type":"cost"},"#,
    br#"","event":{"type":""#, br#"{"parentUuid""#, br#""model":"other","#,
    br#","rate_limits":null"#, br#","item":{"type":"Plan"}"#,
];

/// Checks `fold` on mutated transcripts of lines from `generate_line`.
fn fuzz_fold<F: Fold>(fold: &F, generate_line: LineGenerator) {
    for seed in get_seeds(1500) {
        let mut rng = Rng::with_seed(seed);
        // Some cases fill the reader's buffer several times.
        let line_count = if seed % 100 == 0 { 1200 } else { DEFAULT_LINE_COUNT };
        let mut bytes = random::generate_transcript(generate_line, &mut rng, line_count);
        for _ in 0..rng.usize(..=line_count) {
            mutate_bytes(&mut bytes, &mut rng);
        }
        scan_and_compare(fold, &bytes);
        if line_count == DEFAULT_LINE_COUNT {
            assert_survives_serialization(fold, &bytes);
        }
    }
}

/// Asserts that `line`, which resembles one that a shortcut ignores, has an effect after the lines in `prefix`.
#[track_caller]
fn assert_line_is_folded<F: Fold>(fold: &F, prefix: &str, line: &str) {
    // An agent's fold keeps the time of an ignored line too.
    let scan_line = |line: &str| {
        let (mut state, reports) = scan_and_compare(fold, format!("{prefix}{line}").as_bytes());
        state.as_object_mut().unwrap().remove("line_at");
        (state, reports)
    };
    assert_ne!(scan_line(line), scan_line("{}"), "{line} changed nothing");
}

fn assert_survives_serialization<F: Fold>(fold: &F, bytes: &[u8]) {
    let serialize_state = |state: &F::State| serde_json::to_string(state).unwrap();
    let fold_lines = |should_reload: bool| {
        let mut state = F::State::default();
        let mut calls = CallSink::default();
        for line in bytes.split(|&byte| byte == b'\n') {
            if should_reload {
                state = serde_json::from_str(&serialize_state(&state)).unwrap();
            }
            fold.step_with_calls(&mut state, line, &mut calls);
        }
        (serialize_state(&state), calls.take_reports())
    };
    assert_eq!(fold_lines(true), fold_lines(false), "{}", bytes.escape_ascii());
}

fn mutate_bytes(bytes: &mut Vec<u8>, rng: &mut Rng) {
    // Shortcuts mostly look at the starts of lines, so most mutations go there.
    let random_offset = rng.usize(..=bytes.len());
    let line_start = bytes[..random_offset].iter().rposition(|&byte| byte == b'\n').unwrap_or(0);
    let start = if rng.u8(..4) == 0 { random_offset } else { (line_start + rng.usize(..160)).min(bytes.len()) };
    let end = (start + [0, 0, 1, 5, 300][rng.usize(..5)]).min(bytes.len());
    let replacement = match rng.u8(..4) {
        0 => Vec::new(),
        1 => vec![rng.u8(..)],
        2 => bytes[random_offset..].iter().take(rng.usize(..200)).copied().collect(),
        _ => FRAGMENTS[rng.usize(..FRAGMENTS.len())].to_vec(),
    };
    bytes.splice(start..end, replacement);
}

/// Scans a file of `bytes`, asserts that the result equals the reference's, and returns it.
fn scan_and_compare<F: Fold>(fold: &F, bytes: &[u8]) -> (Value, Vec<CallReport>) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let mut cache = Cache::in_memory().with_clock_tick(Duration::ZERO);
    let transcripts = Transcripts { paths: &[file.path().to_owned()], ..Transcripts::default() };
    let (state, reports) = cache.begin().fold_with_calls(fold, transcripts).remove(0).unwrap();
    let state = plain::to_comparable_json(&state);
    let (expected_state, expected_reports) = plain::fold_lines_with_calls(fold, bytes);
    assert_eq!(state, expected_state, "{}", bytes.escape_ascii());
    assert_eq!(reports, expected_reports, "{}", bytes.escape_ascii());
    (state, reports)
}
