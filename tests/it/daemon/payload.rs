//! The sessions in `session.list`.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::support::client::{Client, index_by_id};
use crate::support::lines::{claude, format_cost, format_message};
use crate::support::{Home, append_file, assert_json_includes};

fn write_metadata(home: &Home, id: &str, content: impl AsRef<[u8]>) {
    home.write_file(home.get_transcript_path(id).with_file_name("meta.json"), content);
}

#[test]
fn a_session_is_its_metadata_overlaid_with_the_derived_fields() {
    let home = Home::new();
    home.write_session("s", format_cost(7) + &format_message("user", "hi"));
    let preserved = json!({
        "harness": "shell", "cwd": "/src", "state": "running", "created_at": "2020-01-01T00:00:00Z", "title": "a title",
        "model": "opus", "position": -1, "pinned": true, "nested": { "list": [1, "two\nlines"] },
    });
    let mut metadata = json!({ "id": "old-name", "message_count": 99, "last_error": "stale", "context_used": 5 });
    metadata.as_object_mut().unwrap().extend(preserved.as_object().unwrap().clone());
    write_metadata(&home, "s", format!("\u{feff}{metadata:#}").replace('\n', "\r\n"));

    let session = Client::start_daemon(&home).list_sessions()[0].take();
    assert_json_includes(&session, preserved);
    assert_json_includes(
        &session,
        json!({ "id": "s", "message_count": 1, "last_message": "hi", "project": "/src", "is_subagent": false }),
    );
    assert_eq!(session["tokens"], json!({ "input": 7, "output": 1, "cached": 0 }));
    assert_eq!(session.get("last_error"), None);
    assert_eq!(session.get("context_used"), None);
    assert!(!session.to_string().contains("null"));
}

#[test]
fn sessions_are_ordered_by_position_and_then_newest_first() {
    let home = Home::new();
    write_metadata(&home, "a", r#"{"position":1,"created_at":"2025-01-01T00:00:00Z"}"#);
    write_metadata(&home, "b", r#"{"created_at":"2021-01-01T09:00:00+09:00"}"#);
    write_metadata(&home, "d", r#"{"position":-1}"#);
    let mtime = "2021-01-01T00:00:01Z";
    let file = fs::File::open(home.write_session("c", "")).unwrap();
    file.set_modified(mtime.parse::<jiff::Timestamp>().unwrap().try_into().unwrap()).unwrap();

    let mut client = Client::start_daemon(&home);
    let expected = json!([{ "id": "d" }, { "id": "c", "created_at": mtime }, { "id": "b" }, { "id": "a" }]);
    assert_json_includes(&client.list_sessions(), expected);
    write_metadata(&home, "a", r#"{"position":-2}"#);
    assert_json_includes(&client.list_sessions(), json!([{ "id": "a" }, { "id": "d" }, { "id": "c" }, { "id": "b" }]));
}

#[test]
fn missing_or_invalid_metadata_gets_the_required_defaults() {
    let home = Home::new();
    write_metadata(&home, "invalid", r#"{"id":7,"harness":null,"cwd":[],"state":"flying","created_at":"once"}"#);
    write_metadata(&home, "object", r#"{"state":{"running":null}}"#);
    write_metadata(&home, "torn", r#"{"state":"running""#);
    write_metadata(&home, "array", "[]");
    write_metadata(&home, "large", format!(r#"{{"state":"running"}}{}"#, " ".repeat(16 << 20)));
    home.write_session("missing", "");
    let fifo_path = home.write_session("fifo", "").with_file_name("meta.json");
    assert!(Command::new("mkfifo").arg(fifo_path).status().unwrap().success());

    let sessions = index_by_id(&Client::start_daemon(&home).list_sessions());
    for id in ["invalid", "object", "torn", "array", "large", "missing", "fifo"] {
        let defaults = json!({ "harness": "construct", "cwd": "", "state": "done", "context_segments": [] });
        assert_json_includes(&sessions[id], defaults);
        sessions[id]["created_at"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    }
}

#[test]
fn a_member_that_a_client_cannot_parse_is_dropped() {
    let home = Home::new();
    let deep_array = "[".repeat(126) + &"]".repeat(126);
    let members = [
        ("position", r#""top""#),
        ("busy_ms", "null"),
        ("event_count", "-1"),
        ("pinned", r#""yes""#),
        ("last_event_at", r#""once""#),
        ("group_id", "7"),
        ("forked_from", "[]"),
        ("surrogate", r#""\ud800""#),
        ("infinite", "1e999"),
        ("deep", &deep_array),
    ];
    let text = members.map(|(key, value)| format!(r#""{key}":{value},"#)).concat();
    write_metadata(&home, "s", format!(r#"{{{text}"archived":true}}"#));

    let session = Client::start_daemon(&home).list_sessions()[0].take();
    assert_eq!(session["archived"], true);
    for (key, _) in members {
        assert_eq!(session.get(key), None, "{key}");
    }
}

#[test]
fn members_past_the_limits_are_dropped_with_one_warning() {
    let home = Home::new();
    let many_members: String = (0..2000).map(|index| format!(r#""key{index}":0,"#)).collect();
    let large_string = "x".repeat(2 << 20);
    write_metadata(&home, "s", format!(r#"{{"large":"{large_string}",{many_members}"state":"paused"}}"#));

    let mut client = Client::start_daemon(&home);
    let session = client.list_sessions()[0].take();
    assert_json_includes(&session, json!({ "key1023": 0, "state": "paused" }));
    assert_eq!(session.get("large"), None);
    assert_eq!(session.get("key1024"), None);
    assert_eq!(home.read_log().matches("meta.json: 977 member(s) exceed the limit").count(), 1);
}

#[test]
fn a_reply_reflects_everything_written_before_its_request() {
    let home = Home::new();
    let mut client = Client::start_daemon(&home);
    assert_eq!(client.list_sessions(), json!([]));
    let path = home.write_session("s", "");
    for line_count in 1..=10 {
        append_file(&path, format_cost(1));
        assert_json_includes(&client.list_sessions(), json!([{ "seq": line_count }]));
    }
    for digit in 0..10 {
        write_metadata(&home, "s", format!(r#"{{"busy_ms":{digit}}}"#));
        assert_json_includes(&client.list_sessions(), json!([{ "busy_ms": digit }]));
    }
    fs::write(&path, format_cost(2).repeat(11)).unwrap();
    assert_json_includes(&client.list_sessions(), json!([{ "tokens": { "input": 22 } }]));
    fs::remove_dir_all(path.parent().unwrap()).unwrap();
    assert_eq!(client.list_sessions(), json!([]));
}

#[test]
fn a_renamed_session_has_the_id_of_its_directory_in_the_list_and_the_history() {
    let home = Home::new();
    home.write_session("old", format_cost(1));
    write_metadata(&home, "old", r#"{"id":"old"}"#);
    let mut client = Client::start_daemon(&home);
    fs::rename(home.join_path("data/sessions/old"), home.join_path("data/sessions/new")).unwrap();
    let history = client.call_method("usage.token_history", json!({ "window_secs": 43_200, "max_samples": 9 }));
    assert_json_includes(&history["samples"], json!([{ "session_id": "new" }]));
    assert_json_includes(&client.list_sessions(), json!([{ "id": "new" }]));
}

#[test]
fn an_agent_session_has_the_required_keys() {
    let home = Home::new();
    home.write_file(".claude/projects/p/main.jsonl", claude::format_reply(1, "a", 7));
    assert_json_includes(
        &Client::start_daemon(&home).list_sessions(),
        json!([{ "id": "main", "harness": "claude", "cwd": "/src/app", "state": "done", "tokens": { "output": 7 } }]),
    );
}

#[test]
fn sessions_that_share_an_id_get_unique_ones() {
    let home = Home::new();
    home.write_file(".claude/projects/a/main.jsonl", claude::format_reply(1, "a", 1));
    home.write_file(".claude/projects/b/main.jsonl", claude::format_reply(1, "b", 2));
    let mut client = Client::start_daemon(&home);
    let mut sessions = index_by_id(&client.list_sessions());
    assert_eq!(sessions.remove("main").unwrap()["tokens"]["output"], 1);
    let (suffixed_id, _) = sessions.pop_first().unwrap();
    assert!(suffixed_id.starts_with("main~"));

    home.write_file(format!(".claude/projects/a/{suffixed_id}.jsonl"), claude::format_reply(1, "c", 3));
    let sessions = index_by_id(&client.list_sessions());
    assert_eq!(sessions.len(), 3);
    assert_eq!(sessions[&suffixed_id]["tokens"]["output"], 2);

    fs::remove_dir_all(home.join_path(".claude/projects/a")).unwrap();
    let expected = json!([{ "id": "main", "tokens": { "output": 2 } }]);
    assert_json_includes(&client.list_sessions(), expected);
}
