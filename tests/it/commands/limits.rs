//! `construct limits`

use serde_json::json;

use super::{assert_contains, run_at_width};
use crate::support::Home;
use crate::support::lines::{codex, format_cost};

#[test]
fn the_latest_record_of_each_window_is_reported_even_if_construct_has_sessions() {
    let home = Home::with_sample_agents();
    home.write_session("s", format_cost(1));
    let limits = home.run_json("limits");
    let recorded_at = &limits[0]["recorded_at"];
    assert_contains(recorded_at.as_str().unwrap(), "2027-01-04T17:");
    let build_row = |window_minutes: u64, used_percent: f64, resets_at: &str| {
        json!({
            "source": "codex",
            "limit_id": "codex",
            "window_minutes": window_minutes,
            "used_percent": used_percent,
            "resets_at": resets_at,
            "recorded_at": recorded_at,
        })
    };
    let expected = [build_row(300, 37.0, "2027-01-04T20:30:00Z"), build_row(10080, 64.0, "2027-01-07T09:00:00Z")];
    assert_eq!(limits, json!(expected));
}

#[test]
fn a_window_whose_reset_has_passed_says_so_at_any_width() {
    let home = Home::with_sample_agents();
    for width in [40, 160] {
        let table = run_at_width(&home, "limits --now 2027-01-04T20:30:00Z", width).stdout;
        assert_contains(table.lines().find(|line| line.contains("37%")).unwrap(), "has reset");
        assert_contains(table.lines().find(|line| line.contains("64%")).unwrap(), "in 2d");
    }
}

#[test]
fn no_limit_is_guessed() {
    let home = Home::new();
    home.write_file(".codex/sessions/a.jsonl", codex::format_token_count(1, 20, 20));
    assert_eq!(home.run_json("limits"), json!([]));
    assert_eq!(home.run_command("limits").stdout, "No rate limits are recorded by Codex\n");
}
