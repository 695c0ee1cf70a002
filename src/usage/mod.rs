//! Filters, groups and prices the calls of [sessions](crate::fleet::Session). Nothing here accesses a file.

mod date_bound;
mod grouping;
mod hierarchy;
mod limits;
mod local_time;
mod prices;
#[cfg(test)]
mod tests;
mod totals;
mod window;

pub use self::date_bound::{DateBound, DateBoundError};
pub use self::grouping::{Grouping, UNATTRIBUTED, UNKNOWN_PROJECT};
pub use self::hierarchy::find_top_level_indexes;
pub use self::limits::{SourceLimit, list_latest_limits};
pub use self::prices::{PriceFileError, PriceTable};
pub use self::totals::{TotalsQuery, UsageRow, UsageTotals, compute_totals, list_unpriced_models};
pub use self::window::{ModelCall, UsageWindow};
