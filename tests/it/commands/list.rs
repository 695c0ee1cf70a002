//! `construct list`

use serde_json::json;

use super::{REPLY, Reply, assert_contains, find_row, list_ids, run_at_width, write_replies};
use crate::support::lines::{claude, format_cost, format_cost_at, format_event};
use crate::support::{Home, Output, append_file, assert_json_includes, wait_until};

#[test]
fn sessions_are_sorted_by_latest_activity_and_take_a_limit_and_a_project() {
    let home = Home::new();
    for (id, hour, cwd) in [("a", 11, "src/app"), ("b", 13, "src/app/web"), ("c", 12, "src/apple")] {
        home.write_session(id, format_cost_at(&format!("2027-01-04T{hour}:00:00Z"), 1));
        home.write_file(format!("data/sessions/{id}/meta.json"), json!({ "cwd": home.join_path(cwd) }).to_string());
    }
    assert_eq!(list_ids(&home, ""), json!(["b", "c", "a"]));
    assert_eq!(list_ids(&home, "--limit 2"), json!(["b", "c"]));
    assert_eq!(list_ids(&home, "--project src/app/"), json!(["b", "a"]));
    assert_eq!(list_ids(&home, "--project src/apple --limit 1"), json!(["c"]));
    home.write_file("data/sessions/a/meta.json", r#"{"last_event_at":"2027-01-04T14:00:00Z"}"#);
    assert_eq!(list_ids(&home, ""), json!(["a", "b", "c"]));
    assert_eq!(list_ids(&home, "--limit 1"), json!(["a"]));
}

#[test]
fn a_project_may_be_a_last_name_and_an_unknown_one_gets_a_hint() {
    let home = Home::new();
    let directories = ["/src/shop", "/src/shop/web", "/old/shop/.claude/worktrees/x", "/src/shop-2", "/shop/other"];
    for (id, cwd) in ["a", "b", "c", "d", "e"].into_iter().zip(directories) {
        write_replies(&home, id, &[Reply { cwd, ..REPLY }]);
    }
    assert_eq!(list_ids(&home, "--project shop"), json!(["a", "b", "c"]));
    assert_eq!(home.run_command("list --project shop").stderr, "");

    let output = home.run_command("list --project Shop-");
    assert_eq!(output.stdout, "0 of 5 sessions from Claude Code\n");
    assert_contains(&output.stderr, "such as /src/shop-2, ");
}

#[test]
fn the_sort_keys_are_activity_cost_and_tokens() {
    let home = Home::new();
    home.write_file("config/prices.json", r#"{"opus":{"input":1,"output":1},"large":{"input":9,"output":9}}"#);
    write_replies(&home, "latest", &[Reply { at: "2027-01-04T17:30:00Z", ..REPLY }]);
    write_replies(&home, "longest", &[Reply { usd: 5, ..REPLY }]);
    write_replies(&home, "priciest", &[Reply { model: "large", usd: 2, ..REPLY }]);
    write_replies(&home, "unpriced", &[Reply { model: "unknown", usd: 3, ..REPLY }]);
    assert_eq!(list_ids(&home, "--sort activity -n 1"), json!(["latest"]));
    assert_eq!(list_ids(&home, "--sort cost"), json!(["priciest", "longest", "latest", "unpriced"]));
    assert_eq!(list_ids(&home, "--sort cost -n 1"), json!(["priciest"]));
    assert_eq!(list_ids(&home, "--sort tokens"), json!(["longest", "unpriced", "priciest", "latest"]));
}

#[test]
fn dates_select_the_sessions_that_were_active_on_those_local_days() {
    let home = Home::new();
    let reply_at = |at| Reply { at, ..REPLY };
    write_replies(&home, "monday", &[reply_at("2026-12-28T23:00:00Z")]);
    write_replies(&home, "resumed", &[reply_at("2026-12-29T10:00:00Z"), reply_at("2027-01-03T10:00:00Z")]);
    home.write_file(".claude/projects/p/unanswered.jsonl", claude::format_user_message(0, "hi"));
    let cases = [
        ("--since today", json!(["unanswered"])),
        ("--since yesterday --until yesterday", json!(["resumed"])),
        ("--since 7d", json!(["unanswered", "resumed"])),
        ("--since 2026-12-29 --until 2026-12-29", json!(["resumed"])),
        ("--since 2026-12-29 --until 2026-12-29 --timezone Europe/Paris", json!(["resumed", "monday"])),
        ("--until 2026-12-28 --limit 1", json!(["monday"])),
    ];
    for (arguments, expected_ids) in cases {
        assert_eq!(list_ids(&home, arguments), expected_ids, "{arguments}");
    }
}

#[test]
fn search_matches_the_title_last_message_project_and_branch_in_any_case() {
    let home = Home::new();
    let title = r#"{"type":"custom-title","customTitle":"ÉTUDE"}"#.to_owned() + "\n";
    append_file(&write_replies(&home, "title", &[REPLY]), title);
    write_replies(&home, "project", &[Reply { cwd: "/src/Étude", ..REPLY }]);
    let first_message = claude::format_user_message(0, "hi");
    let on_branch = first_message.replace(r#""cwd""#, r#""gitBranch":"études","cwd""#);
    home.write_file(".claude/projects/p/branch.jsonl", on_branch);
    home.write_file(".claude/projects/p/message.jsonl", first_message + &claude::format_user_message(0, "an étudE"));
    write_replies(&home, "étude", &[REPLY]);
    assert_eq!(list_ids(&home, "--search Étude"), json!(["branch", "message", "project", "title"]));
}

#[test]
fn the_table_counts_subagents_in_their_parent_and_json_stays_flat() {
    let home = Home::new();
    write_replies(&home, "parent", &[Reply { at: "2027-01-04T10:00:00Z", ..REPLY }]);
    write_replies(&home, "parent/subagents/agent-a", &[Reply { at: "2027-01-04T17:55:00Z", usd: 4, ..REPLY }]);
    write_replies(&home, "other", &[Reply { usd: 3, ..REPLY }]);
    for arguments in ["list -n 1", "list -n 1 --sort cost", "list -n 1 --sort tokens"] {
        let table = run_at_width(&home, arguments, 40).stdout;
        assert!(find_row(&table, "parent").ends_with(&["5.00M", "$5.00", "5m"]), "{table}");
        assert_contains(&table, "1 subagent");
    }
    assert!(!home.run_command("list").stdout.contains("agent-a"));

    let table = run_at_width(&home, "list --subagents", 40).stdout;
    assert!(find_row(&table, "parent").ends_with(&["$1.00", "8h"]), "{table}");
    assert!(find_row(&table, "agent-a").ends_with(&["$4.00", "5m"]), "{table}");
    assert_eq!(list_ids(&home, "--sort cost"), json!(["agent-a", "other", "parent"]));
}

#[test]
fn a_construct_subagent_keeps_its_own_row() {
    let home = Home::new();
    home.write_session("parent", format_cost(1));
    home.write_session("child", format_cost(20));
    home.write_file("data/sessions/child/meta.json", r#"{"kind":"subagent","parent_session_id":"parent"}"#);
    assert_eq!(home.run_json("show child")["is_subagent"], true);
    assert!(find_row(&home.run_command("list").stdout, "child").contains(&"21"));
    assert!(find_row(&home.run_command("show parent").stdout, "child").contains(&"21"));
}

#[test]
fn a_narrow_table_keeps_tokens_cost_and_age_but_not_the_message_count() {
    let table = run_at_width(&Home::with_sample_agents(), "list", 40).stdout;
    assert_eq!(find_row(&table, "SESSION"), ["SESSION", "TITLE", "TOKENS", "COST", "AGE"]);
}

#[test]
fn an_error_is_marked_at_any_width() {
    let home = Home::new();
    home.write_session("s", format_event(r#""type":"error","message":"no credit""#));
    home.write_file("data/sessions/s/meta.json", r#"{"title":"Deploy"}"#);
    assert_contains(&run_at_width(&home, "list", 60).stdout, "! Deploy");
    assert_contains(&run_at_width(&home, "list", 120).stdout, "! no credit");
}

#[test]
fn an_id_prefix_is_unique_among_all_sessions_at_any_width() {
    let home = Home::new();
    let ids = ["019dbc03-79de-7d53-8196-3167d9a32762", "019dbc03-79de-7d53-9196-3167d9a32762"];
    let cwd = &"/long".repeat(30);
    write_replies(&home, ids[0], &[Reply { cwd, at: "2027-01-04T17:30:00Z", ..REPLY }]);
    write_replies(&home, ids[1], &[REPLY]);
    for width in [40, 60, 80, 160] {
        assert_eq!(find_row(&run_at_width(&home, "list -n 1", width).stdout, "019")[0], "019dbc03-79de-7d53-8");
    }
    assert_eq!(find_row(&home.run_command("list").stdout, "019")[0], ids[0]);
}

#[test]
fn resume_prints_the_command_of_each_row() {
    let arguments = "list --project shop --since 2026-12-29 --until 2026-12-29 --resume";
    let stdout = Home::with_sample_agents().run_command(arguments).stdout;
    assert!(stdout.ends_with("\n\ncd /src/shop && claude --resume c81d4e77-30aa-4f0b-8a52-6e9b17c4d203\n"), "{stdout}");
}

#[test]
fn a_subagent_whose_parent_was_deleted_has_a_row_but_no_resume_command() {
    let home = Home::new();
    write_replies(&home, "deleted/subagents/agent-a", &[REPLY]);
    let stdout = home.run_command("list --resume").stdout;
    assert_contains(&stdout, "agent-a");
    assert!(!stdout.contains("--resume"), "{stdout}");
}

#[test]
fn a_long_list_is_complete_and_in_order() {
    let home = Home::new();
    let ids = Vec::from_iter((0..4200).map(|number| format!("s{number:04}")));
    ids.iter().for_each(|id| drop(home.write_session(id, format_cost(1))));
    for limit in [0, 1, 128, 129, 4200] {
        assert_eq!(list_ids(&home, &format!("--limit {limit}")), json!(ids[..limit]));
    }
    let table = home.run_command("list").stdout;
    assert_eq!(Vec::from_iter(table.lines().skip(2).take(ids.len()).map(|line| &line[..5])), ids);

    // No thread can start with a stack larger than the address space.
    let output = Output::capture(home.build_command("list").env("RUST_MIN_STACK", (1_u64 << 60).to_string()));
    assert!(output.stdout == table, "{}", output.stderr);
}

#[test]
fn a_limit_follows_the_metadata_of_sessions_that_it_does_not_read() {
    let home = Home::new();
    let write_metadata = |index: u32, metadata: serde_json::Value| {
        home.write_file(format!("data/sessions/s{index:03}/meta.json"), metadata.to_string())
    };
    let format_time = |hour: u32, index: u32| format!("2027-01-04T{hour}:{:02}:{:02}Z", index / 60, index % 60);
    for index in 0..100 {
        home.write_session(format!("s{index:03}"), format_cost_at("2027-01-04T10:00:00Z", 1));
        write_metadata(index, json!({ "last_event_at": format_time(11, index) }));
    }
    write_metadata(0, json!("not an object"));
    let assert_latest = |expected_ids: [&str; 2]| {
        let (sessions, stderr) = home.run_json_with_stderr("list --limit 2");
        assert_json_includes(&sessions, expected_ids.map(|id| json!({ "id": id })).into());
        assert_contains(&stderr, "s000/meta.json");
    };
    home.scan_until_verified();
    let other_scan = std::fs::File::open(home.join_path("cache")).unwrap();
    other_scan.lock_shared().unwrap();
    assert_latest(["s099", "s098"]);
    assert_eq!(home.query_integer("SELECT count(*) FROM memos"), 0, "saving a memo must not block on the lock");
    drop(other_scan);
    // A file whose `stat` is racy is not memoized.
    wait_until("the memo is saved", || {
        assert_latest(["s099", "s098"]);
        home.query_integer("SELECT count(*) FROM memos") == 1
    });
    assert_latest(["s099", "s098"]);

    write_metadata(1, json!({ "last_event_at": format_time(12, 1) }));
    assert_latest(["s001", "s099"]);
    std::fs::remove_file(home.join_path("data/sessions/s099/meta.json")).unwrap();
    assert_latest(["s001", "s098"]);
    append_file(&home.get_transcript_path("s002"), format_cost_at("2027-01-04T13:00:00Z", 1));
    assert_latest(["s002", "s001"]);
    write_metadata(3, json!({ "parent_session_id": "s004" }));
    assert_contains(&home.run_command("show s004").stdout, "s003");
    for damage in ["UPDATE memos SET value = zeroblob(length(value))", "DROP TABLE memos"] {
        home.open_database().execute_batch(damage).unwrap();
        assert_latest(["s002", "s001"]);
    }
}
