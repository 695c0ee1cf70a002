//! Runs the programs in `examples/`.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Lines, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::LazyLock;

use construct_cache::Cache;
use serde_json::Value;

use crate::support::lines::{AT, format_cost, format_message};
use crate::support::{Home, Output, append_file, file_contains, wait_until};

/// A save interval, in seconds, that no test reaches.
const LONG_INTERVAL: &str = "86400";
const SHORT_INTERVAL: &str = "0.01";

/// The executable of each example. `cargo test --test it` does not build them, so those on disk may be stale.
static EXECUTABLES: LazyLock<BTreeMap<String, PathBuf>> = LazyLock::new(|| {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--examples", "--message-format=json-render-diagnostics"]);
    cargo.args((!cfg!(debug_assertions)).then_some("--release")).current_dir(env!("CARGO_MANIFEST_DIR"));
    let output = Output::capture(&mut cargo);
    assert_eq!(output.code, 0, "{}", output.stderr);
    let parse_artifact = |line| {
        let message: Value = serde_json::from_str(line).unwrap();
        Some((message["target"]["name"].as_str()?.into(), message["executable"].as_str()?.into()))
    };
    output.stdout.lines().filter_map(parse_artifact).collect()
});

fn build_example_command(home: &Home, name: &str) -> Command {
    home.build_program(&EXECUTABLES[name])
}

fn run_example(home: &Home, name: &str, paths: &[PathBuf]) -> Output {
    Output::capture(build_example_command(home, name).arg(home.get_database_path()).args(paths))
}

/// `restore_at_startup` while it runs. Dropping it closes its stdin, which ends it.
struct ExampleDaemon {
    process: Child,
    stdout_lines: Lines<BufReader<ChildStdout>>,
}

impl ExampleDaemon {
    /// Returns once the startup scan has been committed.
    fn start_process(home: &Home, save_interval: &str, paths: &[PathBuf]) -> Self {
        let mut command = build_example_command(home, "restore_at_startup");
        command.args(["--save-interval", save_interval]).arg(home.get_database_path()).args(paths);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut stdout_lines = BufReader::new(process.stdout.take().unwrap()).lines();
        stdout_lines.next().unwrap().unwrap();
        Self { process, stdout_lines }
    }

    /// Returns its output after the first line.
    fn stop_process(mut self) -> String {
        assert!(self.process.wait().unwrap().success());
        self.stdout_lines.map(|line| line.unwrap() + "\n").collect()
    }
}

fn count_checkpoints(home: &Home) -> u64 {
    Cache::new(home.get_database_path()).rows().unwrap()
}

fn get_checkpoint_offset(home: &Home) -> u64 {
    home.query_integer("SELECT offset FROM checkpoints") as u64
}

#[test]
fn status_counts_reads_only_appended_lines() {
    let home = Home::new();
    let line = "{\"path\":\"/\",\"status\":404}\n";
    let logs = [home.write_file("access.jsonl", line.replace("404", "200").repeat(3))];
    assert!(run_example(&home, "status_counts", &logs).stdout.ends_with("{200: 3}\nread 78 bytes\n"));
    append_file(&logs[0], line);
    assert!(run_example(&home, "status_counts", &logs).stdout.ends_with("{200: 3, 404: 1}\nread 26 bytes\n"));
}

#[test]
fn startup_restores_state_at_full_precision() {
    let home = Home::new();
    let paths = [
        home.write_file("one.jsonl", format_cost(41) + &format_message("user", "hi")),
        home.join_path("missing.jsonl"),
    ];
    for report in ["1 up to date, 0 resumed, 1 read in full", "2 up to date, 0 resumed, 0 read in full"] {
        let output = run_example(&home, "restore_at_startup", &paths);
        for expected_text in [report, "next seq 3, 42 tokens", AT, "next seq 1, 0 tokens"] {
            assert!(output.stdout.contains(expected_text), "{expected_text}: {output:?}");
        }
        assert_eq!(output.code, 0);
    }
}

#[test]
fn unreadable_transcript_is_reported_and_gets_no_seq() {
    let home = Home::new();
    let output = run_example(&home, "restore_at_startup", &[home.get_root_path().to_owned()]);
    assert_eq!(output.stdout, "0 up to date, 0 resumed, 0 read in full\n");
    assert!(output.stderr.contains("not a regular file"), "{output:?}");
    assert!(output.stderr.contains("its next seq is unknown"), "{output:?}");
    assert_eq!(output.code, 0);
}

#[test]
fn save_restores_a_transcript_that_has_become_readable() {
    let home = Home::new();
    let paths = [home.join_path("one.jsonl")];
    fs::create_dir(&paths[0]).unwrap();
    let daemon = ExampleDaemon::start_process(&home, LONG_INTERVAL, &paths);
    fs::remove_dir(&paths[0]).unwrap();
    home.write_file(&paths[0], format_cost(41).repeat(2));
    assert!(daemon.stop_process().contains("next seq 3, 84 tokens"));
}

#[test]
fn periodic_save_checkpoints_appended_lines() {
    let home = Home::new();
    let line = format_cost(41);
    let paths = [home.write_session("one", &line)];
    let daemon = ExampleDaemon::start_process(&home, SHORT_INTERVAL, &paths);
    append_file(&paths[0], &line);
    wait_until("the appended line is saved", || get_checkpoint_offset(&home) == 2 * line.len() as u64);
    daemon.stop_process();
}

#[test]
fn shutdown_checkpoints_appended_lines() {
    let home = Home::new();
    let line = format_cost(41);
    let paths = [home.write_session("one", &line)];
    let daemon = ExampleDaemon::start_process(&home, LONG_INTERVAL, &paths);
    append_file(&paths[0], &line);
    daemon.stop_process();
    assert_eq!(get_checkpoint_offset(&home), 2 * line.len() as u64);
}

#[test]
fn session_deletion_removes_its_text_before_the_next_save() {
    let home = Home::new();
    let paths = ["kept", "deleted"].map(|id| home.write_session(id, format_message("user", &format!("{id} secret"))));
    let mut daemon = ExampleDaemon::start_process(&home, LONG_INTERVAL, &paths);
    assert!(file_contains(&home.get_database_path(), "deleted secret"));

    fs::remove_dir_all(paths[1].parent().unwrap()).unwrap();
    writeln!(daemon.process.stdin.as_mut().unwrap(), "{}", paths[1].display()).unwrap();
    wait_until("the text is deleted", || !file_contains(&home.get_database_path(), "deleted secret"));
    daemon.stop_process();
    assert_eq!(count_checkpoints(&home), 1);
}

#[test]
fn custom_source_counts_each_call_once_and_resumes() {
    let home = Home::new();
    let mut command = build_example_command(&home, "custom_source");
    command.arg(home.get_database_path());
    command.env("GATEWAY_LOG_DIR", Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/gateway"));
    let sessions = "\"checkout\": 2 calls, 188000 tokens, $0.20\n\"replay\": 2 calls, 92000 tokens, $0.12\n";
    for expected_byte_count in [565, 0] {
        let output = Output::capture(&mut command);
        assert_eq!(output.stdout, format!("{sessions}read {expected_byte_count} bytes\n"));
        assert_eq!(output.stderr, "");
    }
}

#[test]
fn mounted_cache_command_works_on_the_default_database() {
    let home = Home::with_sample_fleet(|_, text| text.into());
    home.run_json("scan");
    let run_subcommand = |name| {
        let output = Output::capture(build_example_command(&home, "mount_cache_command").args(["cache", name]));
        assert_eq!(output.code, 0, "{output:?}");
        output.stdout
    };
    let database_path = home.get_database_path().display().to_string();
    assert_eq!(run_subcommand("path"), format!("{database_path}\n"));
    assert!(run_subcommand("status").contains(&database_path));
    assert_eq!(run_subcommand("verify"), "Verified 4 sessions from construct: none differs\n");
    assert_eq!(run_subcommand("clear"), format!("Cleared 4 checkpoints from {database_path}\n"));
    assert_eq!(count_checkpoints(&home), 0);
}

#[test]
fn mounted_cache_command_reports_an_unreadable_transcript() {
    let home = Home::new();
    fs::create_dir_all(home.get_transcript_path("one")).unwrap();
    let output = Output::capture(build_example_command(&home, "mount_cache_command").args(["cache", "status"]));
    assert!(output.stderr.starts_with("error: cannot read "), "{output:?}");
    assert_eq!(output.code, 1);
}
