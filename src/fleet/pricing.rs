//! How the index obtains costs, without depending on a price table.

use std::iter::Sum;
use std::ops::AddAssign;

use serde::ser::{Serialize, SerializeStruct, Serializer};

use crate::cache::{Call, Cost};

/// Computes the costs of calls. [`PriceTable`](crate::usage::PriceTable) implements it.
pub trait Pricer: Send + Sync {
    /// Returns the cost of each of `calls`, in order: its recorded cost if above zero, and `None` if it has no price.
    fn price_calls(&self, calls: &[Call]) -> Vec<Option<Cost>>;

    /// Returns a hash that changes whenever a price does.
    fn get_revision(&self) -> u64;
}

/// Knows no prices, so only calls with a recorded cost have one.
pub(super) struct RecordedCosts;

impl Pricer for RecordedCosts {
    fn price_calls(&self, calls: &[Call]) -> Vec<Option<Cost>> {
        calls.iter().map(|call| (call.recorded_cost > Cost::ZERO).then_some(call.recorded_cost)).collect()
    }

    fn get_revision(&self) -> u64 {
        0
    }
}

/// The cost of a set of calls. It serializes as `cost_usd` and `unpriced_tokens`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CostTotal {
    /// The sum over the calls that have a price, or `None` if no call has one.
    pub priced_cost: Option<Cost>,
    /// The input and output tokens of the calls that have no price.
    pub unpriced_tokens: u64,
}

impl CostTotal {
    /// Returns the total of one `call`, whose cost is `cost`.
    pub fn from_call(call: &Call, cost: Option<Cost>) -> Self {
        Self { priced_cost: cost, unpriced_tokens: if cost.is_some() { 0 } else { call.tokens.total() } }
    }

    /// Returns the cost, or `None` if there are tokens and none has a price.
    pub fn get_cost(&self) -> Option<Cost> {
        self.priced_cost.or((self.unpriced_tokens == 0).then_some(Cost::ZERO))
    }
}

impl AddAssign for CostTotal {
    fn add_assign(&mut self, other: Self) {
        if let Some(cost) = other.priced_cost {
            *self.priced_cost.get_or_insert_default() += cost;
        }
        self.unpriced_tokens = self.unpriced_tokens.saturating_add(other.unpriced_tokens);
    }
}

impl Sum for CostTotal {
    fn sum<I: Iterator<Item = Self>>(totals: I) -> Self {
        totals.fold(Self::default(), |mut sum, total| {
            sum += total;
            sum
        })
    }
}

impl Serialize for CostTotal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_struct("CostTotal", 2)?;
        object.serialize_field("cost_usd", &self.get_cost().map(Cost::to_usd))?;
        object.serialize_field("unpriced_tokens", &self.unpriced_tokens)?;
        object.end()
    }
}
