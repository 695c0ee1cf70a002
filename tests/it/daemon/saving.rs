//! What the daemon reads from the database and writes to it.

use std::fs;

use construct_cache::formats::construct::{Construct, State};
use construct_cache::{Cache, Fold};
use serde_json::json;

use crate::support::client::{Client, Daemon, EVENTS_ONLY, Subscriber};
use crate::support::lines::{format_cost, format_message};
use crate::support::{Home, append_file, assert_json_includes, file_contains, wait_until};

const SECRET: &str = "correct-horse-battery-staple";

/// Saves valid checkpoints with a wrong message count, under construct's name and version.
struct WrongFold;

impl Fold for WrongFold {
    const NAME: &'static str = Construct::NAME;
    const VERSION: u32 = Construct::VERSION;
    type State = State;

    fn step(&self, state: &mut State, _: &[u8]) {
        state.summary.message_count = 4242;
    }
}

fn create_home_with_wrong_checkpoint() -> Home {
    let home = Home::new();
    Cache::new(home.get_database_path()).scan(&WrongFold, &[home.write_session("s", format_message("user", "hi"))]);
    home
}

#[test]
fn a_start_trusts_a_valid_checkpoint_and_not_an_edited_one() {
    let home = create_home_with_wrong_checkpoint();
    assert_eq!(Client::start_daemon(&home).list_sessions()[0]["message_count"], 4242);

    home.run_json("daemon stop");
    let statement = "UPDATE checkpoints SET fold = json_set(fold, '$.message_count', 4243)";
    home.open_database().execute_batch(statement).unwrap();
    assert_eq!(Client::start_daemon(&home).list_sessions()[0]["message_count"], 1);
    assert!(home.read_log().contains("reason=damaged"));
}

#[test]
fn the_daemon_never_undoes_a_verify() {
    for has_unsaved_checkpoint in [false, true] {
        let home = create_home_with_wrong_checkpoint();
        let _daemon = Daemon::start(&home, EVENTS_ONLY);
        let mut client = Client::connect(&home);
        if has_unsaved_checkpoint {
            append_file(&home.get_transcript_path("s"), format_cost(1));
        }
        assert_eq!(client.list_sessions()[0]["message_count"], 4242);
        assert_eq!(home.run_command("cache verify").code, 1);
        assert_eq!(client.list_sessions()[0]["message_count"], 1);
        home.run_json("daemon stop");
        assert_json_includes(&home.run_json("cache verify"), json!({ "mismatches": [] }));
    }
}

#[test]
fn the_periodic_scan_saves_checkpoints_and_output_tables() {
    let home = Home::new();
    let path = home.write_session("s", format_cost(1));
    let _daemon = Daemon::start(&home, "--scan-interval-ms 50");
    append_file(&path, format_cost(20));
    wait_until("the session is saved", || home.query_integer("SELECT input FROM sessions") == 21);
    assert_eq!(home.query_integer("SELECT sum(input) FROM usage"), 21);
    assert_eq!(home.query_integer("SELECT offset FROM checkpoints").cast_unsigned(), path.metadata().unwrap().len());
}

#[test]
fn requests_and_file_events_do_not_write_to_the_database() {
    let home = Home::new();
    let path = home.write_session("s", format_cost(1));
    let _daemon = Daemon::start(&home, EVENTS_ONLY);
    let database = fs::read(home.get_database_path()).unwrap();
    let mut subscriber = Subscriber::connect(&home);
    append_file(&path, format_cost(20));
    subscriber.wait_for_value("s", "/seq", 2);
    Client::connect(&home).list_sessions();
    assert!(fs::read(home.get_database_path()).unwrap() == database);
}

#[test]
fn clearing_or_removing_the_cache_changes_no_answer() {
    let home = Home::new();
    let path = home.write_session("s", "");
    let mut client = Client::start_daemon(&home);
    let faults: [&dyn Fn(); 4] = [
        &|| drop(home.run_json("cache clear")),
        &|| fs::remove_file(home.get_database_path()).unwrap(),
        &|| fs::remove_dir_all(home.join_path("cache")).unwrap(),
        &|| drop(home.write_file(home.get_database_path(), "garbage ".repeat(99))),
    ];
    for (inject_fault, line_count) in faults.into_iter().zip(1..) {
        append_file(&path, format_cost(1));
        assert_eq!(client.list_sessions()[0]["seq"], line_count);
        inject_fault();
        assert_eq!(client.list_sessions()[0]["seq"], line_count);
    }
    home.run_json("daemon stop");
    assert_json_includes(&home.run_json("scan"), json!({ "up_to_date": 1 }));
}

#[test]
fn the_text_of_a_deleted_session_that_was_not_yet_saved_is_never_saved() {
    for deleted_directory in ["data/sessions/s", "data/sessions", "data"] {
        for is_deletion_noticed in [false, true] {
            let home = Home::new();
            home.write_session("other", format_cost(1));
            let _daemon = Daemon::start(&home, EVENTS_ONLY);
            let mut client = Client::connect(&home);
            home.write_session("s", format_message("user", SECRET));
            assert!(client.list_sessions().to_string().contains(SECRET));
            fs::remove_dir_all(home.join_path(deleted_directory)).unwrap();
            if is_deletion_noticed {
                assert!(!client.list_sessions().to_string().contains(SECRET));
            }
            home.run_json("daemon stop");
            assert!(!file_contains(&home.get_database_path(), SECRET), "{deleted_directory}");
        }
    }
}

#[test]
fn the_text_of_a_deleted_session_that_was_saved_is_removed() {
    let home = Home::new();
    home.write_session("s", format_message("user", SECRET));
    let _daemon = Daemon::start(&home, "--scan-interval-ms 50");
    assert!(file_contains(&home.get_database_path(), SECRET));
    fs::remove_dir_all(home.join_path("data")).unwrap();
    wait_until("the text is removed", || !file_contains(&home.get_database_path(), SECRET));
}
