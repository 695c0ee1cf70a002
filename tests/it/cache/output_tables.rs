//! The `sessions` and `usage` tables, and the queries in `docs/database.md`.

use std::fs;

use rusqlite::types::ValueRef;
use serde_json::Value;

use crate::support::lines::{claude, codex, format_cost, format_event, format_model_changed, gemini, pi};
use crate::support::{Home, append_file};

const SOURCES: [&str; 5] = ["construct", "claude", "codex", "pi", "gemini"];

/// Returns a home in which each source has a call in two transcripts, an error, a gauge and a skipped line.
fn create_scanned_home() -> Home {
    let home = Home::new();
    let gauge = format_event(r#""type":"context_usage","used_tokens":9,"window_tokens":10"#);
    let error = format_event(r#""type":"error","message":"boom""#);
    for id in ["a", "b"] {
        home.write_session(
            id,
            [format_model_changed("opus"), format_cost(7), gauge.clone(), error.clone(), "torn\n".into()].concat(),
        );
        home.write_file(
            format!(".claude/projects/p/{id}.jsonl"),
            claude::format_reply(1, "shared", 7) + &claude::format_reply(2, id, 20),
        );
        let fork = codex::format_session_meta(id, r#""forked_from_id":"root""#) + &codex::format_turn_context("gpt");
        home.write_file(format!(".codex/sessions/{id}.jsonl"), fork + &codex::format_token_count(1, 7, 7));
        home.write_file(
            format!(".pi/agent/sessions/--p--/1_{id}.jsonl"),
            pi::format_header(0, id, None) + &pi::format_reply(1, "hi", 7),
        );
        let chat = gemini::format_header(id, "main") + &gemini::format_reply(1, "hi", Some(7));
        home.write_file(format!(".gemini/tmp/p/chats/session-1-{id}.jsonl"), chat);
    }
    home.write_file("data/sessions/b/meta.json", r#"{"forked_from":{"session_id":"a","is_reset_snapshot":true}}"#);
    for source in ["construct", "agents"] {
        home.run_json_with_stderr(&format!("scan --source {source}"));
    }
    home
}

fn sum_field(rows: &Value, pointer: &str) -> f64 {
    rows.as_array().unwrap().iter().map(|row| row.pointer(pointer).unwrap().as_f64().unwrap_or(0.0)).sum()
}

#[track_caller]
fn assert_tables_match_commands(home: &Home, source: &str) {
    let query_total = |column: &str, table: &str| -> f64 {
        let sql = format!("SELECT total({column}) FROM {table} WHERE source = '{source}'");
        home.open_database().query_row(&sql, [], |row| row.get(0)).unwrap()
    };
    let (sessions, _) = home.run_json_with_stderr(&format!("list --no-cache --source {source}"));
    let (totals, _) = home.run_json_with_stderr(&format!("usage --by model --no-cache --source {source}"));
    assert!(sum_field(&totals, "/tokens/output") > 0.0, "{source}");
    for column in ["input", "output", "cached", "cache_write"] {
        assert_eq!(
            query_total(column, "sessions"),
            sum_field(&sessions, &format!("/tokens/{column}")),
            "{source} {column}"
        );
        assert_eq!(query_total(column, "usage"), sum_field(&totals, &format!("/tokens/{column}")), "{source} {column}");
    }
    assert!((query_total("cost_usd", "usage") - sum_field(&totals, "/cost_usd")).abs() < 1e-9, "{source}");
}

#[test]
fn the_tables_count_each_call_once_for_every_source() {
    let home = create_scanned_home();
    SOURCES.iter().for_each(|source| assert_tables_match_commands(&home, source));
}

#[test]
fn each_documented_query_has_rows_and_the_totals_cover_every_source() {
    let home = create_scanned_home();
    let database = home.open_database();
    let blocks = include_str!("../../../docs/database.md").split("```sql\n").skip(1);
    let queries: Vec<_> = blocks.map(|block| block.split_once("```").unwrap().0).collect();
    assert!(queries.len() >= 5);
    for query in queries {
        let mut statement = database.prepare(query).unwrap();
        let is_by_source = statement.column_name(0) == Ok("source");
        let read_first_column = |row: &rusqlite::Row<'_>| match row.get_ref(0)? {
            ValueRef::Text(text) => Ok(String::from_utf8_lossy(text).into_owned()),
            _ => Ok(String::new()),
        };
        let values: Vec<_> = statement.query_map([], read_first_column).unwrap().map(Result::unwrap).collect();
        assert!(!values.is_empty(), "{query}");
        assert!(!is_by_source || SOURCES.iter().all(|source| values.iter().any(|value| value == source)), "{query}");
    }
}

#[test]
fn scan_catches_up_with_what_other_commands_read() {
    let home = create_scanned_home();
    append_file(&home.join_path(".claude/projects/p/b.jsonl"), claude::format_reply(3, "shared", 300));
    home.run_json("list --source claude");
    home.run_json("scan --source claude");
    assert_tables_match_commands(&home, "claude");

    // The deleted transcript's rows go at once, and its call passes to the unchanged one at the next `scan`.
    fs::remove_file(home.join_path(".claude/projects/p/a.jsonl")).unwrap();
    home.run_json("list --source claude");
    assert_eq!(home.query_integer("SELECT count(*) FROM usage WHERE source = 'claude' AND session_id = 'a'"), 0);
    home.run_json("scan --source claude");
    assert_tables_match_commands(&home, "claude");
}

#[test]
fn scan_removes_the_sessions_that_it_did_not_list() {
    let home = create_scanned_home();
    home.write_file("other/sessions/c/meta.json", "{}");
    home.run_json("scan --data-dir other");
    assert_eq!(home.query_integer("SELECT group_concat(id) = 'c' FROM sessions WHERE source = 'construct'"), 1);
    assert_eq!(home.query_integer("SELECT count(*) FROM sessions"), 9);
}

#[test]
fn scan_rewrites_the_costs_when_the_prices_change() {
    let home = create_scanned_home();
    home.write_file("config/prices.json", r#"{"opus":{"input":0,"output":1000000}}"#);
    home.run_json("scan --source claude");
    assert_eq!(home.query_integer("SELECT CAST(sum(cost_usd) AS INTEGER) FROM usage WHERE source = 'claude'"), 47);
    home.write_file("config/prices.json", "{}");
    home.run_command("scan --source claude");
    assert_eq!(home.query_integer("SELECT count(cost_usd) FROM usage WHERE source = 'claude'"), 0);
}

#[test]
fn no_command_reads_the_tables_and_verify_rebuilds_them() {
    let home = create_scanned_home();
    let edits =
        "UPDATE usage SET output = 999; DELETE FROM sessions; INSERT INTO usage (source, output) VALUES ('claude', 1)";
    home.open_database().execute_batch(edits).unwrap();
    assert_eq!(home.run_json("usage --by model --source claude")[0]["tokens"]["output"], 47);
    home.run_json("cache verify --source claude");
    assert_tables_match_commands(&home, "claude");
}

#[test]
fn the_scan_that_rebuilds_the_database_restores_every_row() {
    let reject_writes = "CREATE TRIGGER failure BEFORE INSERT ON usage BEGIN SELECT no_such_function(); END";
    let damages = ["DROP TABLE usage", "DROP TABLE sessions", "ALTER TABLE usage DROP COLUMN cost_usd", reject_writes];
    for damage in damages {
        let home = Home::new();
        home.write_session("a", format_cost(7));
        let path = home.write_session("b", format_cost(20));
        home.run_json("scan");
        home.open_database().execute_batch(damage).unwrap();
        // Only the commit finds this damage, after the scan has taken the other session's rows to be current.
        if damage == reject_writes {
            append_file(&path, "\n");
        }
        assert!(home.run_json_with_stderr("scan").1.contains("damaged"), "{damage}");
        assert_eq!(home.query_integer("SELECT sum(input) FROM usage WHERE cost_usd IS NULL"), 27, "{damage}");
        assert_eq!(home.query_integer("SELECT count(*) FROM sessions"), 2, "{damage}");
    }
}
