//! The `rate_limits` of `token_count` events.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::formats::json::{LazyValue, Object};
use crate::formats::{RateLimit, Summary};

/// How many windows are kept. A plan has two for each of a few limits.
const MAX_WINDOW_COUNT: usize = 64;

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub struct Snapshot<'a> {
    limit_id: LazyValue<'a>,
    primary: Object<SnapshotWindow<'a>>,
    secondary: Object<SnapshotWindow<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct SnapshotWindow<'a> {
    used_percent: LazyValue<'a>,
    window_minutes: LazyValue<'a>,
    resets_at: LazyValue<'a>,
    resets_in_seconds: LazyValue<'a>,
}

/// The last recorded state of each window, least recently recorded first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RateLimits(Vec<RecordedWindow>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct RecordedWindow {
    limit_id: String,
    window_minutes: Option<u64>,
    /// An `f64`, which as a JSON number might not be read back exactly.
    used_percent_bits: u64,
    resets_at: Option<Timestamp>,
    resets_in_seconds: Option<i64>,
    recorded_at: Timestamp,
    is_in_last_snapshot: bool,
}

impl RateLimits {
    /// Folds a `snapshot` written `at` that time, and counts its truncated values in `summary`.
    pub fn fold_snapshot(&mut self, snapshot: &Snapshot<'_>, at: Timestamp, summary: &mut Summary) {
        for window in &mut self.0 {
            window.is_in_last_snapshot = false;
        }
        let limit_id = snapshot.limit_id.decode_nonblank_text().unwrap_or("codex".into());
        let limit_id = summary.limit_value(&limit_id);
        for window in [&snapshot.primary, &snapshot.secondary].into_iter().filter_map(Object::as_option) {
            let Some(used_percent) = window.used_percent.decode_as::<f64>() else { continue };
            let window_minutes = window.window_minutes.decode_as();
            self.0.retain(|recorded| recorded.window_minutes != window_minutes || recorded.limit_id != limit_id);
            if self.0.len() >= MAX_WINDOW_COUNT {
                self.0.remove(0);
                summary.truncated_values += 1;
            }
            let unix_time = window.resets_at.decode_as().and_then(|seconds| Timestamp::from_second(seconds).ok());
            self.0.push(RecordedWindow {
                limit_id: limit_id.to_owned(),
                window_minutes,
                used_percent_bits: used_percent.to_bits(),
                resets_at: unix_time.or_else(|| window.resets_at.decode_time()),
                resets_in_seconds: window.resets_in_seconds.decode_as(),
                recorded_at: at,
                is_in_last_snapshot: true,
            });
        }
    }

    /// Folds a snapshot that equals the last one, written `at` that time.
    pub fn repeat_last_snapshot(&mut self, at: Timestamp) {
        for window in self.0.iter_mut().filter(|window| window.is_in_last_snapshot) {
            window.recorded_at = at;
        }
    }

    pub fn into_windows(self) -> Vec<RateLimit> {
        let convert_window = |window: RecordedWindow| RateLimit {
            limit_id: window.limit_id,
            window_minutes: window.window_minutes,
            used_percent: f64::from_bits(window.used_percent_bits),
            resets_at: window
                .resets_at
                .or_else(|| window.recorded_at.checked_add(SignedDuration::from_secs(window.resets_in_seconds?)).ok()),
            recorded_at: window.recorded_at,
        };
        self.0.into_iter().map(convert_window).collect()
    }
}
