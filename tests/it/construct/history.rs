//! Samples, quarter-hour sums and recorded costs.

use construct_cache::Cache;
use serde_json::json;

use crate::support::lines::{AT, format_cost_at, format_event, format_event_at, format_model_changed};
use crate::support::{Home, append_file, assert_json_includes, create_construct_fold};

/// Three days before the tests' window.
const OLD_TIME: &str = "2027-01-01T10:01:00Z";

fn format_model_cost(at: &str, model: &str, input: u64, usd: f64) -> String {
    format_event_at(at, &format!(r#""type":"cost","usd":{usd:?},"tokens_in":{input},"model":"{model}""#))
}

#[test]
fn a_sample_has_its_own_model_or_the_one_in_effect_and_never_the_metadatas() {
    let home = Home::new();
    let format_minute = |minute: u8| format!("2027-01-04T17:{minute:02}:00Z");
    let own_model_cost =
        format_event_at(&format_minute(3), r#""type":"cost","tokens_in":30,"tokens_cached":4,"model":"own""#);
    home.write_session(
        "s",
        [
            format_cost_at(&format_minute(1), 10),
            format_model_changed("opus"),
            own_model_cost,
            format_cost_at(&format_minute(2), 20),
            format_event(r#""type":"cost","usd":1"#),
        ]
        .concat(),
    );
    home.write_session(
        "t",
        format_cost_at("2027-01-04T15:00:00+09:00", 40) + &format_cost_at("2027-01-04T05:59:59.999Z", 50),
    );
    home.write_file("data/sessions/t/meta.json", r#"{"model":"today's","message_count":9,"last_error":"stale"}"#);
    let samples = [("t", None, 41, 0), ("s", None, 11, 0), ("s", Some("opus"), 21, 0), ("s", Some("own"), 30, 4)];
    let samples = samples.map(
        |(id, model, tokens, cached)| json!({ "session_id": id, "model": model, "tokens": tokens, "cached": cached }),
    );
    assert_json_includes(&home.run_json("usage"), json!({ "now_ms": 1_799_085_600_000_i64, "samples": samples }));
    assert_json_includes(
        &home.run_json("show t"),
        json!({ "model": "today's", "message_count": 0, "last_error": null }),
    );
}

#[test]
fn samples_with_equal_times_keep_their_transcript_order() {
    let home = Home::new();
    let samples = [(AT, "opus", 1), (AT, "gpt", 2), (AT, "opus", 3), ("2027-01-04T16:00:00Z", "gpt", 4)];
    let path =
        home.write_session("s", samples.map(|(at, model, input)| format_model_cost(at, model, input, 0.0)).concat());
    let expected = json!([{ "tokens": 4 }, { "tokens": 1 }, { "tokens": 2 }, { "tokens": 3 }]);
    assert_json_includes(&home.run_json("usage")["samples"], expected);

    let (mut states, _) = Cache::new(home.get_database_path()).scan(&create_construct_fold(), &[path]);
    let history = states.remove(0).unwrap().history;
    let actual: Vec<_> =
        history.list_samples().into_iter().map(|(model, sample)| (model, sample.tokens.input)).collect();
    assert_eq!(actual, samples.map(|(_, model, input)| (Some(model), input)));
}

#[test]
fn a_recorded_cost_is_used_and_other_tokens_are_priced() {
    for at in [AT, OLD_TIME] {
        let home = Home::new();
        // `opus` costs $1 per million tokens.
        let costs = [(5_000_000, 0.25), (2_000_000, 0.0), (5_000_000, 0.5), (1_000_000, -3.0), (0, 16.0)];
        home.write_session("s", costs.map(|(input, usd)| format_model_cost(at, "opus", input, usd)).concat());
        for _ in ["full scan", "from the checkpoint"] {
            assert_json_includes(&home.run_json("show s"), json!({ "cost_usd": 19.75, "unpriced_tokens": 0 }));
        }
        assert_eq!(home.run_json("usage")["samples"].as_array().unwrap().len(), if at == AT { 4 } else { 0 });
    }
}

#[test]
fn a_recorded_cost_of_any_size_survives_a_checkpoint() {
    let home = Home::new();
    home.write_session("s", format_model_cost(AT, "opus", 1, 1e9));
    home.run_json("scan");
    assert_eq!(home.run_json("show s")["cost_usd"], 1e9);
    home.write_session("t", format_model_cost(AT, "opus", 1, 1e300).repeat(2));
    home.run_json("scan");
    assert_eq!(home.run_command("cache verify").code, 0);
}

#[test]
fn models_past_the_limit_are_summed() {
    let format_costs = |indexes: std::ops::Range<u32>| -> String {
        indexes.rev().map(|index| format_model_cost(OLD_TIME, &format!("m{index}"), 1, 1.0)).collect()
    };
    let home = Home::new();
    let path = home.write_session("s", format_costs(600..1200));
    home.run_json("scan");
    append_file(&path, format_costs(0..601));
    let (rows, stderr) = home.run_json_with_stderr("usage --by model");
    let find_input = |model: &str| Some(&rows.as_array()?.iter().find(|row| row["key"] == model)?["tokens"]["input"]);
    assert_eq!(rows.as_array().unwrap().len(), 1001);
    assert_eq!(find_input("(other)"), Some(&json!(200)));
    assert_eq!(find_input("m600"), Some(&json!(2)));
    assert_eq!(find_input("m199"), None);
    assert!(stderr.contains("exceed a size limit"), "{stderr}");
    assert_eq!(home.run_json_with_stderr("usage --by model --no-cache").0, rows);
}

#[test]
fn a_checkpoint_has_the_documented_json_paths() {
    let home = Home::new();
    home.write_session("s", format_model_cost("2099-01-01T00:00:00.5Z", "opus", 7, 0.0));
    home.run_json("scan");
    let query_fold = |path: &str| home.query_integer(&format!("SELECT fold ->> '{path}' FROM checkpoints"));
    assert_eq!(query_fold("$.seq"), 1);
    assert_eq!(query_fold("$.tokens.input"), 7);
    let sample = [0, 1, 2, 3, 4].map(|index| query_fold(&format!("$.history.by_model.opus.samples[0][{index}]")));
    assert_eq!(sample, [4_070_908_800, 500_000_000, 7, 0, 0]);
}
