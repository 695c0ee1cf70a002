//! Token history by model: every sample inside a window, and quarter-hour sums before it.

use std::collections::BTreeMap;
use std::hash::Hasher;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use crate::cache::{Call, Cost, MAX_MODEL_BYTES, PriceTier, Tokens};

/// The model of the calls in a transcript that has too many distinct models.
pub const OTHER_MODELS: &str = "(other)";

/// How many models a history names. The calls of later models are recorded under [`OTHER_MODELS`].
pub(super) const MAX_MODEL_COUNT: usize = 1000;

/// Every UTC offset in use is a multiple of this, so a sum never spans a local midnight.
const QUARTER_HOUR_SECONDS: i64 = 15 * 60;

/// The period in which samples are listed individually. It has a start but no end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    since: Timestamp,
    /// Checkpoints keep samples from here on. It is never later than `since`.
    retention_start: Timestamp,
}

impl Window {
    /// The length of the default window. Checkpoints keep at least this much, whatever window a scan requests.
    pub const DEFAULT_LENGTH: SignedDuration = SignedDuration::from_hours(12);

    /// The window that starts `length` before `now`.
    pub fn new(now: Timestamp, length: SignedDuration) -> Self {
        Self::with_clock(now, length, Timestamp::now())
    }

    /// Like [`new`](Self::new), with `clock` in place of the system's time.
    pub fn with_clock(now: Timestamp, length: SignedDuration, clock: Timestamp) -> Self {
        let subtract = |time: Timestamp, length| time.checked_sub(length).unwrap_or(Timestamp::MIN);
        let since = subtract(now, length);
        Self { since, retention_start: since.min(subtract(clock, Self::DEFAULT_LENGTH)) }
    }

    /// The earliest time in the window.
    pub fn since(&self) -> Timestamp {
        self.since
    }

    /// Returns the time of the earliest sample that a checkpoint must keep.
    pub(super) fn get_retention_start(&self) -> Timestamp {
        self.retention_start
    }
}

/// The last 12 hours.
impl Default for Window {
    fn default() -> Self {
        Self::new(Timestamp::now(), Self::DEFAULT_LENGTH)
    }
}

/// One session's usage over time.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct History {
    /// The usage of each model, by its name. Models after the first 1,000 share the name [`OTHER_MODELS`].
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub by_model: BTreeMap<String, Series>,
    /// The usage that was recorded while no model was known.
    #[serde(skip_serializing_if = "Series::is_empty")]
    pub unattributed: Series,
    /// The time of the latest sample that was moved out of `samples`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pruned_through: Option<Timestamp>,
    /// How many cost events there were, including those with no tokens.
    pub event_count: u64,
    /// A hash of the first cost event's values, which a copy of the transcript shares.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_event_hash: Option<u64>,
}

/// One model's usage in one session. Each call is in exactly one of the two lists.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Series {
    /// The calls inside the window that have input or output tokens, in transcript order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub samples: Vec<Sample>,
    /// The other calls, summed by the quarter-hour that starts at `at`, oldest first.
    ///
    /// Calls that have a recorded cost are summed apart from those that do not, which are priced by their tokens.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<Sample>,
}

/// One cost event, or a sum of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "StoredSample", into = "StoredSample")]
pub struct Sample {
    /// Its time, at the transcript's full precision.
    pub at: Timestamp,
    /// Its token counts.
    pub tokens: Tokens,
    /// Its `usd`, or zero.
    pub recorded_cost: Cost,
    /// How many cost events precede it in the transcript. For a sum, the lowest such count.
    pub event_index: u64,
}

/// Unix seconds, nanoseconds, input, output, cached, event index and, unless it is zero, the recorded cost.
///
/// An array loads several times faster than an object. The cost is split into its high and low 64 bits, since
/// `serde_json::Value` cannot hold a `u128`.
#[derive(Serialize, Deserialize)]
struct StoredSample(
    i64,
    i32,
    u64,
    u64,
    u64,
    u64,
    #[serde(default, skip_serializing_if = "Option::is_none")] Option<(u64, u64)>,
);

impl From<Sample> for StoredSample {
    fn from(Sample { at, tokens, recorded_cost: Cost { picodollars }, event_index }: Sample) -> Self {
        let cost = (picodollars > 0).then_some(((picodollars >> 64) as u64, picodollars as u64));
        Self(at.as_second(), at.subsec_nanosecond(), tokens.input, tokens.output, tokens.cached, event_index, cost)
    }
}

impl TryFrom<StoredSample> for Sample {
    type Error = jiff::Error;

    fn try_from(stored: StoredSample) -> Result<Self, Self::Error> {
        let StoredSample(second, nanosecond, input, output, cached, event_index, cost) = stored;
        let (high_bits, low_bits) = cost.unwrap_or_default();
        Ok(Self {
            at: Timestamp::new(second, nanosecond)?,
            tokens: Tokens { input, output, cached, cache_write: None },
            recorded_cost: Cost { picodollars: u128::from(high_bits) << 64 | u128::from(low_bits) },
            event_index,
        })
    }
}

impl History {
    /// Returns each model's name and usage. The first, which has no name, is `unattributed`.
    pub fn series(&self) -> impl Iterator<Item = (Option<&str>, &Series)> {
        let named_series = self.by_model.iter().map(|(model, series)| (Some(model.as_str()), series));
        std::iter::once((None, &self.unattributed)).chain(named_series)
    }

    /// Returns the samples inside the window with their models, in transcript order.
    pub fn list_samples(&self) -> Vec<(Option<&str>, Sample)> {
        let mut samples = Vec::new();
        for (model, series) in self.series() {
            samples.extend(series.samples.iter().map(|sample| (model, *sample)));
        }
        samples.sort_by_key(|(_, sample)| sample.event_index);
        samples
    }

    /// Returns the sums and the samples as calls, oldest first. Those with equal times are in transcript order.
    pub(super) fn list_calls(&self) -> Vec<Call> {
        let models: Vec<Option<Arc<str>>> = self.series().map(|(model, _)| model.map(Arc::from)).collect();
        let mut samples = Vec::new();
        for ((_, series), model) in self.series().zip(&models) {
            samples.extend(series.iter_all().map(|sample| (model, sample)));
        }
        samples.sort_by_key(|(_, sample)| (sample.at, sample.event_index));
        let build_call = |(model, sample): (&Option<Arc<str>>, &Sample)| Call {
            at: sample.at,
            model: model.clone(),
            tokens: sample.tokens,
            cache_write_1h: 0,
            tier: PriceTier::Base,
            recorded_cost: sample.recorded_cost,
        };
        samples.into_iter().map(build_call).collect()
    }

    /// Returns an upper bound on the times of [`list_calls`](Self::list_calls), which pruning does not change.
    pub(super) fn find_last_call_time(&self) -> Option<Timestamp> {
        self.series().flat_map(|(_, series)| series.iter_all()).map(|sample| sample.at).chain(self.pruned_through).max()
    }

    /// Adds a cost event, and returns whether `model` exceeded a limit.
    ///
    /// An event before `retention_start` is pruned at once, so that a full scan of years of history stays small.
    pub(super) fn record_event(
        &mut self,
        model: Option<&str>,
        at: Timestamp,
        tokens: Tokens,
        recorded_cost: Cost,
        retention_start: Timestamp,
    ) -> bool {
        let sample = Sample { at, tokens, recorded_cost, event_index: self.event_count };
        self.event_count += 1;
        self.first_event_hash.get_or_insert_with(|| sample.compute_hash(model));
        if tokens.is_zero() && recorded_cost == Cost::ZERO {
            return false;
        }
        let mut exceeds_limit = model.is_some_and(|model| model.len() > MAX_MODEL_BYTES);
        let series = match model.map(|model| &model[..model.floor_char_boundary(MAX_MODEL_BYTES)]) {
            None => &mut self.unattributed,
            Some(model) if let Some(series) = self.by_model.get_mut(model) => series,
            Some(model) => {
                let is_full = self.by_model.len() >= MAX_MODEL_COUNT;
                exceeds_limit |= is_full;
                self.by_model.entry(if is_full { OTHER_MODELS } else { model }.to_owned()).or_default()
            }
        };
        if tokens.total() == 0 {
            add_to_sums(&mut series.earlier, sample);
        } else if at < retention_start {
            add_to_sums(&mut series.earlier, sample);
            self.pruned_through = self.pruned_through.max(Some(at));
        } else {
            series.samples.push(sample);
        }
        exceeds_limit
    }

    /// Moves the samples before `cutoff` into the quarter-hour sums, and sorts those.
    pub(super) fn prune(&mut self, cutoff: Timestamp) {
        for Series { samples, earlier } in self.by_model.values_mut().chain([&mut self.unattributed]) {
            for sample in samples.extract_if(.., |sample| sample.at < cutoff) {
                add_to_sums(earlier, sample);
                self.pruned_through = self.pruned_through.max(Some(sample.at));
            }
            earlier.sort_by_key(Sample::get_sum_key);
            earlier.dedup_by(|duplicate, sum| {
                let is_duplicate = duplicate.get_sum_key() == sum.get_sum_key();
                if is_duplicate {
                    sum.add_sample(duplicate);
                }
                is_duplicate
            });
        }
    }
}

impl Series {
    fn is_empty(&self) -> bool {
        self.samples.is_empty() && self.earlier.is_empty()
    }

    fn iter_all(&self) -> impl Iterator<Item = &Sample> {
        self.earlier.iter().chain(&self.samples)
    }
}

impl Sample {
    /// Returns the values that two sums must share to be merged.
    fn get_sum_key(&self) -> (Timestamp, bool) {
        (self.at, self.recorded_cost > Cost::ZERO)
    }

    fn add_sample(&mut self, other: &Self) {
        self.tokens += other.tokens;
        self.recorded_cost += other.recorded_cost;
        self.event_index = self.event_index.min(other.event_index);
    }

    fn compute_hash(&self, model: Option<&str>) -> u64 {
        let mut hasher = XxHash3_64::new();
        hasher.write(&self.at.as_nanosecond().to_le_bytes());
        hasher.write([self.tokens.input, self.tokens.output, self.tokens.cached].map(u64::to_le_bytes).as_flattened());
        hasher.write(&self.recorded_cost.picodollars.to_le_bytes());
        hasher.write(model.unwrap_or_default().as_bytes());
        hasher.finish()
    }
}

/// Adds `sample` to its quarter-hour. If time steps backwards, `sums` is unsorted until [`History::prune`].
fn add_to_sums(sums: &mut Vec<Sample>, sample: Sample) {
    let second = sample.at.as_second();
    let at = Timestamp::from_second(second - second.rem_euclid(QUARTER_HOUR_SECONDS)).unwrap_or(Timestamp::MIN);
    let sample = Sample { at, ..sample };
    // The current quarter-hour has at most two sums: with and without a recorded cost.
    match sums.iter_mut().rev().take(2).find(|sum| sum.get_sum_key() == sample.get_sum_key()) {
        Some(sum) => sum.add_sample(&sample),
        None => sums.push(sample),
    }
}
