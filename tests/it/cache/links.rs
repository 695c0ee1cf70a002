//! Two routes to one directory are one transcript.

use std::os::unix::fs::symlink;

use construct_cache::Cache;
use serde_json::json;

use crate::support::lines::{claude, format_cost};
use crate::support::{Home, assert_json_includes, create_construct_fold};

#[test]
fn the_library_and_the_commands_share_a_row_through_any_link() {
    let home = Home::new();
    home.write_file("disk/sessions/s/transcript.jsonl", format_cost(1));
    symlink("disk", home.join_path("data")).unwrap();
    symlink("disk/sessions/s", home.join_path("shortcut")).unwrap();
    home.run_json("scan");
    let routes = ["data/sessions/s", "shortcut", "disk/sessions/../sessions/s"];
    let paths = routes.map(|route| home.join_path(route).join("transcript.jsonl"));
    let (states, report) = Cache::new(home.get_database_path()).scan(&create_construct_fold(), &paths);
    assert_eq!(Vec::from_iter(states.into_iter().map(|state| state.unwrap().tokens.input)), [1, 1, 1]);
    assert_eq!(report.up_to_date, 3);
    assert_eq!(home.query_integer("SELECT count(*) FROM checkpoints"), 1);
}

#[test]
fn a_link_to_a_session_is_not_another_session() {
    let home = Home::new();
    home.write_session("s", format_cost(1));
    for name in ["latest", "z-latest"] {
        symlink("s", home.join_path("data/sessions").join(name)).unwrap();
    }
    assert_json_includes(&home.run_json("list"), json!([{ "id": "s", "path": home.get_transcript_path("s") }]));
}

#[test]
fn a_directory_that_only_links_reach_is_listed_once_by_the_first() {
    let home = Home::new();
    let real_path = home.write_file("elsewhere/a.jsonl", claude::format_reply(1, "a", 7));
    home.write_file(".claude/projects/p/b.jsonl", "");
    for (target, name) in [("../../elsewhere", "one"), ("../../elsewhere", "two"), ("p", "alias")] {
        symlink(target, home.join_path(".claude/projects").join(name)).unwrap();
    }
    let paths =
        ["p/b.jsonl", "one/a.jsonl"].map(|path| json!({ "path": home.join_path(".claude/projects").join(path) }));
    assert_json_includes(&home.run_json("list"), json!(paths));
    let query = format!("SELECT count(*) FROM checkpoints WHERE path = '{}'", real_path.display());
    assert_eq!(home.query_integer(&query), 1);
}

#[test]
fn a_link_to_a_listed_transcript_is_not_another_session() {
    let home = Home::new();
    let path = home.write_file(".claude/projects/p/s.jsonl", claude::format_reply(1, "a", 7));
    let external_path = home.write_file("elsewhere/t.jsonl", claude::format_reply(0, "b", 7));
    symlink("s.jsonl", path.with_file_name("latest.jsonl")).unwrap();
    for name in ["alias.jsonl", "t.jsonl", "u.jsonl"] {
        symlink(&external_path, path.with_file_name(name)).unwrap();
    }
    std::fs::create_dir_all(home.join_path(".config/claude/projects/p")).unwrap();
    symlink(&path, home.join_path(".config/claude/projects/p/s.jsonl")).unwrap();
    assert_json_includes(&home.run_json("list"), json!([{ "id": "s" }, { "id": "t" }]));
}
