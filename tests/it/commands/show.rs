//! `construct show`

use std::os::unix::fs::symlink;

use super::{REPLY, Reply, assert_contains, find_row, run_at_width, write_replies};
use crate::support::lines::codex;
use crate::support::{Home, Output};

#[test]
fn the_argument_is_an_id_a_unique_prefix_or_a_path() {
    let home = Home::new();
    for id in ["ab", "abc", "abde"] {
        home.write_session(id, "");
    }
    symlink(home.get_transcript_path("abc"), home.join_path("link")).unwrap();
    let cases = [("ab", "ab"), ("abd", "abde"), ("data/sessions/ab/../abde/transcript.jsonl", "abde"), ("link", "abc")];
    for (argument, id) in cases {
        assert_eq!(home.run_json(&format!("show {argument}"))["id"], id);
    }
    let errors =
        [("a", "ab, abc, abde"), ("x", "no session matches"), ("config/prices.json", "not among the transcripts")];
    for (argument, message) in errors {
        let output = home.run_command(&format!("show {argument}"));
        assert_eq!(output.code, 2);
        assert_eq!(output.stdout, "");
        assert_contains(&output.stderr, message);
    }
}

#[test]
fn subagents_are_listed_and_included_in_the_cost_by_model() {
    let home = Home::new();
    write_replies(&home, "parent", &[REPLY]);
    write_replies(
        &home,
        "parent/subagents/agent-a",
        &[Reply { usd: 2, ..REPLY }, Reply { model: "gpt", usd: 4, ..REPLY }],
    );
    write_replies(&home, "parent-2", &[Reply { usd: 8, ..REPLY }]);
    let stdout = home.run_command("show parent").stdout;
    assert_contains(&stdout, "$1.00, or $7.00 with 1 subagent");
    for (key, cost) in [("agent-a", "$6.00"), ("opus", "$3.00"), ("gpt", "$4.00"), ("total", "$7.00")] {
        assert_eq!(find_row(&stdout, key).last(), Some(&cost));
    }
    assert!(home.run_command("show agent-a").stdout.ends_with("cd /src/app && claude --resume parent\n"));
}

/// Runs the resume command in `stdout` in bash, and returns the agent's working directory and arguments.
fn run_resume_command(home: &Home, stdout: &str) -> Vec<String> {
    let command = stdout.split_once("To resume it:\n").unwrap().1;
    let stubs = r#"claude() { printf '%s\0' "$PWD" "$@"; }; codex() { claude "$@"; }"#;
    let output = Output::capture(home.build_program("bash").arg("-c").arg(format!("{stubs}\n{command}")));
    assert_eq!(output.stderr, "", "{command}");
    output.stdout.split_terminator('\0').map(str::to_owned).collect()
}

#[test]
fn the_resume_command_passes_any_id_and_directory_unchanged() {
    for name in ["plain", "it's a \"$(echo x)\" `y` !z * ~; #", "-", "tab\t'\\line\n\x1b[2J\u{202e}é"] {
        let home = Home::new();
        let directory = home.write_file(format!("{name}/file"), "").parent().unwrap().to_str().unwrap().to_owned();
        let id = format!("s{name}");
        for (cwd, width) in [(&*directory, 20), (name, 500)] {
            write_replies(&home, &id, &[Reply { cwd, ..REPLY }]);
            let stdout = run_at_width(&home, "show s", width).stdout;
            assert!(!stdout.contains(['\x1b', '\t', '\u{202e}']), "{stdout:?}");
            assert_eq!(run_resume_command(&home, &stdout), [&directory, "--resume", &id]);
        }
    }
}

#[test]
fn an_id_is_never_taken_for_an_option() {
    let home = Home::new();
    let cwd = home.get_root_path().to_str().unwrap();
    let claude_path = write_replies(&home, "--yolo", &[Reply { cwd, ..REPLY }]);
    let metadata = codex::format_record(0, "session_meta", &format!(r#""id":"--yolo","cwd":"{cwd}""#));
    let codex_path = home.write_file(".codex/sessions/a.jsonl", metadata);
    for (path, expected) in
        [(claude_path, &[cwd, "--resume=--yolo"][..]), (codex_path, &[cwd, "resume", "--", "--yolo"])]
    {
        assert_eq!(run_resume_command(&home, &home.run_command(&format!("show {}", path.display())).stdout), expected);
    }
}
