//! `--csv`

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{REPLY, Reply, get_column, write_replies};
use crate::support::lines::{format_cost, format_message, format_model_changed};
use crate::support::{Home, assert_json_includes};

/// Returns an object of strings for each row.
#[track_caller]
fn run_csv(home: &Home, arguments: &str) -> Value {
    let output = home.run_command(&format!("{arguments} --csv"));
    assert_eq!(output.code, 0, "{output:?}");
    let mut reader = csv::Reader::from_reader(output.stdout.as_bytes());
    reader.deserialize::<BTreeMap<String, String>>().map(|row| json!(row.unwrap())).collect()
}

#[test]
fn each_command_that_prints_rows_has_plain_numbers_and_empty_unset_values() {
    let home = Home::new();
    write_replies(&home, "a", &[Reply { usd: 1234, ..REPLY }]);
    write_replies(&home, "a/subagents/agent-b", &[Reply { model: "unknown", ..REPLY }]);
    assert_eq!(get_column(&run_csv(&home, "cache status"), "reason"), json!(["new", "new"]));
    let priced = json!({ "model": "opus", "output": "1234000000", "cost_usd": "1234", "unpriced_tokens": "0" });
    let unpriced = json!({ "model": "unknown", "output": "1000000", "cost_usd": "", "unpriced_tokens": "1000000" });
    for arguments in ["list --sort cost", "usage --by day,model"] {
        assert_json_includes(&run_csv(&home, arguments), json!([priced, unpriced]));
    }
    assert_json_includes(&run_csv(&home, "show a"), json!([priced]));
    let calls = run_csv(&home, "usage --timezone Asia/Tokyo");
    assert_eq!(get_column(&calls, "at"), json!(["2027-01-05T02:00:00+09:00", "2027-01-05T02:00:00+09:00"]));
    assert!(get_column(&calls, "cost_usd").as_array().unwrap().contains(&json!("1234")));
    assert_eq!(get_column(&run_csv(&Home::with_sample_agents(), "limits"), "used_percent"), json!(["37", "64"]));
}

#[test]
fn no_field_can_be_read_as_a_formula() {
    let cases = [
        ("=1+1", "'=1+1"),
        ("+1", "'+1"),
        ("-1", "'-1"),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("＝1", "'＝1"),
        ("\t=1", "' =1"),
        ("a,\"b\"\r\n=1", "a,\"b\"  =1"),
    ];
    for (text, expected) in cases {
        let home = Home::new();
        let path =
            home.write_session(text, format_model_changed(text) + &format_cost(1) + &format_message("user", text));
        home.write_file(path.with_file_name("meta.json"), json!({ "title": text, "cwd": text }).to_string());
        assert_json_includes(&run_csv(&home, "list"), json!([{ "id": expected, "cwd": expected, "model": expected }]));
        assert_json_includes(&run_csv(&home, "usage"), json!([{ "session_id": expected, "model": expected }]));
        let expected_row = json!({ "project": expected, "session": expected });
        assert_json_includes(&run_csv(&home, "usage --by project,session"), json!([expected_row]));
    }
}
