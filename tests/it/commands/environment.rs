//! Directories, sources, prices and time zones.

use serde_json::json;

use super::{REPLY, Reply, assert_contains, get_column, list_ids, write_replies};
use crate::support::lines::{claude, codex, format_cost};
use crate::support::{Home, Output, assert_json_includes};

#[test]
fn a_directory_is_the_flag_then_its_variable_then_construct_home_then_xdg_then_the_default() {
    let home = Home::new();
    let variables = [("CONSTRUCT_CACHE_DIR", "own"), ("CONSTRUCT_HOME", "ch"), ("XDG_CACHE_HOME", "xdg")];
    let cases = [
        ("--cache-dir flag", 0, "flag"),
        ("", 0, "own"),
        ("", 1, "ch/cache"),
        ("", 2, "xdg/construct"),
        ("", 3, ".cache/construct"),
    ];
    for (flag, empty_count, directory) in cases {
        let mut command = home.build_command(&format!("cache path {flag}"));
        command.envs(variables).envs(variables[..empty_count].iter().map(|(name, _)| (name, "")));
        let expected = format!("{}/checkpoints.db\n", home.join_path(directory).display());
        assert_eq!(Output::capture(&mut command).stdout, expected);
    }

    home.write_file(".local/share/construct/sessions/s/transcript.jsonl", "");
    let run_with_defaults =
        |arguments| Output::capture(home.build_command(arguments).env_remove("CONSTRUCT_HOME")).parse_json();
    assert_eq!(get_column(&run_with_defaults("list --json"), "id"), json!(["s"]));
    let expected_socket = home.join_path(".local/state/construct/construct-cache.sock");
    assert_eq!(run_with_defaults("daemon status --json")["socket"], json!(expected_socket));
}

#[test]
fn no_result_mixes_construct_with_its_agents() {
    let home = Home::new();
    let claude_path = home.write_file(".claude/projects/p/claude.jsonl", claude::format_reply(2, "a", 1));
    home.write_file(".codex/sessions/codex.jsonl", codex::format_token_count(1, 20, 20));
    assert_eq!(list_ids(&home, ""), json!(["claude", "codex"]));
    assert_contains(&home.run_command("list").stdout, "from Claude Code and Codex");
    assert_eq!(home.run_command("list --json --data-dir data").parse_json(), json!([]));

    home.write_session("construct", format_cost(300));
    let cases = [("", &["construct"][..]), ("--source codex", &["codex"]), ("--source agents", &["claude", "codex"])];
    for (flag, ids) in cases {
        assert_eq!(list_ids(&home, flag), json!(ids));
        assert_eq!(home.run_json(&format!("usage {flag}"))["samples"].as_array().unwrap().len(), ids.len());
        let verification = home.run_json(&format!("{flag} cache verify"));
        assert_json_includes(&verification, json!({ "compared": ids.len(), "mismatches": [] }));
    }
    assert_eq!(home.run_json(&format!("show {}", claude_path.display()))["source"], "claude");
    assert_eq!(home.query_integer("SELECT count(DISTINCT kind) FROM checkpoints"), 3);
}

#[test]
fn an_empty_fleet_says_where_it_looked_and_how_to_look_elsewhere() {
    let home = Home::new();
    let (sessions, stderr) = home.run_json_with_stderr("list");
    assert_eq!(sessions, json!([]));
    let directories = ["data/sessions", ".claude/projects", ".codex/archived_sessions", ".pi/", ".gemini/"];
    for expected in directories.into_iter().chain(["--data-dir", "CLAUDE_CONFIG_DIR", "CODEX_HOME"]) {
        assert_contains(&stderr, expected);
    }
    for (source, title) in [("pi", "pi"), ("gemini", "Gemini CLI")] {
        let stderr = home.run_json_with_stderr(&format!("list --source {source}")).1;
        assert_contains(&stderr, &format!("no {title} sessions"));
        assert_eq!(stderr.lines().count(), 1);
    }
}

#[test]
fn a_missing_agent_directory_is_a_warning_only_when_its_source_is_read() {
    let home = Home::new();
    home.write_session("s", format_cost(1));
    for (variable, source) in [("CLAUDE_CONFIG_DIR", "claude"), ("CODEX_HOME", "codex")] {
        let run_list =
            |flag: &str| Output::capture(home.build_command(&format!("list {flag}")).env(variable, "missing"));
        assert_eq!(run_list("").stderr, "");
        let output = run_list(&format!("--source {source}"));
        assert_eq!(output.code, 0);
        assert_contains(output.stderr.lines().find(|line| line.starts_with("warning: ")).unwrap(), variable);
    }
}

#[test]
fn no_cache_neither_reads_nor_writes_the_database() {
    let home = Home::new();
    home.write_session("s", format_cost(1));
    home.run_json("scan --no-cache");
    assert!(!home.join_path("cache").exists());
    home.run_json("scan");
    assert_json_includes(&home.run_json("--no-cache scan"), json!({ "full": 1, "bytes_verified": 0 }));
}

#[test]
fn an_unknown_tz_is_a_warning_and_the_timezone_flag_overrides_tz() {
    let home = Home::new();
    write_replies(&home, "a", &[REPLY]);
    let run_usage = |flag: &str| {
        Output::capture(home.build_command(&format!("usage --by day --json {flag}")).env("TZ", "Mars/Olympus"))
    };
    let output = run_usage("");
    assert_eq!(output.code, 0);
    assert_eq!(output.parse_json()[0]["key"], "2027-01-04");
    assert_eq!(output.stderr.matches("warning: TZ=Mars/Olympus").count(), 1, "{output:?}");

    let output = run_usage("--timezone Asia/Tokyo");
    assert_eq!(output.parse_json()[0]["key"], "2027-01-05");
    assert_eq!(output.stderr, "");
}

#[test]
fn the_prices_flag_replaces_the_default_file_also_in_the_sql_table() {
    let home = Home::new();
    write_replies(&home, "a", &[Reply { usd: 2, ..REPLY }]);
    home.write_file("other.json", r#"{"opus":{"input":1,"output":7}}"#);
    for (flag, expected_usd) in [("", 2), ("--prices other.json", 14)] {
        assert_eq!(home.run_json(&format!("show a {flag}"))["cost_usd"], f64::from(expected_usd));
        home.run_json(&format!("scan {flag}"));
        assert_eq!(home.query_integer("SELECT CAST(sum(cost_usd) AS INTEGER) FROM usage"), i64::from(expected_usd));
    }
}

#[test]
fn a_malformed_or_missing_price_file_is_refused_but_does_not_block_cache_clear() {
    let home = Home::new();
    write_replies(&home, "a", &[REPLY]);
    home.write_file("config/prices.json", r#"{"my-model":{"input":"three","output":1}}"#);
    for (arguments, expected_parts) in
        [("list", ["config/prices.json", "my-model"]), ("list --prices missing.json", ["missing.json", "No such file"])]
    {
        let output = home.run_command(arguments);
        assert_eq!(output.code, 2);
        expected_parts.into_iter().for_each(|part| assert_contains(&output.stderr, part));
    }
    home.run_json("cache clear");
}
