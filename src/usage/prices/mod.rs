//! API list prices: an embedded table, and a user's overrides.

mod generated;
mod overrides;
mod schedule;
mod table;

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, PoisonError, RwLock};

use foldhash::HashMap;
use jiff::civil::Date;
use twox_hash::XxHash3_64;

pub use self::overrides::PriceFileError;
use self::schedule::{ModelPrices, Rates};
use crate::cache::{Call, Cost};
use crate::fleet::Pricer;

/// The embedded API list prices, and a user's overrides.
///
/// The prices are those of [genai-prices](https://github.com/pydantic/genai-prices) (MIT license). A model's prices are
/// parsed when its first call is priced, so constructing a table costs nothing.
#[derive(Debug, Default)]
pub struct PriceTable {
    /// The rates that replace the embedded prices, by lowercase model name.
    overrides: BTreeMap<String, Rates>,
    /// The result of each lookup so far, by the model name as recorded.
    lookups: RwLock<HashMap<Arc<str>, Option<Arc<ModelPrices>>>>,
}

impl PriceTable {
    /// The version of genai-prices from which the embedded prices were generated.
    pub const VERSION: &str = generated::VERSION;
    /// The date on which they were generated.
    pub const DATE: Date = generated::DATE;

    /// Returns the embedded prices.
    pub fn new() -> Self {
        Self::default()
    }

    /// Returns the embedded prices, with the models in `json`, the content of a `prices.json`, added or replaced.
    pub fn with_overrides(json: &[u8]) -> Result<Self, PriceFileError> {
        Ok(Self { overrides: overrides::parse_overrides(json)?, ..Self::default() })
    }

    fn find_prices(&self, model: &Arc<str>) -> Option<Arc<ModelPrices>> {
        if let Some(prices) = self.lookups.read().unwrap_or_else(PoisonError::into_inner).get(model) {
            return prices.clone();
        }
        let name = model.to_lowercase();
        let overridden_prices = self.overrides.get(&name).copied().map(ModelPrices::from_rates);
        let prices = overridden_prices.or_else(|| table::find_embedded_prices(&name)).map(Arc::new);
        self.lookups.write().unwrap_or_else(PoisonError::into_inner).insert(Arc::clone(model), prices.clone());
        prices
    }
}

impl Pricer for PriceTable {
    fn price_calls(&self, calls: &[Call]) -> Vec<Option<Cost>> {
        let mut costs = Vec::with_capacity(calls.len());
        for run in calls.chunk_by(|left, right| left.model == right.model) {
            let prices = run[0].model.as_ref().and_then(|model| self.find_prices(model));
            costs.extend(run.iter().map(|call| match call.recorded_cost {
                Cost::ZERO => prices.as_ref()?.price_call(call),
                recorded_cost => Some(recorded_cost),
            }));
        }
        costs
    }

    fn get_revision(&self) -> u64 {
        // A release can change the rules without changing the table.
        let mut hasher = XxHash3_64::new();
        (env!("CARGO_PKG_VERSION"), generated::CHECKSUM, &self.overrides).hash(&mut hasher);
        hasher.finish()
    }
}
