//! Which files are threads.

use std::fs;

use serde_json::json;

use super::{format_root_meta, write_thread};
use crate::claude::discovery::list_ids_with;
use crate::claude::list_output_tokens;
use crate::support::lines::codex::format_token_count;
use crate::support::{Home, assert_json_includes};

#[test]
fn archived_and_compressed_threads_count_once() {
    let home = Home::new();
    let lines = format_root_meta("main") + &format_token_count(1, 7, 7);
    home.write_file(".codex/archived_sessions/rollout-main.jsonl.zst", zstd::encode_all(lines.as_bytes(), 0).unwrap());
    assert_eq!(list_output_tokens(&home), json!({ "main": 7 }));
    let live_path = write_thread(&home, "main", &[lines, format_token_count(2, 27, 20)]);
    home.write_file(live_path.with_added_extension("zst"), "still being written");
    assert_json_includes(&home.run_json("list"), json!([{ "path": live_path, "tokens": { "output": 27 } }]));
    assert_eq!(home.run_json("scan")["up_to_date"], 2);

    fs::remove_file(&live_path).unwrap();
    let output = home.run_command("list --json");
    assert!(output.stderr.contains(".jsonl.zst"), "{output:?}");
    assert_json_includes(&output.parse_json(), json!([{ "tokens": { "output": 7 } }]));
}

#[test]
fn the_variable_is_one_directory_or_a_list() {
    let home = Home::new();
    for directory in [".codex", "one", "two", "three,four"] {
        home.write_file(format!("{directory}/sessions/thread.jsonl"), format_root_meta(directory));
    }
    assert_eq!(list_ids_with(&home, "CODEX_HOME", "").0, [".codex"]);
    assert_eq!(list_ids_with(&home, "CODEX_HOME", "three,four").0, ["three,four"]);
    let (ids, stderr) = list_ids_with(&home, "CODEX_HOME", "one, ~/two,missing");
    assert_eq!(ids, ["one", "two"]);
    assert!(stderr.contains("CODEX_HOME names missing"), "{stderr}");
}
