//! The results of `usage.token_history`.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use crate::daemon::rpc::HistoryParams;
use crate::daemon::transport::{Body, Message, ReplyBudget, SharedJson};
use crate::fleet::{SessionIndex, Window};
use crate::usage::UsageWindow;

/// Returns the result of each of `requests`. Each is a suffix of the same samples, so they share one buffer.
pub fn build_histories(
    index: &SessionIndex,
    now: Timestamp,
    requests: &[HistoryParams],
    budget: &ReplyBudget,
) -> Vec<Message> {
    let Some(earliest_start) = requests.iter().map(|request| get_window_start(request, now)).min() else {
        return Vec::new();
    };
    let samples = UsageWindow::new(index.iter_sessions().map(Arc::as_ref), earliest_start, now).samples;
    let find_first_index = |request: &HistoryParams| {
        let window_start = get_window_start(request, now);
        let max_samples = request.max_samples.try_into().unwrap_or(usize::MAX);
        samples.partition_point(|sample| sample.at < window_start).max(samples.len().saturating_sub(max_samples))
    };
    let skipped_count = requests.iter().map(find_first_index).min().unwrap_or(0);

    let mut bytes = Vec::new();
    let mut sample_offsets = Vec::new();
    for sample in &samples[skipped_count..] {
        if !bytes.is_empty() {
            bytes.push(b',');
        }
        sample_offsets.push(bytes.len());
        serde_json::to_writer(&mut bytes, sample).expect("a sample can be written to a Vec");
    }
    sample_offsets.push(bytes.len());
    let json = SharedJson::new(bytes);
    json.charge_to(budget);

    let build_result = |request| {
        let start = sample_offsets[find_first_index(request) - skipped_count];
        let prefix = format!(r#"{{"now_ms":{},"samples":["#, now.as_millisecond());
        Message::new(prefix, Body::Slice { json: Arc::clone(&json), start }, "]}")
    };
    requests.iter().map(build_result).collect()
}

/// Clamps `window_secs` to between 0 and 12 hours, as construct does.
fn get_window_start(request: &HistoryParams, now: Timestamp) -> Timestamp {
    let seconds = request.window_secs.clamp(0, Window::DEFAULT_LENGTH.as_secs().into());
    Window::new(now, SignedDuration::from_secs(seconds as i64)).since()
}
