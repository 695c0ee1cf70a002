//! Token counts.

use std::iter::Sum;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// The tokens of one model call, or of many. Sums saturate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tokens {
    /// Everything sent to the model, `cached` and `cache_write` included.
    pub input: u64,
    /// Everything that it produced, reasoning included.
    pub output: u64,
    /// The part of `input` that was read from the provider's prompt cache.
    pub cached: u64,
    /// The part of `input` that was written to that cache, if the format says.
    pub cache_write: Option<u64>,
}

impl Tokens {
    /// Input plus output.
    pub fn total(&self) -> u64 {
        self.input.saturating_add(self.output)
    }

    /// The input that was neither read from the prompt cache nor written to it.
    pub fn fresh(&self) -> u64 {
        self.input.saturating_sub(self.cached).saturating_sub(self.cache_write.unwrap_or(0))
    }

    /// Builds the counts of a format whose input excludes cache reads and writes.
    pub fn from_parts(fresh: u64, cache_write: Option<u64>, cached: u64, output: u64) -> Self {
        let input = fresh.saturating_add(cached).saturating_add(cache_write.unwrap_or(0));
        Self { input, output, cached, cache_write }
    }

    /// Whether every count is 0.
    pub fn is_zero(&self) -> bool {
        self.total() == 0 && self.cached == 0 && self.cache_write.unwrap_or(0) == 0
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.output = self.output.saturating_add(other.output);
        self.cached = self.cached.saturating_add(other.cached);
        if let Some(written) = other.cache_write {
            self.cache_write = Some(written.saturating_add(self.cache_write.unwrap_or(0)));
        }
    }
}

impl Sum for Tokens {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |mut sum, part| {
            sum += part;
            sum
        })
    }
}
