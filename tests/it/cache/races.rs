//! Writers, other scans and kills, at each point of a scan.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use construct_cache::Cache;
use construct_cache::cache::Transcripts;
use construct_cache::fleet::{AnySource, Query, SessionIndex, SourceConfig};
use construct_cache::formats::codex::CodexSource;
use serde_json::json;

use crate::support::lines::{codex, format_cost, format_pty};
use crate::support::{Home, NOW, Output, append_file, assert_json_includes, create_construct_fold, plain};

const FLEET_SIZE: usize = 400;

/// About 300 kB, so that it takes several reads. Its lines have the same lengths for any `input` of one digit.
fn format_segment(input: u64) -> String {
    (format_cost(input) + &format_pty(1000)).repeat(250)
}

/// Runs `write` at each point from the `stat` to the commit, in a first scan and in a resumed one.
fn write_at_each_point(write: fn(&Path)) {
    let fold = create_construct_fold();
    for (resumes, point) in [false, true].into_iter().flat_map(|resumes| (0..5).map(move |point| (resumes, point))) {
        let home = Home::new();
        let paths = [home.write_file("log", if resumes { format_segment(1) } else { String::new() })];
        if resumes {
            Cache::new(home.get_database_path()).scan(&fold, &paths);
        }
        append_file(&paths[0], format_segment(2));
        let before = fs::read(&paths[0]).unwrap();

        // The listener is called after the `stat`, and after each of the three reads. The fifth point is before the commit.
        let call_count = Arc::new(AtomicUsize::new(0));
        let listener_count = Arc::clone(&call_count);
        let path = paths[0].clone();
        let mut cache = Cache::new(home.get_database_path()).with_progress(move |_| {
            if listener_count.fetch_add(1, Ordering::SeqCst) == point {
                write(&path);
            }
        });
        let mut scan = cache.begin();
        let state = scan.fold(&fold, Transcripts { paths: &paths, roots: &[] }).remove(0).unwrap();
        if point == 4 {
            assert_eq!(call_count.load(Ordering::SeqCst), 4);
            write(&paths[0]);
        }
        scan.commit();

        let after = fs::read(&paths[0]).unwrap_or_default();
        let versions = [&before[..], &after[..], &after[..before.len().min(after.len())]];
        let valid_states = versions.map(|bytes| plain::fold_lines(&fold, bytes));
        assert!(
            valid_states.contains(&plain::to_comparable_json(&state)),
            "a mixture: point {point}, resumed {resumes}"
        );
        let state = Cache::new(home.get_database_path()).scan(&fold, &paths).0.remove(0).unwrap();
        assert_eq!(
            plain::to_comparable_json(&state),
            valid_states[1],
            "the next scan: point {point}, resumed {resumes}"
        );
    }
}

#[test]
fn a_writer_appends_during_a_scan() {
    write_at_each_point(|path| append_file(path, format_cost(7) + format_cost(8).trim_end()));
}

#[test]
fn a_writer_resets_during_a_scan() {
    write_at_each_point(|path| fs::write(path, "").unwrap());
    write_at_each_point(|path| fs::write(path, format_cost(3)).unwrap());
}

#[test]
fn a_writer_resets_and_regrows_during_a_scan() {
    write_at_each_point(|path| {
        let segment_count = path.metadata().unwrap().len() as usize / format_segment(3).len();
        fs::write(path, format_segment(3).repeat(segment_count)).unwrap();
    });
    write_at_each_point(|path| fs::write(path, format_segment(3).repeat(3)).unwrap());
}

#[test]
fn a_file_is_replaced_or_deleted_during_a_scan() {
    write_at_each_point(|path| {
        let new_path = path.with_extension("new");
        fs::write(&new_path, format_segment(3).repeat(3)).unwrap();
        fs::rename(new_path, path).unwrap();
    });
    write_at_each_point(|path| fs::remove_file(path).unwrap());
}

#[test]
fn a_transcript_that_is_archived_after_the_listing_is_in_the_result() {
    let home = Home::new();
    let path = home.write_file("sessions/thread.jsonl", codex::format_token_count(1, 7, 7));
    let archived_path = home.write_file("archived_sessions/other", "").with_file_name("thread.jsonl");
    let expected_path = archived_path.clone();
    let cache = Cache::new(home.get_database_path()).with_progress(move |_| drop(fs::rename(&path, &archived_path)));
    let roots = ["sessions", "archived_sessions"].map(|root| home.join_path(root));
    let mut index = SessionIndex::new(cache, vec![SourceConfig::with_roots(AnySource::new(CodexSource), roots.into())]);
    let outcome = index.refresh_all(&Query::default()).outcome;
    let sessions: Vec<_> = index.iter_sessions().map(|session| (&session.path, session.tokens.output)).collect();
    assert_eq!(sessions, [(&expected_path, 7)]);
    assert_eq!(outcome.report.transcripts(), 1);
}

#[test]
fn concurrent_scans_beside_a_writer_count_each_line_once_and_never_restart() {
    let home = Home::new();
    let is_done = AtomicBool::new(false);
    let path = home.write_session("s", "");
    // With enough files, the rows load while another thread calls `stat`.
    (0..150).for_each(|index| drop(home.write_session(format!("t{index}"), "")));
    home.run_json("scan");
    let line_count = std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let write_line = |_| {
                format_cost(1).split_inclusive('}').for_each(|part| append_file(&path, part));
                std::thread::sleep(Duration::from_micros(200));
            };
            (0..).take_while(|_| !is_done.load(Ordering::SeqCst)).map(write_line).count()
        });
        let scan_repeatedly = || {
            for _ in 0..12 {
                let session = &home.run_command("show s --json").parse_json();
                let unread_count = session["seq"].as_u64().unwrap() - session["tokens"]["input"].as_u64().unwrap();
                assert_eq!(unread_count, session["skipped_lines"], "only a partial last line has no tokens");
                assert!(unread_count <= 1);
                assert_eq!(home.run_command("scan --json").parse_json()["full_reasons"], json!({}));
            }
        };
        let results = [(); 3].map(|()| scope.spawn(scan_repeatedly)).map(|scans| scans.join());
        is_done.store(true, Ordering::SeqCst);
        assert!(results.iter().all(Result::is_ok));
        writer.join().unwrap()
    });
    let expected = json!({ "seq": line_count, "tokens": { "input": line_count }, "skipped_lines": 0 });
    assert_json_includes(&home.run_json("show s"), expected);
    home.run_json("scan");
    assert_eq!(home.query_integer("SELECT sum(input) FROM usage") as usize, line_count);
}

#[test]
fn the_second_of_two_commits_from_one_checkpoint_is_dropped() {
    let home = Home::new();
    let fold = create_construct_fold();
    let paths = [home.write_file("log", format_cost(1))];
    let mut slow_cache = Cache::new(home.get_database_path());
    slow_cache.scan(&fold, &paths);
    append_file(&paths[0], format_cost(2));
    let mut slow_scan = slow_cache.begin();
    slow_scan.refresh(&fold, Transcripts { paths: &paths, roots: &[] });
    append_file(&paths[0], format_cost(3));
    Cache::new(home.get_database_path()).scan(&fold, &paths);
    assert_eq!(slow_scan.commit().rows_written, 0);
    assert_eq!(home.query_integer("SELECT fold ->> 'seq' FROM checkpoints"), 3);
}

#[test]
fn a_scan_waits_longer_for_one_of_our_processes_than_for_another_program() {
    let home = Home::new();
    home.write_session("s", format_cost(1));
    home.run_json("scan");
    // These are the locks that a long `VACUUM` holds.
    let directory = fs::File::open(home.join_path("cache")).unwrap();
    directory.lock().unwrap();
    let connection = home.open_database();
    connection.execute_batch("BEGIN EXCLUSIVE").unwrap();
    let report = std::thread::scope(|scope| {
        let scan = scope.spawn(|| home.run_json("scan"));
        std::thread::sleep(Duration::from_millis(1500));
        drop(connection);
        directory.unlock().unwrap();
        scan.join().unwrap()
    });
    assert_json_includes(&report, json!({ "up_to_date": 1 }));
}

fn create_scanned_fleet(home: &Home) -> Vec<PathBuf> {
    let paths = (0..FLEET_SIZE).map(|index| home.write_session(format!("s{index}"), format_cost(1))).collect();
    home.run_json("scan");
    paths
}

#[test]
fn a_killed_scan_leaves_all_of_its_rows_or_none() {
    let home = Home::new();
    let paths = create_scanned_fleet(&home);
    let journal_path = home.join_path("cache/checkpoints.db-journal");
    for round in 0..24 {
        paths.iter().for_each(|path| append_file(path, format_cost(1)));
        let mut scan = home.build_command("scan").stdout(Stdio::null()).spawn().unwrap();
        // Half of the kills are spread over the scan, and half over its commit.
        if round % 2 == 0 {
            std::thread::sleep(Duration::from_millis(2 * round));
        } else {
            while !journal_path.exists() && scan.try_wait().unwrap().is_none() {}
            std::thread::sleep(Duration::from_micros(400 * round));
        }
        scan.kill().and_then(|()| scan.wait()).unwrap();
        if round % 4 < 2 {
            assert_eq!(home.query_integer("SELECT count(DISTINCT offset) FROM checkpoints"), 1);
            assert_eq!(home.query_integer("SELECT count(*) FROM checkpoints") as usize, FLEET_SIZE);
            assert_eq!(home.query_integer("SELECT count(DISTINCT input) FROM sessions"), 1);
        } else {
            home.assert_matches_full_scan();
        }
    }
}

/// Runs the program where no file can grow past `max_bytes`, which simulates a full disk.
pub fn run_with_file_size_limit(home: &Home, max_bytes: u64, arguments: &str) -> Output {
    let script = format!("trap '' XFSZ; ulimit -f {}; exec \"$0\" {arguments} --now {NOW}", max_bytes / 512);
    Output::capture(&mut home.build_script(&script))
}

#[test]
fn a_full_disk_in_the_middle_of_a_commit_leaves_all_of_the_old_rows() {
    let home = Home::new();
    for path in create_scanned_fleet(&home) {
        append_file(&path, format_cost(1).repeat(50));
    }
    let output =
        run_with_file_size_limit(&home, home.get_database_path().metadata().unwrap().len() + 32_768, "list --json");
    assert_eq!(output.code, 0);
    assert_eq!(output.stderr.matches("free space").count(), 1, "{}", output.stderr);
    assert_eq!(output.parse_json(), home.run_json("list --no-cache"));
    assert_eq!(home.query_integer("SELECT sum(offset) FROM checkpoints") as usize, FLEET_SIZE * format_cost(1).len());
    assert_json_includes(&home.run_json("scan"), json!({ "tail": FLEET_SIZE }));
}

#[test]
fn nothing_derived_before_a_clear_is_written_after_it() {
    let home = Home::new();
    let fold = create_construct_fold();
    let paths = [home.write_file("log", format_cost(1))];
    let mut cache = Cache::new(home.get_database_path());
    let mut scan = cache.begin();
    scan.refresh(&fold, Transcripts { paths: &paths, roots: &[] });
    Cache::new(home.get_database_path()).clear().unwrap();
    assert_eq!(scan.commit().rows_written, 0);
    assert_eq!(cache.rows(), Ok(0));

    let mut scan = cache.begin();
    scan.refresh(&fold, Transcripts { paths: &paths, roots: &[] });
    scan.defer();
    Cache::new(home.get_database_path()).clear().unwrap();
    assert_eq!(cache.scan(&fold, &paths).1.full.len(), 1, "the staged checkpoint is discarded");
}

#[test]
fn a_clear_during_a_scan_is_not_reported_as_damage() {
    // Each vacuum and commit advances a counter that the clear restarts, so some count makes the two values coincide.
    for (vacuum_count, commit_count) in (0..4).flat_map(|vacuums| (0..4).map(move |commits| (vacuums, commits))) {
        let home = Home::new();
        let fold = create_construct_fold();
        let paths = [home.write_session("s", format_cost(1))];
        let create_cache = || Cache::new(home.get_database_path());
        create_cache().scan(&fold, &paths);
        home.open_database().execute_batch(&"VACUUM;".repeat(vacuum_count)).unwrap();

        let mut cache = create_cache();
        let mut scan = cache.begin();
        scan.refresh(&fold, Transcripts { paths: &paths, roots: &[] });
        create_cache().clear().unwrap();
        for _ in 0..commit_count {
            append_file(&paths[0], format_cost(1));
            create_cache().scan(&fold, &paths);
        }
        let state = scan.fold(&fold, Transcripts { paths: &paths, roots: &[] }).remove(0).unwrap();
        assert_eq!(state.tokens.input, 1 + commit_count);
        assert_eq!(scan.commit().warnings, [], "{vacuum_count} vacuums, {commit_count} commits");
    }
}
