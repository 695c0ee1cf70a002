//! `construct cache`, and the same commands mounted in a host.

use std::path::Path;

use clap::Parser;
use construct_cache::cache::{CallSink, Outline};
use construct_cache::commands::{CacheCommand, CacheOptions, ExitStatus};
use construct_cache::formats::claude::ClaudeSource;
use construct_cache::formats::codex::CodexSource;
use construct_cache::formats::{Source, Window};
use construct_cache::{Cache, Fold};
use serde_json::json;

use super::{assert_contains, get_column};
use crate::support::lines::{claude, codex, format_cost, format_cost_at};
use crate::support::{Home, assert_json_includes, create_construct_fold};

/// A fold with the name and version of `inner`, which reads `replacement` in place of `pattern`.
struct FaultyFold<'a, F> {
    inner: F,
    pattern: &'a str,
    replacement: &'a str,
}

impl<F: Fold> Fold for FaultyFold<'_, F> {
    const NAME: &'static str = F::NAME;
    const VERSION: u32 = F::VERSION;
    type State = F::State;

    fn step(&self, state: &mut Self::State, line: &[u8]) {
        self.step_with_calls(state, line, &mut CallSink::default());
    }

    fn step_with_calls(&self, state: &mut Self::State, line: &[u8], calls: &mut CallSink) {
        let line = str::from_utf8(line).unwrap().replace(self.pattern, self.replacement);
        self.inner.step_with_calls(state, line.as_bytes(), calls);
    }

    fn build_outline(&self, state: &Self::State) -> Outline {
        self.inner.build_outline(state)
    }
}

/// Saves a checkpoint of `path` that is valid, but is that of a transcript with `replacement` in place of `pattern`.
pub fn save_wrong_checkpoint(home: &Home, path: &Path, inner: impl Fold, pattern: &str, replacement: &str) {
    let fold = FaultyFold { inner, pattern, replacement };
    let (_, report) = Cache::new(home.get_database_path()).scan(&fold, &[path.to_owned()]);
    assert_eq!(report.full.len(), 1);
}

#[test]
fn verify_finds_and_repairs_wrong_calls_of_the_agents() {
    let home = Home::new();
    let claude_path = home.write_file(".claude/projects/p/a.jsonl", claude::format_reply(1, "a", 4));
    let codex_path = home.write_file(".codex/sessions/b.jsonl", codex::format_token_count(1, 4, 4));
    let [actual, wrong] = [r#""output_tokens":4"#, r#""output_tokens":3"#];
    save_wrong_checkpoint(&home, &claude_path, ClaudeSource.create_fold(Window::default()), actual, wrong);
    save_wrong_checkpoint(&home, &codex_path, CodexSource.create_fold(Window::default()), actual, wrong);
    assert_eq!(home.run_json("show a")["tokens"]["output"], 3);

    let output = home.run_command("cache verify --json");
    assert_eq!(output.code, 1);
    assert_eq!(get_column(&output.parse_json()["mismatches"], "path"), json!([claude_path, codex_path]));
    assert_eq!(output.parse_json()["repaired"], true);
    home.assert_matches_full_scan();
}

#[test]
fn status_writes_nothing() {
    let home = Home::new();
    let path = home.write_session("s", format_cost(1));
    let expected = json!({ "exists": false, "rows": 0, "behind": [{ "path": path, "reason": "new" }] });
    assert_json_includes(&home.run_json("cache status"), expected);
    assert!(!home.join_path("cache").exists());

    home.write_session("t", format_cost(1));
    home.run_json("scan");
    std::fs::remove_dir_all(path.parent().unwrap()).unwrap();
    let saved_database = std::fs::read(home.get_database_path()).unwrap();
    assert_json_includes(&home.run_json("cache status"), json!({ "rows": 2, "sessions": 1, "up_to_date": 1 }));
    assert!(saved_database == std::fs::read(home.get_database_path()).unwrap());
}

#[test]
fn status_and_verify_use_the_window_of_now() {
    let home = Home::new();
    home.write_session("s", format_cost_at("2020-01-01T00:00:00Z", 1));
    home.run_json("scan");
    let earlier_now = "--now 2020-01-01T01:00:00Z";
    assert_eq!(home.run_json(&format!("cache status {earlier_now}"))["behind"][0]["reason"], "window");
    home.run_json(&format!("cache verify {earlier_now}"));
    assert_eq!(home.run_json(&format!("scan {earlier_now}"))["full"], 0);
}

#[test]
fn a_host_mounts_the_commands_on_its_own_paths() {
    #[derive(Parser)]
    enum HostCommand {
        #[command(subcommand)]
        Cache(CacheCommand),
    }

    let home = Home::new();
    let path = home.write_session("s", format_cost(90));
    save_wrong_checkpoint(&home, &path, create_construct_fold(), ":90,", ":10,");
    let options =
        CacheOptions { database_path: Some(home.get_database_path()), data_directory: Some(home.join_path("data")) };
    let run_host = |name: &str| {
        let HostCommand::Cache(command) = HostCommand::parse_from(["host", "cache", name]);
        command.run(&options).unwrap()
    };
    assert_eq!(json!(run_host("status")), home.run_json("cache status"));
    assert_eq!(run_host("path").to_string(), home.run_command("cache path").stdout);

    let output = run_host("verify");
    assert_eq!(output.exit_status, ExitStatus::Failure);
    assert_contains(&output.to_string(), "tokens.input: cached 10, actual 90");
    assert_eq!(run_host("verify").exit_status, ExitStatus::Success);
    assert_eq!(json!(run_host("clear")), json!({ "path": home.get_database_path(), "rows_cleared": 1 }));
    assert_contains(&run_host("status").to_string(), &format!(" B  {}\n", path.display()));
}
