//! Looks up a model in the embedded table.
//!
//! The table is text, not Rust data, so that starting the program relocates no pointers and a lookup parses one row.
//! Each `provider` row is followed by its `model` rows. A row has three tab-separated columns:
//!
//! | Kind | Condition on the lowercase model name | Value |
//! |---|---|---|
//! | `provider` | Selects the provider, if no earlier one matches | Its id |
//! | `model` | Selects the model, if no earlier one of the provider matches | [`ModelPrices`] as JSON |
//!
//! A condition is a space-separated list of alternatives, each of which is a list of patterns joined by `&`. In a
//! pattern, a leading `!` negates, `*` at either end matches any text, and `#` matches a digit.

use jiff::civil::Date;

use super::generated::TABLE;
use super::schedule::ModelPrices;

/// Returns the prices of the model with the lowercase `name`.
pub(super) fn find_embedded_prices(name: &str) -> Option<ModelPrices> {
    let mut lines = TABLE.lines();
    lines.by_ref().filter_map(|line| split_row(line, "provider\t")).find(|row| matches_condition(row.0, name))?;
    let models = lines.map_while(|line| split_row(line, "model\t"));
    let find_model = |name: &str| models.clone().find(|(condition, _)| matches_condition(condition, name));
    let (_, json) = find_model(name).or_else(|| find_model(&expand_compact_dates(name)))?;
    serde_json::from_str(json).ok()
}

/// Returns the condition and the value of `line`, if it starts with `prefix`.
fn split_row<'a>(line: &'a str, prefix: &str) -> Option<(&'a str, &'a str)> {
    line.strip_prefix(prefix)?.split_once('\t')
}

fn matches_condition(condition: &str, name: &str) -> bool {
    condition.split(' ').any(|alternative| alternative.split('&').all(|pattern| matches_pattern(pattern, name)))
}

fn matches_pattern(pattern: &str, name: &str) -> bool {
    if let Some(negated_pattern) = pattern.strip_prefix('!') {
        return !matches_pattern(negated_pattern, name);
    }
    let literal = pattern.trim_matches('*').as_bytes();
    let Some(last_offset) = name.len().checked_sub(literal.len()) else { return false };
    let min_offset = if pattern.ends_with('*') { 0 } else { last_offset };
    let max_offset = if pattern.starts_with('*') { last_offset } else { 0 };
    let matches_byte = |(&expected, &actual): (&u8, &u8)| match expected {
        b'#' => actual.is_ascii_digit(),
        _ => actual == expected,
    };
    (min_offset..=max_offset).any(|offset| literal.iter().zip(&name.as_bytes()[offset..]).all(matches_byte))
}

/// Rewrites each `-20251211` that precedes `-`, `:` or the end of `name` as `-2025-12-11`. Gateways use the short form.
fn expand_compact_dates(name: &str) -> String {
    let mut expanded = String::new();
    for part in name.split_inclusive(['-', ':']) {
        let digits = part.trim_end_matches(['-', ':']);
        match digits.parse::<Date>() {
            Ok(date) if expanded.ends_with('-') && matches_pattern("20######", digits) => {
                expanded.extend([&date.to_string(), &part[digits.len()..]]);
            }
            _ => expanded.push_str(part),
        }
    }
    expanded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_model_row_parses() {
        let rows: Vec<_> = TABLE.lines().filter_map(|line| split_row(line, "model\t")).collect();
        assert!(rows.len() > 100);
        for (condition, json) in rows {
            serde_json::from_str::<ModelPrices>(json).expect(condition);
        }
    }
}
