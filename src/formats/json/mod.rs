//! JSON parsing for folds: serde_json with borrowed strings, no intermediate tree, and bounded memory.
//!
//! | To | Use |
//! |---|---|
//! | Parse a line | [`parse_record`] |
//! | Select an enum's variant by a `type` member | [`Tagged`] |
//! | Keep a record whose details have an unexpected type | [`LazyValue`], [`Object`], [`Lenient`] |
//! | Rule out a line without parsing it | [`split_leading_type`], [`KeyFinder`] |
//! | Recover the records in a line that a crash damaged | [`recover_records`] |

mod bounded_errors;
mod key_finder;
mod lenient;
mod parse;
mod peek;
mod recovery;
mod tagged;
mod utc_time;
mod values;

pub use self::key_finder::KeyFinder;
pub use self::lenient::{FromAnyValue, LazyValue, Lenient, Object};
pub use self::parse::{parse_record, parse_value, strip_byte_order_mark};
pub use self::peek::split_leading_type;
pub use self::recovery::recover_records;
pub use self::tagged::Tagged;
pub use self::utc_time::split_utc_time;
pub use self::values::{MAX_TEXT_BYTES, Str, Text, parse_lenient_time, parse_rfc3339};
