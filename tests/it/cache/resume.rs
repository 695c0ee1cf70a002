//! The resume rule: what is read again, what is not, and why.

use std::fs;
use std::path::Path;
use std::time::Duration;

use construct_cache::cache::{Reason, Transcripts};
use construct_cache::formats::claude::Claude;
use construct_cache::formats::construct::State;
use construct_cache::{Cache, Fold};
use serde_json::json;

use super::{LastLine, scan_until_verified};
use crate::support::lines::{
    claude, format_cost, format_cost_at, format_event, format_message, format_model_changed, format_pty,
};
use crate::support::{Home, append_file, assert_json_includes, create_construct_fold};

#[test]
fn a_resume_from_any_offset_equals_a_full_scan() {
    let transcript = [
        "\u{feff}".to_owned() + &format_cost(1),
        format_model_changed("opus"),
        format_message("user", " héllo 🙂"),
        format_message("assistant", "Hel"),
        format_pty(9) + "\r\n",
        format_message("assistant", "lo").replace('\n', "\r\n"),
        format_cost_at("2026-01-01T00:00:00Z", 20),
        format_event(r#""type":"error","message":"boom""#) + "not json\n",
        format_event(r#""type":"context_usage","used_tokens":1,"window_tokens":2"#),
        format_event(r#""type":"context_breakdown","segments":[{"label":"a","tokens":1}]"#),
        format_cost(300).trim_end().to_owned(),
    ]
    .concat()
    .into_bytes();
    let home = Home::new();
    let fold = create_construct_fold();
    let write_prefix = |offset: usize| home.write_file(offset.to_string(), &transcript[..offset]);
    let paths: Vec<_> = (0..transcript.len()).map(write_prefix).collect();
    Cache::new(home.get_database_path()).scan(&fold, &paths);
    paths.iter().enumerate().for_each(|(offset, path)| append_file(path, &transcript[offset..]));

    let (states, report) = Cache::new(home.get_database_path()).scan(&fold, &paths);
    let expected = Cache::in_memory().scan(&fold, &paths[..1]).0.remove(0).unwrap();
    assert_eq!(expected.tokens.input, 321);
    assert_eq!(expected.summary.last_message.as_deref(), Some("Hello"));
    assert_eq!(report.tail, paths.len());
    for (offset, state) in states.into_iter().enumerate() {
        assert_eq!(state.unwrap(), expected, "resumed at {offset}");
    }
}

#[test]
fn the_model_survives_a_resume_and_only_new_bytes_are_folded() {
    let home = Home::new();
    let prefix = format_model_changed("opus") + &format_pty(10_000);
    let path = home.write_session("s", &prefix);
    home.run_json("scan");
    assert_eq!(
        home.query_integer("SELECT fold ->> 'seq' FROM checkpoints WHERE model = 'opus' AND kind = 'construct'"),
        2
    );
    append_file(&path, format_cost(5));
    let expected = json!({ "tail": 1, "full": 0, "bytes_read": format_cost(5).len(), "bytes_verified": prefix.len() });
    assert_json_includes(&home.run_json("scan"), expected);
    assert_json_includes(&home.run_json("usage")["samples"], json!([{ "model": "opus", "tokens": 6 }]));
    assert_eq!(home.query_integer("SELECT full_scan_reason = 'new' FROM checkpoints"), 1);
}

#[test]
fn a_current_checkpoint_opens_nothing_and_writes_nothing() {
    let mut home = Home::new();
    let path = home.write_session("s", format_cost(5));
    // Only root can make a row for a file that the program then cannot open. For other users the report must suffice.
    if rustix::process::geteuid().is_root() {
        home.set_mode(&path, 0o000);
        home.drop_privileges();
        Cache::new(home.get_database_path()).with_clock_tick(Duration::ZERO).scan(&create_construct_fold(), &[path]);
        home.set_mode("cache", 0o777);
        home.set_mode(home.get_database_path(), 0o666);
    }
    scan_until_verified(&home, "");
    let database = home.get_database_path();
    let read_database = || (fs::read(&database).unwrap(), database.metadata().unwrap().modified().unwrap());
    let before = read_database();
    assert_json_includes(&home.run_json("scan"), json!({ "up_to_date": 1, "bytes_read": 0, "full_reasons": {} }));
    assert_json_includes(&home.run_json("show s"), json!({ "tokens": { "input": 5 } }));
    assert!(before == read_database());
}

fn format_transcript(first_input: u64) -> String {
    [format_pty(5000), format_cost(first_input), format_pty(5000), format_cost(200)].concat()
}

/// Scans a transcript, applies `change`, and expects a full scan for `reason`.
#[track_caller]
fn assert_full_scan(reason: &str, change: impl FnOnce(&Home, &Path)) {
    let home = Home::new();
    let path = home.write_session("s", format_transcript(10));
    assert_json_includes(&home.run_json("scan"), json!({ "full_reasons": { "new": 1 } }));
    change(&home, &path);
    assert_eq!(home.run_json("scan")["full_reasons"], json!({ reason: 1 }));
    let condition = format!("kind = 'construct' AND full_scan_reason = '{reason}' AND unixepoch(full_scan_at) > 0");
    assert_eq!(home.query_integer(&format!("SELECT count(*) FROM checkpoints WHERE {condition}")), 1);
    assert_json_includes(&home.run_json("scan"), json!({ "up_to_date": 1 }));
    home.assert_matches_full_scan();
}

fn execute_sql(statement: &str) -> impl FnOnce(&Home, &Path) {
    move |home, _| home.open_database().execute_batch(statement).unwrap()
}

#[test]
fn another_version_or_schema_causes_a_full_scan() {
    assert_full_scan("version", execute_sql("UPDATE checkpoints SET version = version + 1"));
    assert_full_scan("version", execute_sql("UPDATE checkpoints SET version = version - 1"));
    assert_full_scan("new", execute_sql("UPDATE checkpoints SET kind = 'codex'"));
    assert_full_scan("new", execute_sql("PRAGMA user_version = 999"));
}

#[test]
fn an_offset_past_the_end_causes_a_full_scan() {
    assert_full_scan("truncated", |_, path| fs::write(path, format_cost(1)).unwrap());
    assert_full_scan("truncated", execute_sql("UPDATE checkpoints SET offset = 1000000"));
}

#[test]
fn a_changed_value_in_any_column_is_damage() {
    assert_full_scan("damaged", execute_sql("UPDATE checkpoints SET fold = replace(fold, '210', '211')"));
    assert_full_scan("damaged", execute_sql("UPDATE checkpoints SET fold = CAST(fold AS BLOB)"));
    assert_full_scan("damaged", execute_sql("UPDATE checkpoints SET offset = 'many'"));
    let home = Home::new();
    home.write_session("s", "");
    home.run_json("scan");
    let query = "SELECT group_concat(name) FROM pragma_table_info('checkpoints') WHERE NOT pk AND name != 'version'";
    let columns: String = home.open_database().query_row(query, [], |row| row.get(0)).unwrap();
    for column in columns.split(',') {
        assert_full_scan(
            "damaged",
            execute_sql(&format!("UPDATE checkpoints SET {column} = coalesce({column} - 1, 0)")),
        );
    }
}

#[test]
fn a_state_that_does_not_decode_is_damage() {
    struct SameNameOtherState;

    impl Fold for SameNameOtherState {
        const NAME: &'static str = Claude::NAME;
        const VERSION: u32 = Claude::VERSION;
        type State = u8;

        fn step(&self, _: &mut u8, _: &[u8]) {}
    }

    let home = Home::new();
    let paths = [home.write_file("log", claude::format_user_message(0, "hi"))];
    Cache::new(home.get_database_path()).scan(&SameNameOtherState, &paths);
    let (states, report) = Cache::new(home.get_database_path()).scan(&Claude, &paths);
    assert_eq!(states[0].as_ref().unwrap().summary.last_message.as_deref(), Some("hi"));
    assert_eq!(report.full[0].1, Reason::Damaged);
}

#[test]
fn a_change_other_than_an_append_causes_a_full_scan() {
    assert_full_scan("rewritten", |_, path| fs::write(path, format_transcript(11) + &format_cost(3)).unwrap());
    assert_full_scan("rewritten", |_, path| {
        let mtime = path.metadata().unwrap().modified().unwrap();
        fs::write(path, format_transcript(11)).unwrap();
        fs::File::open(path).unwrap().set_modified(mtime).unwrap();
    });
}

#[test]
fn another_file_at_the_same_path_causes_a_full_scan() {
    let content = format_transcript(10) + &format_cost(3);
    assert_full_scan("rewritten", |home, path| fs::rename(home.write_file("new", &content), path).unwrap());
    if Home::new().get_root_path().metadata().unwrap().created().is_ok() {
        // ext4 reuses the inode that was just freed.
        assert_full_scan("rewritten", |_, path| {
            fs::remove_file(path).and_then(|()| fs::write(path, &content)).unwrap()
        });
    }
}

#[test]
fn a_change_of_mode_or_mtime_alone_is_verified_and_not_folded() {
    let home = Home::new();
    let path = home.write_session("s", format_transcript(10));
    scan_until_verified(&home, "");
    home.set_mode(&path, 0o600);
    let expected = json!({ "up_to_date": 1, "bytes_read": 0, "bytes_verified": format_transcript(10).len() });
    assert_json_includes(&home.run_json("scan"), expected);
}

#[test]
fn a_compressed_file_is_read_whole_on_any_change() {
    let home = Home::new();
    let compress_text = |text: &str| zstd::encode_all(text.as_bytes(), 0).unwrap();
    let paths = [home.write_file("log.zst", compress_text(&format_cost(1)))];
    let scan_file = || {
        let (mut states, report) = Cache::new(home.get_database_path()).scan(&create_construct_fold(), &paths);
        (states.remove(0).unwrap().tokens.input, report.full.first().map(|(_, reason)| *reason))
    };
    assert_eq!([scan_file(), scan_file()], [(1, Some(Reason::New)), (1, None)]);
    append_file(&paths[0], compress_text(format_cost(20).trim_end()));
    assert_eq!([scan_file(), scan_file()], [(21, Some(Reason::Rewritten)), (21, None)]);
    fs::write(&paths[0], compress_text(&format_cost(3))).unwrap();
    assert_eq!(scan_file(), (3, Some(Reason::Rewritten)));
    fs::write(&paths[0], compress_text(&format_cost(4))).unwrap();
    assert_eq!(scan_file(), (4, Some(Reason::Rewritten)));
}

#[test]
fn old_samples_are_pruned_and_a_longer_window_reads_them_again() {
    let home = Home::new();
    let old_costs = format_cost_at("2020-01-01T00:01:00Z", 10) + &format_cost_at("2020-01-01T00:02:00Z", 20);
    home.write_session("s", old_costs + &format_cost(300));
    assert_json_includes(&home.run_json("usage")["samples"], json!([{ "tokens": 301 }]));
    assert_eq!(
        home.query_integer("SELECT json_array_length(fold, '$.history.unattributed.samples') FROM checkpoints"),
        1
    );
    assert_eq!(home.run_json("scan --now 2020-01-01T12:02:01Z")["full"], 0, "the window excludes what was pruned");
    assert_eq!(home.run_json("scan --now 2020-01-01T12:02:00Z")["full_reasons"], json!({ "window": 1 }));
    let all_samples = json!([{ "tokens": 11 }, { "tokens": 21 }, { "tokens": 301 }]);
    assert_json_includes(&home.run_json("usage --window 4000d")["samples"], all_samples);
    assert_json_includes(&home.run_json("usage")["samples"], json!([{ "tokens": 301 }]));
}

#[test]
fn a_short_or_future_window_prunes_nothing_that_the_default_needs() {
    let home = Home::new();
    let now = jiff::Timestamp::now();
    home.write_session("s", format_cost_at(&(now - Duration::from_hours(1)).to_string(), 1));
    assert_eq!(home.run_json("usage --window 1m --now 2999-01-01T00:00:00Z")["samples"], json!([]));
    assert_json_includes(&home.run_json(&format!("scan --now {now}")), json!({ "up_to_date": 1 }));
}

#[test]
fn a_missing_transcript_is_an_empty_session_and_loses_its_row() {
    let home = Home::new();
    let path = home.write_session("s", format_cost(1));
    home.run_json("scan");
    fs::remove_file(&path).unwrap();
    let expected = json!([{ "id": "s", "seq": 0, "tokens": { "input": 0 }, "last_message": null }]);
    assert_json_includes(&home.run_json("list"), expected);
    assert_eq!(home.query_integer("SELECT count(*) FROM checkpoints"), 0);
    assert_eq!(Cache::in_memory().scan(&create_construct_fold(), &[path]).0.remove(0).unwrap(), State::default());
}

#[test]
fn an_unterminated_line_counts_on_every_scan_and_is_never_saved() {
    let home = Home::new();
    let path = home.write_session("s", format_cost(1) + format_cost(20).trim_end());
    let first_list = home.run_json("list");
    assert_json_includes(&first_list, json!([{ "seq": 2, "tokens": { "input": 21 } }]));
    scan_until_verified(&home, "");
    let saved_bytes = fs::read(home.get_database_path()).unwrap();
    assert_eq!(home.run_json("list"), first_list);
    assert_json_includes(&home.run_json("cache status"), json!({ "up_to_date": 1, "behind": [] }));
    assert_eq!(home.query_integer("SELECT offset FROM checkpoints") as usize, format_cost(1).len());
    assert_eq!(home.query_integer("SELECT input FROM sessions"), 21);
    assert!(saved_bytes == fs::read(home.get_database_path()).unwrap());
    append_file(&path, "\n");
    assert_eq!(home.run_json("list"), first_list);
}

#[test]
fn an_existing_file_loses_its_row_only_if_its_root_was_listed_without_it() {
    let home = Home::new();
    let fold = create_construct_fold();
    let paths = ["a/unlisted", "a/listed", "a-twin/other", "b/other"].map(|name| home.write_file(name, format_cost(1)));
    let mut cache = Cache::new(home.get_database_path()).with_clock_tick(Duration::ZERO);
    cache.scan(&fold, &paths);
    let mut scan = cache.begin();
    scan.refresh(&fold, Transcripts { paths: &paths[1..2], roots: &[home.join_path("a")] });
    assert_eq!(scan.commit().rows_written, 1);
    assert_eq!(cache.scan(&fold, &paths).1.full, [(paths[0].clone(), Reason::New)]);
}

#[test]
fn two_folds_of_one_file_keep_their_own_rows() {
    let home = Home::new();
    let paths = [home.write_file("log", format_cost(1))];
    let mut cache = Cache::new(home.get_database_path());
    let mut scan_both = || [cache.scan(&create_construct_fold(), &paths).1, cache.scan(&LastLine, &paths).1];
    scan_both();
    assert_eq!(scan_both().map(|report| report.up_to_date), [1, 1]);
    append_file(&paths[0], format_cost(2));
    assert_eq!(scan_both().map(|report| report.tail), [1, 1]);
}

#[test]
fn one_appended_line_among_many_sessions_writes_one_row() {
    let home = Home::new();
    let fold = create_construct_fold();
    let create_cache = || Cache::new(home.get_database_path()).with_clock_tick(Duration::ZERO);
    for file_count in [150, 1100] {
        let write_log = |index| home.write_file(format!("{file_count}/{index}"), format_cost(index));
        let paths: Vec<_> = (0..file_count).map(write_log).collect();
        create_cache().scan(&fold, &paths);
        append_file(&paths[7], format_cost(1000));
        let (states, report) = create_cache().scan(&fold, &paths);
        assert_eq!(report.rows_written, 1);
        assert_eq!(report.tail, 1);
        let inputs = states.into_iter().map(|state| state.unwrap().tokens.input);
        assert!(inputs.eq((0..file_count).map(|index| if index == 7 { 1007 } else { index })));
    }
}
