//! `construct usage`

use serde_json::{Value, json};

use super::{REPLY, Reply, assert_contains, find_row, get_column, run_at_width, write_replies};
use crate::support::lines::{format_cost, format_cost_at, format_model_changed};
use crate::support::{Home, Output, assert_json_includes};

#[test]
fn totals_cover_all_history_in_local_time_without_reading_again() {
    let home = Home::new();
    // Midnight at UTC+5:45 is 18:15, and 2020-02-03 was a Monday.
    let costs = [("01-31T18:14:59", 1), ("01-31T18:15:00", 20), ("02-02T18:15:00", 300)];
    let cost_lines = costs.map(|(at, input)| format_cost_at(&format!("2020-{at}Z"), input)).concat();
    home.write_session("s", format_model_changed("opus") + &cost_lines);
    home.write_session("t", format_cost(4000));
    home.write_file("data/sessions/s/meta.json", r#"{"cwd":"/src/app"}"#);
    home.scan_until_verified();
    let saved_database = std::fs::read(home.get_database_path()).unwrap();
    let get_totals = |arguments: &str| -> Value {
        let mut command = home.build_command(&format!("usage --json --by {arguments}"));
        let rows = Output::capture(command.env("TZ", "NPT-5:45")).parse_json();
        rows.as_array().unwrap().iter().map(|row| json!([row["key"], row["tokens"]["input"]])).collect()
    };
    let expected_days = json!([["2020-01-31", 1], ["2020-02-01", 20], ["2020-02-03", 300], ["2027-01-04", 4000]]);
    assert_eq!(get_totals("day"), expected_days);
    assert_eq!(get_totals("week --until 2020-02-03"), json!([["2020-01-27", 21], ["2020-02-03", 300]]));
    assert_eq!(get_totals("month --since 2020-02-01"), json!([["2020-02", 320], ["2027-01", 4000]]));
    assert_eq!(get_totals("model"), json!([["unattributed", 4000], ["opus", 321]]));
    assert_eq!(get_totals("project"), json!([["unknown", 4000], ["/src/app", 321]]));
    assert!(saved_database == std::fs::read(home.get_database_path()).unwrap());
}

#[test]
fn one_command_gives_a_projects_cost_by_day_and_model_and_for_the_current_periods() {
    let home = Home::new();
    let replies = [
        Reply { at: "2026-12-31T14:59:59Z", usd: 16, ..REPLY },
        Reply { at: "2026-12-31T15:00:00Z", usd: 8, ..REPLY },
        Reply { at: "2027-01-04T14:00:00Z", usd: 4, ..REPLY },
        Reply { usd: 2, ..REPLY },
        Reply { model: "gpt", ..REPLY },
    ];
    write_replies(&home, "a", &replies);
    write_replies(&home, "b", &[Reply { cwd: "/src/other", ..REPLY }]);
    let arguments = "usage --by day,model --project app --timezone Asia/Tokyo";
    let expected_rows = json!([
        { "key": "2027-01-05 / opus", "group": { "day": "2027-01-05", "model": "opus" }, "cost_usd": 2.0 },
        { "key": "2027-01-05 / gpt", "cost_usd": 1.0, "unpriced_tokens": 0 },
    ]);
    assert_json_includes(&home.run_json(&format!("{arguments} --since today")), expected_rows);
    let cases = [
        ("", "Today $3.00, this week $7.00, this month $15.00"),
        ("--since yesterday", "Today $3.00, this week $7.00"),
        ("--until yesterday", "Cost: API list price, which a subscription does not bill."),
    ];
    for (dates, last_line) in cases {
        assert_eq!(home.run_command(&format!("{arguments} {dates}")).stdout.lines().last(), Some(last_line));
    }
}

#[test]
fn a_subagents_calls_count_in_its_parent_even_if_the_parent_has_none_in_the_range() {
    let home = Home::new();
    write_replies(&home, "parent", &[Reply { at: "2026-01-01T00:00:00Z", ..REPLY }]);
    write_replies(&home, "parent/subagents/agent-a", &[Reply { usd: 2, ..REPLY }]);
    for _ in ["cold", "warm"] {
        let rows = home.run_json("usage --by source,session,hour --since today");
        assert_json_includes(&rows, json!([{ "key": "claude / parent / 2027-01-04 17:00", "cost_usd": 2.0 }]));
    }
}

#[test]
fn the_project_filter_applies_to_the_chart_and_its_samples() {
    let home = Home::new();
    write_replies(&home, "a", &[REPLY, Reply { at: "2027-01-03T00:00:00Z", ..REPLY }]);
    write_replies(&home, "b", &[Reply { cwd: "/src/other", usd: 2, ..REPLY }]);
    assert_eq!(get_column(&home.run_json("usage --project app")["samples"], "session_id"), json!(["a"]));
    assert_eq!(find_row(&home.run_command("usage --project app").stdout, "total").last(), Some(&"$1.00"));
    assert_contains(&home.run_command("usage --project none").stderr, "/src/other");
}

#[test]
fn similar_model_names_stay_distinct_in_a_narrow_table() {
    let home = Home::new();
    let models = ["claude-opus-4-1-20250805", "claude-opus-4-5-20251101", "claude-opus-4-6"];
    write_replies(&home, "a", &models.map(|model| Reply { model, ..REPLY }));
    for (arguments, width) in [("model", 40), ("model", 60), ("model", 80), ("day,model", 60)] {
        let table = run_at_width(&home, &format!("usage --by {arguments}"), width).stdout;
        models.into_iter().for_each(|model| assert_contains(&table, model));
    }
}
