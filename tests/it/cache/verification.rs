//! Edits in place: how soon a scan finds them, how much it reads for that, and `cache verify`.

use std::fs::{self, File};
use std::num::NonZero;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use construct_cache::Cache;
use construct_cache::cache::{Reason, Report};
use serde_json::json;

use super::{LastLine, scan_until_verified};
use crate::support::lines::{format_cost, format_message, format_pty};
use crate::support::{Home, append_file, assert_json_includes, create_construct_fold, file_contains};

const BLOCK_BYTES: u64 = 1024;
const BLOCK_COUNT: u64 = 62;

fn create_cache(home: &Home) -> Cache {
    let block_size = NonZero::new(BLOCK_BYTES as u32).unwrap();
    Cache::new(home.get_database_path()).with_block_size(block_size).with_clock_tick(Duration::ZERO)
}

/// Writes and scans a session of [`BLOCK_COUNT`] blocks, each of one cost of 111 and some padding.
fn create_long_session(home: &Home) -> [PathBuf; 1] {
    let padding = format_pty(BLOCK_BYTES as usize - format_cost(111).len() - format_pty(0).len());
    let paths = [home.write_session("s", (format_cost(111) + &padding).repeat(BLOCK_COUNT as usize))];
    scan_file(&mut create_cache(home), &paths);
    paths
}

fn scan_file(cache: &mut Cache, paths: &[PathBuf]) -> Report {
    cache.scan(&create_construct_fold(), paths).1
}

fn overwrite_text(path: &Path, start: u64, old_text: &str, new_text: &str) {
    let position = memchr::memmem::find(&fs::read(path).unwrap()[start as usize..], old_text.as_bytes()).unwrap();
    File::options().write(true).open(path).unwrap().write_all_at(new_text.as_bytes(), start + position as u64).unwrap();
}

#[test]
fn an_edit_with_growth_in_a_6_mb_transcript_is_found_at_once() {
    let home = Home::new();
    let padding = format_pty(1000).repeat(2800);
    let path =
        home.write_session("s", [&*padding, &format_message("user", "hunter2"), &format_cost(111), &padding].concat());
    home.run_json("scan");
    assert!(file_contains(&home.get_database_path(), "hunter2"));
    overwrite_text(&path, 0, "hunter2", "*******");
    overwrite_text(&path, 0, ":111,", ":999,");
    append_file(&path, format_cost(1));
    assert_json_includes(&home.run_json("show s"), json!({ "tokens": { "input": 1000 }, "last_message": "*******" }));
    assert!(!file_contains(&home.get_database_path(), "hunter2"));
}

#[test]
fn an_edit_with_growth_in_any_block_is_found_within_one_scan_for_each_6_blocks() {
    for keeps_growing in [false, true] {
        for block_index in 0..BLOCK_COUNT {
            let home = Home::new();
            let paths = create_long_session(&home);
            // This moves the cursor, so that it has to wrap.
            append_file(&paths[0], "\n");
            scan_file(&mut create_cache(&home), &paths);
            overwrite_text(&paths[0], block_index * BLOCK_BYTES, ":111,", ":999,");
            let finds_edit = |scan_index| {
                if scan_index == 0 || keeps_growing {
                    append_file(&paths[0], "\n");
                }
                let report = scan_file(&mut create_cache(&home), &paths);
                assert!(report.bytes_verified <= 8 * BLOCK_BYTES);
                report.full == [(paths[0].clone(), Reason::Rewritten)]
            };
            assert!((0..BLOCK_COUNT.div_ceil(6)).any(finds_edit), "block {block_index}");
        }
    }
}

#[test]
fn verification_of_an_append_ends_after_every_block() {
    let home = Home::new();
    let paths = create_long_session(&home);
    append_file(&paths[0], format_cost(1));
    let block_counts = [(); 10].map(|()| scan_file(&mut create_cache(&home), &paths).bytes_verified / BLOCK_BYTES);
    assert_eq!(block_counts, [8, 8, 8, 8, 8, 8, 8, 6, 0, 0]);
}

#[test]
fn an_edit_without_growth_in_a_long_transcript_is_found_at_once() {
    let home = Home::new();
    let paths = create_long_session(&home);
    overwrite_text(&paths[0], 40 * BLOCK_BYTES, ":111,", ":999,");
    assert_eq!(scan_file(&mut create_cache(&home), &paths).full.len(), 1);
}

#[test]
fn a_cursor_that_cannot_be_saved_starts_at_a_random_block() {
    let home = Home::new();
    let paths = create_long_session(&home);
    overwrite_text(&paths[0], 40 * BLOCK_BYTES, ":111,", ":999,");
    append_file(&paths[0], format_cost(1));
    let other_program = home.open_database();
    other_program.execute_batch("BEGIN IMMEDIATE").unwrap();
    // Each scan has a chance of one in ten. None commits, so none waits for the lock.
    let finds_edit = |_| {
        let mut cache = create_cache(&home);
        let mut scan = cache.begin();
        scan.refresh(&create_construct_fold(), construct_cache::cache::Transcripts { paths: &paths, roots: &[] });
        !scan.defer().full.is_empty()
    };
    assert!((0..300).any(finds_edit));
}

#[test]
fn an_idle_transcript_is_verified_at_once_but_not_twice_in_a_row() {
    let home = Home::new();
    let paths = create_long_session(&home);
    let mut cache = create_cache(&home).with_idle_verification(Duration::ZERO);
    let mut append_and_scan = || {
        append_file(&paths[0], "\n");
        [(); 2].map(|()| scan_file(&mut cache, &paths).bytes_verified.div_ceil(BLOCK_BYTES))
    };
    assert_eq!(append_and_scan(), [8, BLOCK_COUNT - 8]);
    assert_eq!(append_and_scan(), [8, 8]);

    let mut cache = create_cache(&home).with_idle_verification(Duration::from_hours(1));
    assert_eq!(scan_file(&mut cache, &paths).bytes_verified, 8 * BLOCK_BYTES);
}

#[test]
fn a_racy_checkpoint_is_verified_by_the_next_scan() {
    let home = Home::new();
    let paths = [home.write_file("log", "first\n")];
    let scan_with_tick = |tick| Cache::new(home.get_database_path()).with_clock_tick(tick).scan(&LastLine, &paths).1;
    // A scan that slept for the tick would never end.
    let long_tick = Duration::from_hours(1000);
    scan_with_tick(long_tick);
    assert_eq!(scan_with_tick(long_tick).bytes_verified, 6);
    assert_eq!(scan_with_tick(Duration::ZERO).bytes_verified, 6);
    assert_eq!(scan_with_tick(Duration::ZERO).bytes_verified, 0);
}

#[test]
fn verify_names_what_differs_and_repairs_it() {
    let home = Home::new();
    let paths = create_long_session(&home);
    overwrite_text(&paths[0], 40 * BLOCK_BYTES, ":111,", ":999,");
    append_file(&paths[0], "\n");

    let output = home.run_command("cache verify --json");
    let total = 111 * BLOCK_COUNT;
    let differences = json!([
        { "field": "history.unattributed.samples[40]" },
        { "field": "tokens.input", "cached": total, "actual": total + 888 },
    ]);
    assert_eq!(output.code, 1);
    let expected = json!({ "mismatches": [{ "path": paths[0], "differences": differences }], "repaired": true });
    assert_json_includes(&output.parse_json(), expected);
    assert_eq!(home.query_integer("SELECT sum(input) FROM usage") as u64, total + 888);
    assert_json_includes(&home.run_json("scan"), json!({ "up_to_date": 1 }));
    home.assert_matches_full_scan();
    assert_json_includes(&home.run_json("cache verify"), json!({ "compared": 1, "mismatches": [], "repaired": false }));
}

#[test]
fn status_names_the_stale_checkpoints_and_changes_nothing() {
    let home = Home::new();
    let [grown, reset, deleted, _] =
        ["grown", "reset", "deleted", "same"].map(|id| home.write_session(id, format_cost(1)));
    assert_json_includes(
        &home.run_json("cache status"),
        json!({ "exists": false, "rows": 0, "sessions": 4, "up_to_date": 0 }),
    );
    assert!(!home.join_path("cache").exists());

    scan_until_verified(&home, "");
    append_file(&grown, format_cost(2));
    fs::write(&reset, format_cost(2).repeat(2)).unwrap();
    fs::remove_dir_all(deleted.parent().unwrap()).unwrap();
    let new = home.write_session("new", format_cost(1));
    let before = fs::read(home.get_database_path()).unwrap();
    let line_length = format_cost(1).len();
    let behind = [(grown, "tail", line_length), (new, "new", line_length), (reset, "rewritten", 2 * line_length)];
    let behind = behind.map(|(path, reason, bytes)| json!({ "path": path, "reason": reason, "bytes": bytes }));
    let expected = json!({ "size_bytes": before.len(), "rows": 4, "up_to_date": 1, "behind": behind });
    assert_json_includes(&home.run_json("cache status"), expected);
    assert!(before == fs::read(home.get_database_path()).unwrap());

    fs::write(home.get_database_path(), "not a database, and long enough to be told from an empty one").unwrap();
    assert!(home.run_command("cache status").stderr.contains("damaged"));
    assert!(file_contains(&home.get_database_path(), "not a database"));
}

#[test]
fn an_edit_is_found_while_the_transcript_grows_faster_than_it_is_verified() {
    for block_index in 0..BLOCK_COUNT {
        let home = Home::new();
        let paths = create_long_session(&home);
        let append_and_scan = || {
            append_file(&paths[0], format_pty(7 * BLOCK_BYTES as usize));
            scan_file(&mut create_cache(&home), &paths)
        };
        append_and_scan();
        overwrite_text(&paths[0], block_index * BLOCK_BYTES, ":111,", ":999,");
        assert!((0..BLOCK_COUNT).any(|_| !append_and_scan().full.is_empty()), "block {block_index}");
    }
}
