//! Notifications. Each test enables one way of noticing a change, so no other can hide its failure.

use std::fs;
use std::os::unix::fs::symlink;
use std::time::{Duration, SystemTime};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::client::{Client, Daemon, EVENTS_ONLY, Subscriber};
use crate::support::lines::{claude, codex, format_cost};
use crate::support::{Home, append_file};

const RECENT_ONLY: &str = "--watch-mode recent --scan-interval-ms 3600000";

#[test]
fn new_grown_reset_renamed_and_deleted_sessions_are_reported() {
    for options in [EVENTS_ONLY, "--watch-mode poll --scan-interval-ms 3600000"] {
        let home = Home::new();
        let _daemon = Daemon::start(&home, options);
        let mut subscriber = Subscriber::connect(&home);

        let path = home.write_session("a", format_cost(1));
        subscriber.wait_for_value("a", "/seq", 1);
        append_file(&path, format_cost(1));
        subscriber.wait_for_value("a", "/seq", 2);
        fs::write(&path, "").unwrap();
        subscriber.wait_for_value("a", "/seq", 0);
        home.write_file("data/sessions/a/meta.json", r#"{"title":"renamed"}"#);
        subscriber.wait_for_value("a", "/title", "renamed");
        home.write_file("data/sessions/a/meta.json", r#"{"title":"renamed","pinned":true}"#);
        subscriber.wait_for_value("a", "/pinned", true);
        fs::rename(path.parent().unwrap(), home.join_path("trash")).unwrap();
        let expected = json!({ "jsonrpc": "2.0", "method": "session/deleted", "params": { "session_id": "a" } });
        assert_eq!(subscriber.client.receive_message(), expected);
    }
}

#[test]
fn a_subscription_can_be_filtered_and_ended() {
    let home = Home::new();
    let paths = ["a", "b"].map(|id| home.write_session(id, ""));
    let _daemon = Daemon::start(&home, EVENTS_ONLY);
    let mut unsubscribed = Client::connect(&home);
    assert_eq!(unsubscribed.call_method("subscribe.events", json!([])), Value::Null);
    assert_eq!(unsubscribed.call_method("unsubscribe.events", Value::Null), Value::Null);
    let mut filtered = Client::connect(&home);
    filtered.call_method("subscribe.events", json!({ "session_id": "b" }));

    paths.iter().for_each(|path| append_file(path, format_cost(1)));
    assert_eq!(filtered.receive_message()["params"]["session"]["id"], "b");
    assert_eq!(unsubscribed.call_method("ping", Value::Null)["pong"], true);
}

#[test]
fn a_change_that_leaves_the_payload_equal_is_not_reported() {
    let home = Home::new();
    home.write_session("s", format_cost(1));
    let path = home.write_file("data/sessions/s/meta.json", r#"{"pinned":true,"message_count":1}"#);
    let _daemon = Daemon::start(&home, EVENTS_ONLY);
    let mut subscriber = Subscriber::connect(&home);
    fs::rename(home.write_file("new.json", r#"{"message_count":2, "pinned":true}"#), path).unwrap();
    Client::connect(&home).list_sessions();
    assert_eq!(subscriber.client.call_method("ping", Value::Null)["pong"], true);
}

#[test]
fn a_directory_that_is_replaced_is_watched_again() {
    for directory in ["data/sessions/s", "data/sessions", "data"] {
        let home = Home::new();
        let path = home.write_session("s", format_cost(1));
        let relative_path = path.strip_prefix(home.join_path(directory)).unwrap();
        home.write_file(home.join_path("new").join(relative_path), format_cost(1).repeat(2));
        let _daemon = Daemon::start(&home, EVENTS_ONLY);
        let mut subscriber = Subscriber::connect(&home);

        fs::rename(home.join_path(directory), home.join_path("old")).unwrap();
        fs::rename(home.join_path("new"), home.join_path(directory)).unwrap();
        for seq in 2..5 {
            subscriber.wait_for_value("s", "/seq", seq);
            append_file(&path, format_cost(1));
        }
        fs::remove_dir_all(home.join_path(directory)).unwrap();
        home.write_session("s", format_cost(1).repeat(10));
        for seq in 10..13 {
            subscriber.wait_for_value("s", "/seq", seq);
            append_file(&path, format_cost(1));
        }
    }
}

#[test]
fn a_transcript_in_new_nested_directories_is_watched() {
    let home = Home::new();
    home.write_file(".claude/projects/p/main.jsonl", claude::format_reply(1, "a", 7));
    let _daemon = Daemon::start(&home, EVENTS_ONLY);
    let mut subscriber = Subscriber::connect(&home);
    let path = home.write_file(".claude/projects/p/main/subagents/agent-1.jsonl", "");
    for seq in 1..4 {
        append_file(&path, claude::format_reply(2, "b", 1));
        subscriber.wait_for_value("agent-1", "/seq", seq);
    }
    assert_eq!(subscriber.sessions["agent-1"]["is_subagent"], true);
}

#[test]
fn a_codex_thread_keeps_its_tokens_when_it_is_copied_to_the_archive_and_deleted() {
    let home = Home::new();
    let name = "rollout-2027-01-04T17-00-00-thread.jsonl";
    let rollout = codex::format_session_meta("thread", r#""source":"cli""#) + &codex::format_token_count(1, 5, 5);
    let path = home.write_file(format!(".codex/sessions/2027/01/04/{name}"), &rollout);
    // A root that appeared later would be found by polling.
    fs::create_dir(home.join_path(".codex/archived_sessions")).unwrap();
    let _daemon = Daemon::start(&home, EVENTS_ONLY);
    let mut subscriber = Subscriber::connect(&home);

    let archive_path = home.write_file(format!(".codex/archived_sessions/{name}"), &rollout);
    subscriber.wait_for_list(&Client::connect(&home).list_sessions());
    fs::remove_file(path).unwrap();
    let list = Client::connect(&home).list_sessions();
    subscriber.wait_for_list(&list);
    assert_eq!(subscriber.sessions.len(), 1);
    assert_eq!(subscriber.sessions["thread"]["tokens"]["output"], 5);

    append_file(&archive_path, codex::format_token_count(2, 7, 2));
    subscriber.wait_for_value("thread", "/tokens/output", 7);
}

#[test]
fn no_change_is_lost_when_the_event_queue_overflows() {
    let home = Home::new();
    let path = home.write_session("s", format_cost(1));
    let daemon = Daemon::start(&home, EVENTS_ONLY);
    let mut subscriber = Subscriber::connect(&home);
    let pid = Pid::from_child(&daemon.0);

    kill_process(pid, Signal::STOP).unwrap();
    let noise_paths = ["a.log", "b.log"].map(|name| path.with_file_name(name));
    for noise_path in noise_paths.iter().cycle().take(20_000) {
        append_file(noise_path, "x");
    }
    append_file(&path, format_cost(1));
    kill_process(pid, Signal::CONT).unwrap();
    subscriber.wait_for_value("s", "/seq", 2);
}

#[test]
fn recently_active_transcripts_are_polled_without_file_events() {
    let home = Home::new();
    let idle_paths: Vec<_> = (0..300).map(|index| home.write_session(format!("idle-{index}"), "")).collect();
    for (path, seconds) in idle_paths.iter().zip(1..) {
        let mtime = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
        fs::File::open(path).unwrap().set_modified(mtime).unwrap();
    }
    let active_path = home.write_session("active", "");
    let _daemon = Daemon::start(&home, RECENT_ONLY);
    let mut subscriber = Subscriber::connect(&home);

    append_file(&idle_paths[0], format_cost(1));
    for seq in 1..3 {
        append_file(&active_path, format_cost(1));
        subscriber.wait_for_value("active", "/seq", seq);
    }
    assert_eq!(subscriber.sessions["idle-0"]["seq"], 0, "only a bounded set is polled");

    // Any scan of all transcripts makes a resumed one active.
    Client::connect(&home).list_sessions();
    append_file(&idle_paths[0], format_cost(1));
    subscriber.wait_for_value("idle-0", "/seq", 2);
}

#[test]
fn by_default_an_append_that_raises_no_event_is_reported() {
    let home = Home::new();
    let target_path = home.write_file("elsewhere/transcript.jsonl", format_cost(1));
    fs::create_dir_all(home.join_path("data/sessions/s")).unwrap();
    symlink(&target_path, home.get_transcript_path("s")).unwrap();
    let _daemon = Daemon::start(&home, "--scan-interval-ms 3600000");
    let mut subscriber = Subscriber::connect(&home);
    for seq in 2..4 {
        append_file(&target_path, format_cost(1));
        subscriber.wait_for_value("s", "/seq", seq);
    }
}

#[test]
fn the_periodic_scan_reports_what_nothing_else_noticed() {
    let home = Home::new();
    let _daemon = Daemon::start(&home, "--watch-mode recent --scan-interval-ms 50");
    let mut subscriber = Subscriber::connect(&home);
    home.write_session("s", format_cost(1));
    subscriber.wait_for_value("s", "/seq", 1);
}
