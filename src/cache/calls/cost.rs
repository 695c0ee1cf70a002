//! Amounts of money.

use std::iter::Sum;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

const PICODOLLARS_PER_USD: f64 = 1e12;

/// An amount of USD, as an integer, so that a sum does not depend on its order. Sums saturate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Cost {
    /// The amount in units of 10⁻¹² USD.
    pub picodollars: u128,
}

impl Cost {
    /// No cost.
    pub const ZERO: Self = Self { picodollars: 0 };

    /// Rounds `usd` to the nearest picodollar. A negative value or NaN is zero.
    pub fn from_usd(usd: f64) -> Self {
        Self { picodollars: (usd * PICODOLLARS_PER_USD).round() as u128 }
    }

    /// Returns the amount in USD.
    pub fn to_usd(self) -> f64 {
        self.picodollars as f64 / PICODOLLARS_PER_USD
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.picodollars = self.picodollars.saturating_add(other.picodollars);
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        Self { picodollars: costs.fold(0, |sum, cost| sum.saturating_add(cost.picodollars)) }
    }
}
