//! One model's rates, and the cost of a call at those rates.

use foldhash::HashMap;
use jiff::civil::{Date, Time};
use jiff::tz::Offset;
use serde::Deserialize;

use crate::cache::{Call, Cost, PriceTier};

/// The periods of each tier of a model. A tier that is absent has the standard rates.
#[derive(Debug, Deserialize)]
#[serde(transparent)]
pub(super) struct ModelPrices {
    /// Each schedule is ordered by `start_date` and then `start_time`. The last period that has started applies.
    schedules: HashMap<PriceTier, Vec<Period>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Period {
    /// The first UTC date on which it applies.
    start_date: Option<Date>,
    /// The UTC time from which it applies on each day.
    start_time: Option<Time>,
    rates: Rates,
    long_context: Option<LongContext>,
}

/// The rates for all tokens of a call whose input exceeds `threshold`.
#[derive(Clone, Copy, Debug, Deserialize)]
struct LongContext {
    threshold: u64,
    rates: Rates,
}

/// The price of each kind of token.
#[derive(Clone, Copy, Debug, Hash, Deserialize)]
pub(super) struct Rates {
    pub input: Rate,
    pub output: Rate,
    pub cache_read: Rate,
    pub cache_write: Rate,
    pub cache_write_1h: Rate,
}

/// The price of one token. It converts from USD per million tokens, rounded to 6 decimal places.
#[derive(Clone, Copy, Debug, Hash, Deserialize)]
#[serde(from = "f64")]
pub(super) struct Rate {
    picodollars: u64,
}

impl From<f64> for Rate {
    fn from(usd_per_million_tokens: f64) -> Self {
        Self { picodollars: (usd_per_million_tokens * 1e6).round() as u64 }
    }
}

impl ModelPrices {
    /// Returns prices that are `rates` in every tier, at any time and for any input size.
    pub(super) fn from_rates(rates: Rates) -> Self {
        let period = Period { start_date: None, start_time: None, rates, long_context: None };
        Self { schedules: HashMap::from_iter([(PriceTier::Standard, vec![period])]) }
    }

    /// Returns the cost of `call`, or `None` if no period applies.
    pub(super) fn price_call(&self, call: &Call) -> Option<Cost> {
        let schedule = self.schedules.get(&call.tier).or_else(|| self.schedules.get(&PriceTier::Standard))?;
        let at = Offset::UTC.to_datetime(call.at);
        // `None` is less than any date or time.
        let period = schedule
            .iter()
            .rfind(|period| period.start_date <= Some(at.date()) && period.start_time <= Some(at.time()))?;
        let rates = match &period.long_context {
            Some(long) if call.tokens.input > long.threshold && call.tier != PriceTier::Base => &long.rates,
            _ => &period.rates,
        };
        Some(rates.compute_cost(call))
    }
}

impl Rates {
    fn compute_cost(&self, call: &Call) -> Cost {
        let cache_write = call.tokens.cache_write.unwrap_or(0);
        let cache_write_1h = call.cache_write_1h.min(cache_write);
        let parts = [
            (call.tokens.fresh(), self.input),
            (call.tokens.output, self.output),
            (call.tokens.cached, self.cache_read),
            (cache_write - cache_write_1h, self.cache_write),
            (cache_write_1h, self.cache_write_1h),
        ];
        let price_part =
            |(count, rate): (u64, Rate)| Cost { picodollars: u128::from(count) * u128::from(rate.picodollars) };
        parts.into_iter().map(price_part).sum()
    }
}
