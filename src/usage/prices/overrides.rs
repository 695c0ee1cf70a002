//! Parses a user's `prices.json`.

use std::collections::BTreeMap;

use serde_json::Value;

use super::schedule::{Rate, Rates};
use crate::formats::json::strip_byte_order_mark;

const FIELDS: [&str; 5] = ["input", "output", "cache_read", "cache_write", "cache_write_1h"];
/// The highest rate that is accepted, in USD per million tokens.
const MAX_RATE: f64 = 1e6;

/// A price file is malformed. The message has the key and the cause, and the caller adds the path.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PriceFileError {
    /// The file is not a JSON object.
    #[error(r#"{0}; the format is {{"my-model": {{"input": 3, "output": 15}}}}"#)]
    Syntax(serde_json::Error),
    /// The entry of one model is invalid.
    #[error("model {model:?}: {cause}")]
    Entry {
        /// The entry's key.
        model: String,
        /// What is invalid, and what is expected.
        cause: String,
    },
}

/// Returns the rates in `json`, by lowercase model name.
pub(super) fn parse_overrides(json: &[u8]) -> Result<BTreeMap<String, Rates>, PriceFileError> {
    let json = strip_byte_order_mark(json);
    let entries: BTreeMap<String, Value> = serde_json::from_slice(json).map_err(PriceFileError::Syntax)?;
    let mut overrides = BTreeMap::new();
    for (model, entry) in entries {
        let build_error = |cause| PriceFileError::Entry { model: model.clone(), cause };
        if overrides.insert(model.to_lowercase(), parse_rates(&entry).map_err(build_error)?).is_some() {
            return Err(build_error("another key differs only in case; remove one of them".to_owned()));
        }
    }
    Ok(overrides)
}

fn parse_rates(entry: &Value) -> Result<Rates, String> {
    let fields = entry.as_object().ok_or(r#"expected an object such as {"input": 3, "output": 15}"#)?;
    if let Some(field) = fields.keys().find(|field| !FIELDS.contains(&field.as_str())) {
        return Err(format!("unknown field {field:?}; expected one of {}", FIELDS.join(", ")));
    }
    let parse_field = |field: &str, default: Option<Rate>| match fields.get(field) {
        None => default.ok_or_else(|| format!("missing field {field:?}, in USD per million tokens")),
        Some(value) => parse_rate(value).map_err(|cause| format!("field {field:?} {cause}")),
    };
    let input = parse_field("input", None)?;
    Ok(Rates {
        input,
        output: parse_field("output", None)?,
        cache_read: parse_field("cache_read", Some(input))?,
        cache_write: parse_field("cache_write", Some(input))?,
        cache_write_1h: parse_field("cache_write_1h", Some(input))?,
    })
}

fn parse_rate(value: &Value) -> Result<Rate, String> {
    let cause = match value.as_f64() {
        Some(rate @ 0.0..=MAX_RATE) => return Ok(Rate::from(rate)),
        Some(..0.0) => "negative",
        Some(_) => "too large",
        None => "not a number",
    };
    Err(format!("is {cause}: {:.40}; expected USD per million tokens, from 0 to {MAX_RATE}", value.to_string()))
}
