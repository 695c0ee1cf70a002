//! What is stored, and databases of earlier versions.

use serde_json::json;

use crate::support::lines::{claude, codex, format_cost, format_message, format_model_changed, gemini, pi};
use crate::support::{Home, assert_json_includes, file_contains};

/// If this changes, so has a stored format: raise that fold's `VERSION` or the schema's before accepting it.
#[test]
fn stored_formats() {
    let home = Home::new();
    let costs = format_cost(7).replace("2027", "2020") + &format_cost(20).replace("2027", "2999");
    home.write_session("s", format_model_changed("opus") + &format_message("user", "hi") + &costs);
    home.write_file(".claude/projects/p/a.jsonl", claude::format_reply(1, "a", 7));
    let thread = [
        codex::format_session_meta("a", r#""forked_from_id":"b""#),
        codex::format_usage_record(1, "r", 7),
        codex::format_token_count(1, 7, 7),
    ];
    home.write_file(".codex/sessions/a.jsonl", thread.concat());
    home.write_file(
        ".pi/agent/sessions/--p--/1_a.jsonl",
        pi::format_header(0, "a", Some("b")) + &pi::format_reply(1, "hi", 7),
    );
    let chat = gemini::format_header("a", "main") + &gemini::format_reply(1, "hi", Some(7));
    home.write_file(".gemini/tmp/p/chats/session-1-a.jsonl", chat);
    home.run_json("scan");
    home.run_json("scan --source agents");
    let query = "SELECT 'schema ' || user_version FROM pragma_user_version
        UNION ALL SELECT t.name || ': ' || (SELECT group_concat(name, ' ') FROM pragma_table_info(t.name))
            FROM sqlite_schema AS t WHERE type = 'table'
        UNION ALL SELECT * FROM (SELECT kind || ' ' || version || ' ' || fold || ' ' || hex(blocks) || ' ' || hex(last_chunk)
            FROM checkpoints ORDER BY kind)";
    let database = home.open_database();
    let mut statement = database.prepare(query).unwrap();
    let lines: Vec<String> = statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect();
    insta::assert_snapshot!(lines.join("\n"));
}

/// The dump is of a database that version 0.1.0 wrote, with a row for each of its folds.
#[test]
fn a_database_of_schema_2_is_rebuilt_silently() {
    let home = Home::new();
    home.write_session("s", format_cost(7));
    home.write_file("cache/checkpoints.db", "");
    let dump = include_str!("schema_2.sql").replace("/HOME", home.get_root_path().to_str().unwrap());
    home.open_database().execute_batch(&dump).unwrap();
    assert!(file_contains(&home.get_database_path(), "old text"));
    assert_json_includes(&home.run_json("list"), json!([{ "tokens": { "input": 7 } }]));
    assert_json_includes(&home.run_json("scan"), json!({ "up_to_date": 1 }));
    assert!(!file_contains(&home.get_database_path(), "old text"));
}
