//! The text of a deleted or overwritten conversation does not stay in the database.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use construct_cache::Cache;
use construct_cache::cache::Transcripts;
use serde_json::json;

use super::LastLine;
use super::races::run_with_file_size_limit;
use crate::support::lines::{claude, codex, format_cost, format_message};
use crate::support::{Home, append_file, assert_json_includes, create_construct_fold, file_contains};

const SECRET: &str = "hunter2";

/// Whether any file in the cache directory has [`SECRET`].
fn is_secret_stored(home: &Home) -> bool {
    fs::read_dir(home.join_path("cache")).unwrap().any(|entry| file_contains(&entry.unwrap().path(), SECRET))
}

/// Scans a Claude Code transcript whose title and last message are [`SECRET`].
fn store_claude_secret(home: &Home) -> PathBuf {
    let path = home.write_file(".claude/projects/p/secret.jsonl", claude::format_user_message(0, SECRET));
    home.run_json("scan --source claude");
    assert!(is_secret_stored(home));
    path
}

#[test]
fn thousands_of_rows_that_moved_between_pages_leave_no_text() {
    const SESSION_COUNT: usize = 3000;
    let home = Home::new();
    let mut rng = fastrand::Rng::with_seed(3);
    let write_transcript = |index| {
        home.write_file(
            format!(".claude/projects/p/{index}.jsonl"),
            claude::format_user_message(0, &format!("secret-{index}-")),
        )
    };
    let paths: Vec<_> = (0..SESSION_COUNT).map(write_transcript).collect();
    for round in 0..4 {
        for _ in 0..500 {
            let replies = (0..rng.u32(..40)).map(|index| claude::format_reply(index, &rng.u64(..).to_string(), 1));
            let replies: String = replies.collect();
            append_file(&paths[rng.usize(..SESSION_COUNT)], replies);
        }
        home.run_json(if round % 2 == 0 { "scan" } else { "list --limit 1" });
    }
    paths.iter().step_by(2).for_each(|path| fs::remove_file(path).unwrap());
    home.run_json("list --limit 1");

    let bytes = fs::read(home.get_database_path()).unwrap();
    let parse_index =
        |position: usize| str::from_utf8(bytes[position + 7..].split(|byte| *byte == b'-').next()?).ok()?.parse().ok();
    let stored_indexes: std::collections::BTreeSet<usize> =
        memchr::memmem::find_iter(&bytes, "secret-").filter_map(parse_index).collect();
    assert!(stored_indexes.into_iter().eq((1..SESSION_COUNT).step_by(2)));
}

#[test]
fn removing_the_whole_root_leaves_no_text() {
    let home = Home::new();
    store_claude_secret(&home);
    fs::remove_dir_all(home.join_path(".claude")).unwrap();
    home.run_command("list");
    assert!(!is_secret_stored(&home));
}

#[test]
fn an_unreadable_sibling_keeps_its_rows_and_no_others() {
    let mut home = Home::new();
    home.write_file(".claude/projects/private/a.jsonl", claude::format_user_message(0, "kept"));
    let path = store_claude_secret(&home);
    home.drop_privileges();
    home.set_mode(".claude/projects/private", 0);
    fs::remove_file(path).unwrap();
    let output = home.run_command("list");
    home.set_mode(".claude/projects/private", 0o700);
    assert_eq!(output.code, 1);
    assert!(!is_secret_stored(&home));
    assert_eq!(home.query_integer("SELECT count(*) FROM checkpoints"), 1);
}

#[test]
fn a_root_that_was_moved_and_linked_keeps_no_rows_under_its_old_path() {
    let home = Home::new();
    let path = store_claude_secret(&home);
    fs::rename(home.join_path(".claude"), home.join_path("moved")).unwrap();
    symlink("moved", home.join_path(".claude")).unwrap();
    home.run_json("scan");
    assert_eq!(home.query_integer("SELECT count(*) FROM checkpoints"), 1);
    fs::remove_file(path).unwrap();
    home.run_command("list");
    assert!(!is_secret_stored(&home));
}

#[test]
fn scan_checks_every_row_of_other_sources_and_a_query_checks_a_sample() {
    let home = Home::new();
    home.write_session("s", format_cost(1));
    let paths: Vec<_> =
        (0..200).map(|index| home.write_file(format!("logs/{index}"), SECRET.to_owned() + "\n")).collect();
    Cache::new(home.get_database_path()).scan(&LastLine, &paths);
    fs::remove_dir_all(home.join_path("logs")).unwrap();
    home.run_json("list");
    assert_eq!(home.query_integer("SELECT count(*) FROM checkpoints WHERE kind = 'last-line'"), 200 - 64);
    home.run_json("scan");
    assert!(!is_secret_stored(&home));
}

#[test]
fn the_library_deletes_the_row_of_a_file_that_it_no_longer_lists() {
    let home = Home::new();
    let paths: Vec<_> = (0..300)
        .map(|index| home.write_file(format!("logs/{index}"), if index == 0 { SECRET } else { "" }.to_owned() + "\n"))
        .collect();
    let mut cache = Cache::new(home.get_database_path());
    cache.scan(&LastLine, &paths);
    fs::remove_file(&paths[0]).unwrap();
    cache.scan(&LastLine, &paths[1..]);
    assert!(!is_secret_stored(&home));
}

#[test]
fn an_edit_of_an_unlisted_file_deletes_its_rows_and_an_append_does_not() {
    let home = Home::new();
    let path = store_claude_secret(&home);
    home.write_session("s", format_cost(1));
    append_file(&path, claude::format_user_message(1, SECRET));
    home.run_json("scan");
    assert_eq!(home.query_integer("SELECT count(*) FROM checkpoints WHERE kind = 'claude'"), 1);
    super::scan_until_verified(&home, "");
    fs::write(&path, fs::read_to_string(&path).unwrap().replace(SECRET, "*******") + "\n").unwrap();
    home.run_json("scan");
    assert!(!is_secret_stored(&home));
}

#[test]
fn a_rewrite_that_one_fold_finds_deletes_the_rows_of_every_fold() {
    for replacement in [b"{}\n".to_vec(), format_cost(1).repeat(9).into(), b"\xFF\xFE{\0".into()] {
        let home = Home::new();
        let paths = [home.write_file("log", format_message("user", SECRET))];
        let mut cache = Cache::new(home.get_database_path());
        cache.scan(&LastLine, &paths);
        cache.scan(&create_construct_fold(), &paths);
        fs::write(&paths[0], replacement).unwrap();
        cache.scan(&create_construct_fold(), &paths);
        assert!(!is_secret_stored(&home));
    }
}

#[test]
fn a_deferred_checkpoint_is_not_saved_after_its_file_was_deleted_or_overwritten() {
    for is_deleted in [true, false] {
        let home = Home::new();
        let paths = [home.write_file("log", SECRET.to_owned() + "\n")];
        let mut cache = Cache::new(home.get_database_path());
        let mut scan = cache.begin();
        scan.refresh(&LastLine, Transcripts { paths: &paths, roots: &[] });
        scan.defer();
        if is_deleted { fs::remove_file(&paths[0]) } else { fs::write(&paths[0], "\n") }.unwrap();
        cache.scan(&LastLine, &[home.write_file("other", "")]);
        assert!(!is_secret_stored(&home));
    }
}

#[test]
fn remove_deletes_a_files_rows_before_or_after_the_file() {
    for is_deleted in [true, false] {
        let home = Home::new();
        let path = store_claude_secret(&home);
        let mut cache = Cache::new(home.get_database_path());
        cache.scan(&LastLine, &[path, home.write_file("other", "")]);
        symlink(".claude", home.join_path("link")).unwrap();
        if is_deleted {
            fs::remove_dir_all(home.join_path(".claude/projects")).unwrap();
        }
        assert_eq!(cache.remove(home.join_path("link/projects/p/secret.jsonl")), Ok(2));
        assert!(!is_secret_stored(&home));
        assert_eq!(cache.rows(), Ok(1));
    }
}

#[test]
fn a_vacuum_that_fails_is_repeated_by_a_later_scan() {
    let home = Home::new();
    home.write_session("s", format_cost(1));
    let path = store_claude_secret(&home);
    // In WAL mode a reader does not block the commit, but it keeps the old pages in use.
    let reader = home.open_database();
    reader.pragma_update(None, "journal_mode", "WAL").unwrap();
    reader.execute_batch("BEGIN").unwrap();
    reader.query_row("SELECT count(*) FROM checkpoints", [], |_| Ok(())).unwrap();
    fs::remove_file(path).unwrap();
    home.run_json("scan");
    reader.execute_batch("COMMIT").unwrap();
    assert_eq!(home.query_integer("SELECT needs_vacuum FROM checkpoint_epoch"), 1);
    home.run_json("list");
    assert_eq!(home.query_integer("SELECT needs_vacuum FROM checkpoint_epoch"), 0);
    assert!(!is_secret_stored(&home));
}

#[test]
fn clear_leaves_no_text_in_either_journal_mode() {
    for journal_mode in ["DELETE", "WAL"] {
        let home = Home::new();
        let path = store_claude_secret(&home);
        // While it is open, the log outlives our processes.
        let other_program = home.open_database();
        other_program.pragma_update(None, "journal_mode", journal_mode).unwrap();
        other_program.query_row("SELECT count(*) FROM checkpoints", [], |_| Ok(())).unwrap();
        append_file(&path, claude::format_user_message(1, SECRET));
        home.run_json("scan");
        assert_json_includes(&home.run_json("cache clear"), json!({ "rows_cleared": 1 }));
        assert!(!is_secret_stored(&home), "{journal_mode}");
        drop(other_program);
        assert_json_includes(&home.run_json("cache clear"), json!({ "rows_cleared": 0 }));
        assert_eq!(fs::read_dir(home.join_path("cache")).unwrap().count(), 1);
        assert_json_includes(&home.run_json("scan"), json!({ "full_reasons": { "new": 1 } }));
    }
    assert_json_includes(&Home::new().run_json("cache clear"), json!({ "rows_cleared": 0 }));
}

#[test]
fn clear_leaves_no_text_in_a_corrupt_file() {
    let home = Home::new();
    store_claude_secret(&home);
    let mut bytes = fs::read(home.get_database_path()).unwrap();
    bytes[..20].fill(0);
    fs::write(home.get_database_path(), bytes).unwrap();
    home.run_json("cache clear");
    assert!(!is_secret_stored(&home));
}

#[test]
fn clear_leaves_no_text_on_a_full_disk() {
    for max_bytes in [0, 512, 16_384] {
        let home = Home::new();
        store_claude_secret(&home);
        let output = run_with_file_size_limit(&home, max_bytes, "cache clear");
        assert_eq!(output.code, 0, "{output:?}");
        assert!(!is_secret_stored(&home));
        assert_json_includes(&home.run_json("scan"), json!({ "full_reasons": { "new": 1 } }));
    }
}

#[test]
fn a_compressed_transcript_that_is_overwritten_with_zeros_leaves_no_text() {
    let home = Home::new();
    let thread = codex::format_session_meta("a", r#""source":"cli""#) + &codex::format_item(1, "UserMessage", SECRET);
    let bytes = zstd::encode_all(thread.as_bytes(), 0).unwrap();
    let path = home.write_file(".codex/sessions/a.jsonl.zst", &bytes);
    home.run_json("scan");
    assert!(is_secret_stored(&home));
    fs::write(path, vec![0; bytes.len()]).unwrap();
    assert_eq!(home.run_command("scan").code, 1);
    assert!(!is_secret_stored(&home));
}

#[test]
fn a_deleted_session_that_had_no_transcript_leaves_no_text() {
    for arguments in ["list", "scan --source claude"] {
        let home = Home::new();
        home.write_file("data/sessions/kept/meta.json", "{}");
        home.write_file("data/sessions/s/meta.json", json!({ "title": SECRET }).to_string());
        home.run_json("scan");
        assert!(is_secret_stored(&home));
        fs::remove_dir_all(home.join_path("data/sessions/s")).unwrap();
        home.run_command(arguments);
        assert!(!is_secret_stored(&home), "{arguments}");
        assert_eq!(home.query_integer("SELECT count(*) FROM sessions"), 1);
    }
}

#[test]
fn an_unterminated_line_that_is_overwritten_or_truncated_leaves_no_text() {
    for arguments in ["list --source claude", "scan --source codex"] {
        for new_content in [
            "",
            claude::format_user_message(0, "*******").trim_end(),
            &claude::format_user_message(0, "[a longer text]"),
        ] {
            let home = Home::new();
            let path = home.write_file(".claude/projects/p/s.jsonl", claude::format_user_message(0, SECRET).trim_end());
            home.run_json("scan");
            assert!(is_secret_stored(&home));
            fs::write(path, new_content).unwrap();
            home.run_command(arguments);
            assert!(!is_secret_stored(&home), "{arguments}: {new_content}");
        }
    }
}

#[test]
fn an_unterminated_line_that_is_touched_or_completed_keeps_its_output_rows() {
    for arguments in ["list --source claude", "scan --source codex"] {
        let home = Home::new();
        let path = home.write_file(".claude/projects/p/s.jsonl", claude::format_reply(1, "a", 7).trim_end());
        home.run_json("scan");
        for suffix in ["", " ", "\n"] {
            append_file(&path, suffix);
            fs::File::open(&path).unwrap().set_modified(std::time::SystemTime::now()).unwrap();
            home.run_command(arguments);
            assert_eq!(home.query_integer("SELECT count(*) FROM usage"), 1, "{arguments}: {suffix:?}");
        }
    }
}

#[test]
fn deleting_the_metadata_of_a_session_that_has_no_transcript_leaves_no_text() {
    let home = Home::new();
    let path = home.write_file("data/sessions/s/meta.json", json!({ "title": SECRET }).to_string());
    // The deletion must not share the directory's timestamp.
    fs::File::open(home.join_path("data/sessions/s")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    home.run_json("scan");
    assert!(is_secret_stored(&home));
    fs::remove_file(path).unwrap();
    home.run_json("scan");
    assert!(!is_secret_stored(&home));
}
