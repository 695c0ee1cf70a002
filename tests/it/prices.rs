//! The embedded price table and its overrides. The expected costs are the published rates, multiplied out.

use construct_cache::cache::{Call, Cost, PriceTier, Tokens};
use construct_cache::fleet::Pricer;
use construct_cache::usage::PriceTable;

const COST_MANUAL: &str = include_str!("../../docs/cost.md");
const DEFAULT_TIME: &str = "2026-11-05T12:00:00Z";

/// Returns a standard call of `model` with 1,000 fresh input tokens and 100 output tokens.
fn build_call(model: &str) -> Call {
    let tokens = Tokens::from_parts(1000, None, 0, 100);
    Call { at: DEFAULT_TIME.parse().unwrap(), model: Some(model.into()), tokens, ..Call::default() }
}

/// Adds 10,000 cache reads, 2,000 5-minute cache writes and 3,000 1-hour cache writes to [`build_call`].
fn build_cached_call(model: &str) -> Call {
    Call { tokens: Tokens::from_parts(1000, Some(5000), 10_000, 100), cache_write_1h: 3000, ..build_call(model) }
}

fn build_call_at(model: &str, at: &str) -> Call {
    Call { at: at.parse().unwrap(), ..build_call(model) }
}

#[track_caller]
fn assert_table_cost(table: &PriceTable, call: Call, expected_usd: Option<f64>) {
    assert_eq!(table.price_calls(std::slice::from_ref(&call)), [expected_usd.map(Cost::from_usd)], "{call:?}");
}

#[track_caller]
fn assert_cost(call: Call, expected_usd: f64) {
    assert_table_cost(&PriceTable::new(), call, Some(expected_usd));
}

fn parse_overrides(json: &str) -> PriceTable {
    PriceTable::with_overrides(json.as_bytes()).unwrap()
}

#[test]
fn each_kind_of_token_has_its_own_rate() {
    assert_cost(build_cached_call("claude-opus-4-6"), 0.005 + 0.0025 + 0.005 + 0.0125 + 0.03);
}

#[test]
fn a_missing_cache_rate_falls_back_to_the_next_broader_one() {
    // This model has no cache write rate, so all 5,000 writes are input.
    assert_cost(build_cached_call("gpt-5.3-codex"), 0.0105 + 0.0014 + 0.00175);
    // This one has a cache write rate, but no 1-hour rate.
    assert_cost(build_cached_call("gpt-6-sol"), 0.002 + 0.001 + 0.002 + 0.0125);
}

#[test]
fn long_context_rates_apply_to_the_whole_call_above_the_threshold() {
    let build_long_call =
        |fresh, tier| Call { tokens: Tokens::from_parts(fresh, None, 200_000, 1000), tier, ..build_call("gpt-5.5") };
    assert_cost(build_long_call(72_000, PriceTier::Standard), 0.36 + 0.1 + 0.03);
    assert_cost(build_long_call(72_001, PriceTier::Standard), 0.72001 + 0.2 + 0.045);
    assert_cost(build_long_call(72_001, PriceTier::Flex), 0.360005 + 0.1 + 0.0225);
    assert_cost(build_long_call(72_001, PriceTier::Base), 0.360005 + 0.1 + 0.03);
}

#[test]
fn a_price_starts_at_midnight_utc() {
    assert_cost(build_call_at("gemini-3.8-flash", "2026-12-31T23:59:59.999Z"), 0.001125);
    assert_cost(build_call_at("gemini-3.8-flash", "2027-01-01T00:00:00Z"), 0.00225);
    assert_cost(build_call_at("gemini-3.8-flash", "1969-12-31T23:00:00Z"), 0.001125);
}

#[test]
fn peak_hours_include_their_start_and_exclude_their_end() {
    for (at, expected_usd) in [
        ("2026-11-05T00:59:59.999Z", 0.00021),
        ("2026-11-05T01:00:00Z", 0.00042),
        ("2026-11-05T03:59:59.999Z", 0.00042),
        ("2026-11-05T04:00:00Z", 0.00021),
        ("2026-08-16T04:00:00Z", 0.000168),
    ] {
        assert_cost(build_call_at("deepseek-v4-flash", at), expected_usd);
    }
}

#[test]
fn a_tier_selects_its_rates_or_else_the_standard_ones() {
    for (model, tier, expected_usd) in [
        ("claude-opus-5", PriceTier::Standard, 0.0075),
        ("claude-opus-5", PriceTier::Fast, 0.015),
        ("claude-opus-5", PriceTier::Batch, 0.00375),
        ("claude-opus-5", PriceTier::Priority, 0.0075),
        ("gpt-5.5", PriceTier::Standard, 0.008),
        ("gpt-5.5", PriceTier::Fast, 0.02),
        ("gpt-5.5", PriceTier::Priority, 0.02),
        ("gpt-5.5", PriceTier::Flex, 0.004),
        ("gpt-5.5", PriceTier::Ultrafast, 0.008),
    ] {
        assert_cost(Call { tier, ..build_call(model) }, expected_usd);
    }
    let call_before_tier_start = build_call_at("gpt-5.5", "2026-10-11T23:59:59Z");
    assert_cost(Call { tier: PriceTier::Flex, ..call_before_tier_start }, 0.008);
}

#[test]
fn aliases_of_a_model_have_its_price() {
    for (alias, expected_usd) in [
        ("GPT-5.5", 0.008),
        ("gpt-5.5-2026-04-23", 0.008),
        ("gpt-5.5-20260423", 0.008),
        ("claude-opus-5@20261001", 0.0075),
        ("claude-opus-4-6[1m]", 0.0075),
        ("gemini-2.5-pro-preview-06-05", 0.00225),
    ] {
        assert_cost(build_call(alias), expected_usd);
    }
}

#[test]
fn an_unknown_model_has_no_price() {
    let table = PriceTable::new();
    for model in [
        "",
        "日本語",
        "claude-opus-99",
        "claude-opus-5@2026100",
        "claude-opus-5@2026100x",
        "gpt-6-sol-20260230",
        "my-gpt-5.5",
        "gemini-3.8-flash-x-tts",
    ] {
        assert_table_cost(&table, build_call(model), None);
    }
    assert_table_cost(&table, Call { model: None, ..build_call("") }, None);
}

#[test]
fn costs_are_in_the_order_of_the_calls() {
    let calls = ["gpt-5.5", "gpt-5.5", "unknown", "claude-opus-5", "gpt-5.5"].map(build_call);
    let expected = [Some(0.008), Some(0.008), None, Some(0.0075), Some(0.008)].map(|usd| usd.map(Cost::from_usd));
    assert_eq!(PriceTable::new().price_calls(&calls), expected);
}

#[test]
fn a_recorded_cost_takes_precedence() {
    let table = parse_overrides(r#"{"my-model": {"input": 1, "output": 1}}"#);
    for model in ["gpt-5.5", "my-model", "unknown"] {
        assert_table_cost(&table, Call { recorded_cost: Cost::from_usd(0.25), ..build_call(model) }, Some(0.25));
    }
}

#[test]
fn inconsistent_and_extreme_counts_do_not_overflow() {
    let tokens = Tokens { input: 10, output: 0, cached: 1000, cache_write: Some(100) };
    assert_cost(Call { tokens, cache_write_1h: 500, ..build_call("claude-opus-5") }, 0.0005 + 0.001);

    let tokens = Tokens { output: u64::MAX, ..Tokens::default() };
    let costs = PriceTable::new().price_calls(&[Call { tokens, ..build_call("claude-opus-5") }]);
    assert_eq!(costs, [Some(Cost { picodollars: u128::from(u64::MAX) * 25_000_000 })]);
}

#[test]
fn the_documented_overrides_add_and_replace_models() {
    let (_, example) = COST_MANUAL.split_once("```json").unwrap();
    let table = parse_overrides(example.split_once("```").unwrap().0);
    assert_table_cost(&table, build_cached_call("My-Model"), Some(0.032 + 0.0008));
    let batch_call = Call { tier: PriceTier::Batch, ..build_cached_call("claude-opus-4-6") };
    assert_table_cost(&table, batch_call, Some(0.004 + 0.002 + 0.004 + 0.01 + 0.024));
    assert_table_cost(&table, build_call("my-model-2"), None);
    assert_table_cost(&table, build_call("gpt-5.5"), Some(0.008));
}

#[test]
fn an_override_file_may_have_a_byte_order_mark_and_zero_rates() {
    let table = parse_overrides("\u{feff}{\r\n\"Local\": {\"output\": 0, \"input\": 0.0}\r\n}\r\n");
    assert_table_cost(&table, build_call("local"), Some(0.0));
}

#[test]
fn a_malformed_override_file_is_refused_with_its_key_and_cause() {
    for (json, expected) in [
        (r#"{"m": {"input": 1, "ouput": 2}}"#, r#"model "m": unknown field "ouput"; expected one of input, output"#),
        (r#"{"m": {"output": 2}}"#, r#"model "m": missing field "input""#),
        (r#"{"m": {"input": 2}}"#, r#"model "m": missing field "output""#),
        (r#"{"m": {"input": -1, "output": 2}}"#, r#"model "m": field "input" is negative: -1;"#),
        (r#"{"m": {"input": 1, "output": "2"}}"#, r#"model "m": field "output" is not a number: "2";"#),
        (r#"{"m": {"input": 1, "output": 2, "cache_read": null}}"#, r#"field "cache_read" is not a number: null;"#),
        (r#"{"m": {"input": 1e300, "output": 2}}"#, r#"model "m": field "input" is too large"#),
        (r#"{"m": [1, 2]}"#, r#"model "m": expected an object"#),
        (r#"{"M": {"input": 1, "output": 2}, "m": {"input": 1, "output": 2}}"#, r#"model "m": another key differs"#),
        (r#"{"\u001b[2J": 1}"#, r#"model "\u{1b}[2J""#),
        ("{\n\"m\": }", "line 2 column 6"),
        ("[]", "expected a map"),
    ] {
        let message = PriceTable::with_overrides(json.as_bytes()).unwrap_err().to_string();
        assert!(message.contains(expected), "{json}: {message}");
    }
}

#[test]
fn the_revision_changes_only_with_the_prices() {
    let get_revision = |json| parse_overrides(json).get_revision();
    let revision = get_revision(r#"{"m": {"input": 1, "output": 2}}"#);
    assert_eq!(get_revision("{}"), PriceTable::new().get_revision());
    assert_eq!(get_revision(r#"{ "M": {"output": 2.0, "input": 1} }"#), revision);
    assert_ne!(get_revision("{}"), revision);
    assert_ne!(get_revision(r#"{"n": {"input": 1, "output": 2}}"#), revision);
    assert_ne!(get_revision(r#"{"m": {"input": 1, "output": 2, "cache_write_1h": 3}}"#), revision);
}

#[test]
fn the_manual_states_the_age_of_the_table() {
    let expected = format!("generated on {} from version {} of", PriceTable::DATE, PriceTable::VERSION);
    assert!(COST_MANUAL.contains(&expected), "docs/cost.md should say: {expected}");
}
