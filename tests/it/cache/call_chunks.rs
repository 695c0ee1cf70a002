//! Calls that are stored apart from the state.

use std::path::PathBuf;

use serde_json::json;

use crate::support::lines::claude;
use crate::support::{Home, append_file, assert_json_includes};

fn format_replies(indexes: std::ops::Range<u32>) -> String {
    indexes.map(|index| claude::format_reply(index % 3600, &index.to_string(), 1)).collect()
}

fn create_long_session(home: &Home) -> PathBuf {
    let path = home.write_file(".claude/projects/p/main.jsonl", format_replies(0..1000));
    home.run_json("scan");
    path
}

#[test]
fn an_append_changes_no_sealed_chunk_and_the_state_stays_bounded() {
    let home = Home::new();
    let path = create_long_session(&home);
    let state_size = home.query_integer("SELECT length(fold) FROM checkpoints");
    let triggers = ["UPDATE", "DELETE"].map(|event| {
        format!("CREATE TRIGGER no_{event} BEFORE {event} ON call_chunks BEGIN SELECT raise(ABORT, 'sealed'); END;")
    });
    home.open_database().execute_batch(&triggers.concat()).unwrap();
    for indexes in [1000..1001, 1001..1024, 1024..1025, 1025..3000] {
        append_file(&path, format_replies(indexes.clone()));
        assert_json_includes(&home.run_json("scan"), json!({ "tail": 1 }));
        assert_json_includes(
            &home.run_json("show main"),
            json!({ "message_count": indexes.end, "tokens": { "output": indexes.end } }),
        );
    }
    assert!(home.query_integer("SELECT length(fold) FROM checkpoints") < state_size + 100);
}

#[test]
fn an_edited_deleted_or_damaged_chunk_costs_a_full_scan() {
    for statement in [
        "UPDATE call_chunks SET reports = (SELECT reports FROM call_chunks WHERE position = 0) WHERE position = 1",
        "UPDATE call_chunks SET reports = substr(reports, 1, 3000) WHERE position = 2",
        "UPDATE call_chunks SET reports = 7",
        "UPDATE call_chunks SET position = 9 WHERE position = 0",
        "DELETE FROM call_chunks WHERE position = 1",
        "DELETE FROM call_chunks",
        "INSERT INTO call_chunks SELECT transcript_id, 3, reports FROM call_chunks WHERE position = 0",
        "UPDATE checkpoints SET last_chunk = x''",
    ] {
        for command in ["scan", "list"] {
            let home = Home::new();
            create_long_session(&home);
            home.open_database().execute_batch(statement).unwrap();
            home.run_json(command);
            assert_eq!(home.query_integer("SELECT full_scan_reason = 'damaged' FROM checkpoints"), 1, "{statement}");
            assert_eq!(home.run_json("show main")["tokens"]["output"], 1000, "{statement}");
            assert_json_includes(&home.run_json("scan"), json!({ "up_to_date": 1 }));
        }
    }
}

#[test]
fn chunks_are_deleted_with_their_checkpoint() {
    let home = Home::new();
    let path = create_long_session(&home);
    assert_eq!(home.query_integer("SELECT count(*) FROM call_chunks"), 3);
    std::fs::write(&path, format_replies(0..300)).unwrap();
    home.run_json("list");
    assert_eq!(home.query_integer("SELECT count(*) FROM call_chunks"), 1);
    std::fs::remove_file(path).unwrap();
    home.run_command("list");
    assert_eq!(home.query_integer("SELECT count(*) FROM call_chunks"), 0);
}
