//! When the store fails, the result is right, there is at most one warning, and the cache recovers where it can.

use std::fs;
use std::process::Stdio;

use construct_cache::Cache;
use construct_cache::cache::Transcripts;
use serde_json::json;

use super::scan_until_verified;
use crate::support::lines::{format_cost, format_message, format_model_changed};
use crate::support::{Home, append_file, assert_json_includes, create_construct_fold, get_seeds, wait_until};

const SESSION_COUNT: usize = 60;

fn create_scanned_home() -> Home {
    let home = Home::new();
    for index in 0..SESSION_COUNT {
        let lines = [format_model_changed("opus"), format_cost(123_456), format_message("user", "hello")];
        home.write_session(format!("s{index}"), lines.concat());
    }
    scan_until_verified(&home, "");
    home
}

/// Appends a line, so that the scan has something to write. Returns its warning, if any.
#[track_caller]
fn assert_list_is_right(home: &Home) -> String {
    append_file(&home.get_transcript_path("s0"), format_cost(1));
    let (sessions, stderr) = home.run_json_with_stderr("list");
    assert_eq!(sessions, home.run_json("list --no-cache"));
    assert!(stderr.lines().count() <= 1, "{stderr}");
    assert!(stderr.is_empty() || stderr.contains("checkpoints.db"), "{stderr}");
    stderr
}

/// Returns the warnings of a `list` and a `scan` after `damage`. Only the second uses the output tables.
#[track_caller]
fn assert_recovers(damage: impl FnOnce(&Home)) -> String {
    let home = create_scanned_home();
    damage(&home);
    let list_warning = assert_list_is_right(&home);
    let (report, scan_warning) = home.run_json_with_stderr("scan");
    assert_json_includes(&report, json!({ "up_to_date": SESSION_COUNT }));
    assert_json_includes(&home.run_json("scan"), json!({ "up_to_date": SESSION_COUNT }));
    assert_eq!(home.query_integer("SELECT count(*) FROM checkpoints") as usize, SESSION_COUNT);
    assert_eq!(home.get_mode(home.get_database_path()), 0o600);
    list_warning + &scan_warning
}

fn edit_database(change: impl FnOnce(&mut Vec<u8>)) -> impl FnOnce(&Home) {
    |home| {
        let mut bytes = fs::read(home.get_database_path()).unwrap();
        change(&mut bytes);
        fs::write(home.get_database_path(), bytes).unwrap();
    }
}

#[test]
fn a_missing_or_empty_file_is_created_silently() {
    assert_eq!(assert_recovers(|home| fs::remove_dir_all(home.join_path("cache")).unwrap()), "");
    assert_eq!(assert_recovers(edit_database(Vec::clear)), "");
    assert_eq!(create_scanned_home().get_mode("cache"), 0o700);
}

#[test]
fn a_corrupt_file_is_rebuilt() {
    assert!(assert_recovers(edit_database(|bytes| *bytes = b"my shopping list\n".repeat(99))).contains("damaged"));
    assert!(assert_recovers(edit_database(|bytes| bytes.fill(0))).contains("damaged"));
    for length in [1, 50, 100, 5000, 40_000] {
        assert_recovers(edit_database(|bytes| bytes.truncate(length)));
    }
    assert_recovers(edit_database(|bytes| bytes.truncate(bytes.len() - 700)));
}

#[test]
fn any_corrupt_page_is_survived() {
    let home = create_scanned_home();
    let page_size = home.query_integer("PRAGMA page_size") as usize;
    let page_count = home.query_integer("PRAGMA page_count") as usize;
    let is_reported = |page_index: &usize| {
        assert_recovers(edit_database(|bytes| bytes[page_index * page_size..][..page_size].fill(0x5A)))
            .contains("damaged")
    };
    // No scan reads the empty tables of call chunks and memos.
    assert!((0..page_count).filter(is_reported).count() >= page_count - 2);
}

#[test]
fn one_changed_digit_is_detected() {
    for text in ["123456", "/s41/"] {
        for occurrence in [0, 1, 2] {
            assert_recovers(edit_database(|bytes| {
                let position = memchr::memmem::find_iter(bytes, text).nth(occurrence).unwrap() + 2;
                bytes[position] = b'9';
            }));
        }
    }
}

#[test]
fn a_changed_schema_is_rebuilt() {
    for statement in [
        "ALTER TABLE checkpoints DROP COLUMN model",
        "ALTER TABLE checkpoints ADD COLUMN extra CHECK (fold NOT LIKE '%123457%')",
        "DROP TABLE checkpoints",
        "DROP TABLE checkpoint_epoch",
        "DELETE FROM checkpoint_epoch",
        "DROP TABLE call_chunks",
        "DROP TABLE sessions",
        "DROP TABLE usage",
        "DROP TABLE output_revisions",
        "ANALYZE; PRAGMA application_id = 0; PRAGMA user_version = 0",
        "PRAGMA journal_mode = WAL",
    ] {
        assert_recovers(|home| home.open_database().execute_batch(statement).unwrap());
    }
}

#[test]
fn each_bit_of_the_header_can_flip() {
    let home = Home::new();
    let fold = create_construct_fold();
    let paths = [home.write_file("grown", format_cost(1)), home.write_file("same", format_cost(20))];
    Cache::new(home.get_database_path()).scan(&fold, &paths);
    let intact_bytes = fs::read(home.get_database_path()).unwrap();
    append_file(&paths[0], format_cost(300));
    for bit in 0..800 {
        let mut bytes = intact_bytes.clone();
        bytes[bit / 8] ^= 1 << (bit % 8);
        fs::write(home.get_database_path(), bytes).unwrap();
        for (max_warnings, min_up_to_date) in [(1, 0), (0, 2)] {
            let (states, report) = Cache::new(home.get_database_path()).scan(&fold, &paths);
            assert_eq!(
                Vec::from_iter(states.into_iter().map(|state| state.unwrap().tokens.input)),
                [301, 20],
                "bit {bit}"
            );
            assert!(report.warnings.len() <= max_warnings, "bit {bit}: {report:?}");
            assert!(report.up_to_date >= min_up_to_date, "bit {bit}: {report:?}");
        }
    }
}

#[test]
fn random_damage_is_recovered_from() {
    let home = Home::new();
    let fold = create_construct_fold();
    let paths: Vec<_> = (0..400).map(|index| home.write_file(format!("logs/{index}"), format_cost(index))).collect();
    let scan_logs = || {
        let mut cache = Cache::new(home.get_database_path()).with_clock_tick(std::time::Duration::ZERO);
        let mut scan = cache.begin();
        let states = scan.fold(&fold, Transcripts { paths: &paths, roots: &[home.join_path("logs")] });
        assert!(states.into_iter().map(|state| state.unwrap().tokens.input).eq(0..400));
        scan.commit()
    };
    scan_logs();
    let page_size = home.query_integer("PRAGMA page_size") as usize;
    let intact_bytes = fs::read(home.get_database_path()).unwrap();
    for seed in get_seeds(300) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut bytes = intact_bytes.clone();
        // The first pages are the roots of the trees, and each page starts with its own layout.
        let page_start = page_size * rng.usize(..if seed % 2 == 0 { 6 } else { bytes.len() / page_size });
        let start = page_start + rng.usize(..[16, 600, page_size][seed as usize % 3]);
        let length = [1, 1, 4, 700][rng.usize(..4)];
        let is_zeroed = rng.bool();
        bytes[start..].iter_mut().take(length).for_each(|byte| *byte = if is_zeroed { 0 } else { rng.u8(..) });
        // With another application id, it would be another program's.
        bytes[68..72].copy_from_slice(&intact_bytes[68..72]);
        fs::write(home.get_database_path(), bytes).unwrap();
        let reports = [scan_logs(), scan_logs(), scan_logs()];
        assert!(reports.iter().all(|report| report.warnings.len() <= 1), "seed {seed}");
        assert_eq!(reports[2].up_to_date, 400, "seed {seed}");
        assert_eq!(reports[2].rows_written, 0, "seed {seed}");
        assert_eq!(reports[2].warnings, [], "seed {seed}");
    }
}

#[test]
fn a_locked_database_is_waited_for_and_kept() {
    for statements in ["BEGIN EXCLUSIVE", "BEGIN IMMEDIATE", "BEGIN; SELECT count(*) FROM checkpoints"] {
        let home = create_scanned_home();
        let connection = home.open_database();
        statements.split(';').for_each(|statement| drop(connection.query_row(statement, [], |_| Ok(()))));
        assert!(assert_list_is_right(&home).contains("locked"), "{statements}");
        let clear_output = home.run_command("cache clear");
        assert_eq!(clear_output.code, 2);
        assert!(clear_output.stderr.contains("locked"), "{clear_output:?}");
        drop(connection);
        assert_json_includes(&home.run_json("scan"), json!({ "up_to_date": SESSION_COUNT - 1, "tail": 1 }));
    }
}

#[test]
fn a_commit_that_exceeds_the_page_cache_waits_for_a_reader_once() {
    let home = create_scanned_home();
    home.write_session("long", format_cost(1).repeat(100_000));
    let connection = home.open_database();
    connection.execute_batch("BEGIN").unwrap();
    connection.query_row("SELECT count(*) FROM sessions", [], |_| Ok(())).unwrap();
    let mut scan = home.build_command("scan").stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until("the scan exits", || scan.try_wait().unwrap().is_some());
    assert!(String::from_utf8(scan.wait_with_output().unwrap().stderr).unwrap().contains("locked"));
    drop(connection);
    assert_json_includes(&home.run_json("scan"), json!({ "up_to_date": SESSION_COUNT, "full": 1 }));
}

#[test]
fn a_database_that_cannot_be_written_is_read_and_kept() {
    let cases = [("cache/checkpoints.db", 0o400, true), ("cache", 0o500, true), ("cache/checkpoints.db", 0, false)];
    for (path, mode, is_readable) in cases {
        let mut home = create_scanned_home();
        home.drop_privileges();
        scan_until_verified(&home, "");
        let before = fs::read(home.get_database_path()).unwrap();
        home.set_mode(path, mode);
        assert!(assert_list_is_right(&home).contains("permissions"));
        let report = home.run_command("scan --json").parse_json();
        assert_eq!(report["up_to_date"], if is_readable { SESSION_COUNT - 1 } else { 0 });
        home.set_mode(path, 0o700);
        assert!(before == fs::read(home.get_database_path()).unwrap());
        assert_json_includes(&home.run_json("scan"), json!({ "tail": 1, "full": 0 }));
    }
}

#[test]
fn a_directory_or_file_in_the_way_is_not_modified() {
    let home = create_scanned_home();
    fs::remove_file(home.get_database_path()).unwrap();
    fs::create_dir(home.get_database_path()).unwrap();
    assert_ne!(assert_list_is_right(&home), "");
    fs::remove_dir_all(home.join_path("cache")).unwrap();
    let file = home.write_file("cache", "a file");
    assert_ne!(assert_list_is_right(&home), "");
    assert_eq!(fs::read_to_string(file).unwrap(), "a file");
}

#[test]
fn another_programs_database_is_not_modified() {
    for schema in [
        "CREATE TABLE notes (text)",
        "CREATE TABLE checkpoints (thread); PRAGMA user_version = 1",
        "PRAGMA application_id = 7",
    ] {
        let home = create_scanned_home();
        fs::remove_file(home.get_database_path()).unwrap();
        home.open_database().execute_batch(schema).unwrap();
        let before = fs::read(home.get_database_path()).unwrap();
        assert!(assert_list_is_right(&home).contains("another program"));
        for command in ["cache clear", "cache verify", "cache status"] {
            assert!(home.run_command(command).stderr.contains("another program"), "{command}");
        }
        assert!(Cache::new(home.get_database_path()).remove(home.get_transcript_path("s0")).is_err());
        assert!(before == fs::read(home.get_database_path()).unwrap());
    }
}

#[test]
fn clear_and_verify_fail_if_they_cannot_read_the_rows() {
    let mut home = create_scanned_home();
    home.drop_privileges();
    home.set_mode("cache", 0);
    let codes = ["cache clear", "cache verify"].map(|command| home.run_command(command).code);
    home.set_mode("cache", 0o700);
    assert_eq!(codes, [2, 2]);
}
