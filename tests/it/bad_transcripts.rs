//! No transcript hangs a scan, causes a panic, or hides another session.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::lines::{claude, codex, format_cost, format_event, format_message, gemini, pi};
use crate::support::{Home, Output, assert_json_includes};

const SOURCES: [&str; 5] = ["construct", "claude", "codex", "pi", "gemini"];

/// Returns the path of the session `id` for each of [`SOURCES`], relative to the home directory.
fn list_transcript_paths(id: &str) -> [String; 5] {
    [
        format!("data/sessions/{id}/transcript.jsonl"),
        format!(".claude/projects/p/{id}.jsonl"),
        format!(".codex/sessions/{id}.jsonl"),
        format!(".pi/agent/sessions/--p--/{id}.jsonl"),
        format!(".gemini/tmp/p/chats/{id}.jsonl"),
    ]
}

#[test]
fn an_invalid_line_affects_no_other_line() {
    let invalid_utf8 = format_message("user", "é").into_bytes().into_iter().filter(|byte| *byte != 0xA9).collect();
    let brackets = "[".repeat(200_000);
    let lines: [Vec<u8>; 8] = [
        invalid_utf8,
        b"\xFF\xFE not text\n".into(),
        ("\0".repeat(300_000) + "\n").into(),
        (brackets.clone() + "\n").into(),
        format_event(&format!(r#""x":{brackets},"type":"cost""#)).into(),
        format_event(&format!(r#""type":"context_breakdown","segments":{brackets}"#)).into(),
        format_cost(1).replace("\"tokens_in\":1", "\"tokens_in\":18446744073709551616").into(),
        format_event(r#""type":"cost","tokens_in":1,"usd":1e999"#).into(),
    ];
    let home = Home::new();
    for (index, line) in lines.iter().enumerate() {
        let second = index as u32;
        let valid_lines = [
            format_cost(7),
            claude::format_reply(second, &format!("message-with-a-long-id-{index}"), 7),
            codex::format_token_count(second, 7, 7),
            pi::format_reply(second, "done", 7),
            gemini::format_reply(second, "done", Some(3)),
        ];
        for (path, valid_line) in list_transcript_paths(&index.to_string()).into_iter().zip(valid_lines) {
            home.write_file(path, [line, valid_line.as_bytes(), line].concat());
        }
    }
    let expected = json!({ "seq": 3, "skipped_lines": 2, "tokens": { "input": 7 } });
    assert_json_includes(&home.run_json_with_stderr("list").0, vec![expected; 8].into());
    let expected = json!({ "seq": 3, "tokens": { "output": 7 } });
    assert_json_includes(&home.run_json_with_stderr("list --source agents").0, vec![expected; 32].into());
    for source in SOURCES {
        for command in ["list", "list --json", "usage", "usage --json", "usage --by day --json"] {
            let stderr = home.run_command(&format!("{command} --source {source}")).stderr;
            assert!(stderr.contains("skipped lines"), "{command} --source {source}: {stderr}");
        }
    }
}

#[test]
fn an_unreadable_transcript_of_any_source_hides_no_other() {
    for (index, source) in SOURCES.into_iter().enumerate() {
        let mut home = Home::new();
        home.write_file(&list_transcript_paths("readable")[index], "");
        let private_path = home.write_file(&list_transcript_paths("private")[index], "{}\n");
        home.set_mode(&private_path, 0);
        home.drop_privileges();
        let output = home.run_command(&format!("list --json --source {source}"));
        assert_eq!(output.code, 1, "{source}");
        assert_json_includes(&output.parse_json(), json!([{ "id": "readable" }]));
        assert!(output.stderr.contains(private_path.to_str().unwrap()), "{output:?}");
    }
}

#[test]
fn a_transcript_that_cannot_be_read_is_named_and_the_rest_are_reported() {
    let mut home = Home::new();
    home.write_session("good", format_cost(7));
    let create_session_directory = |id| {
        let path = home.write_session(id, "");
        fs::remove_file(&path).unwrap();
        path
    };
    assert!(
        Command::new("mkfifo")
            .arg(create_session_directory("fifo"))
            .arg(home.join_path("data/sessions/good/meta.json"))
            .status()
            .unwrap()
            .success()
    );
    fs::create_dir(create_session_directory("directory")).unwrap();
    std::os::unix::fs::symlink("nowhere", create_session_directory("dangling")).unwrap();
    std::os::unix::fs::symlink("transcript.jsonl", create_session_directory("loop")).unwrap();
    home.write_session(
        "utf16",
        Vec::from_iter(("\u{feff}".to_owned() + &format_cost(1)).encode_utf16().flat_map(u16::to_le_bytes)),
    );
    home.set_mode(home.write_session("private", format_cost(1)), 0);
    std::os::unix::fs::symlink("nowhere", home.join_path("data/sessions/vanished")).unwrap();
    home.write_file("data/sessions/.DS_Store", "");
    home.drop_privileges();

    for _ in 0..2 {
        let output = home.run_command("list --json");
        assert_eq!(output.code, 1);
        assert_json_includes(&output.parse_json(), json!([{ "id": "good", "tokens": { "input": 7 } }]));
        let causes = [
            ("dangling", "missing"),
            ("directory", "regular"),
            ("fifo", "regular"),
            ("loop", "links"),
            ("private", "permissions"),
            ("utf16", "UTF-8"),
            ("vanished", "missing"),
        ];
        let (warnings, errors): (Vec<_>, Vec<_>) = output.stderr.lines().partition(|line| line.starts_with("warning"));
        assert!(warnings.iter().any(|line| line.contains("good/meta.json")), "{warnings:?}");
        assert_eq!(errors.len(), causes.len(), "{errors:?}");
        for (line, (id, cause)) in errors.into_iter().zip(causes) {
            assert!(line.contains(&format!("sessions/{id}")), "{line}");
            assert!(line.contains(cause), "{line}");
        }
    }
    assert_json_includes(
        &home.run_command("scan --json").parse_json(),
        json!({ "sessions": 8, "up_to_date": 1, "failed": 7 }),
    );
}

#[test]
fn a_directory_that_cannot_be_listed_is_named_and_keeps_its_rows() {
    let mut home = Home::new();
    home.write_session("s", format_cost(7));
    home.drop_privileges();
    home.run_json("scan");
    home.set_mode("data/sessions", 0);
    let output = home.run_command("scan");
    home.set_mode("data/sessions", 0o700);
    assert_eq!(output.code, 1);
    assert!(output.stderr.contains("data/sessions: Permission denied"), "{output:?}");
    assert_json_includes(&home.run_json("scan"), json!({ "up_to_date": 1 }));
}

#[test]
fn a_session_directory_may_have_any_name() {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    let home = Home::new();
    let mut names: Vec<&[u8]> = vec![b"it's \"quoted\"", b"'); DROP TABLE checkpoints; --", b"a b\nc%_?"];
    if cfg!(target_os = "linux") {
        names.extend([&b"caf\xE9"[..], b"caf\xE8"]);
    }
    for (name, input) in names.iter().zip(1..) {
        let path = home.write_session(OsStr::from_bytes(name), format_cost(input));
        assert_eq!(Output::capture(home.build_command("show --json").arg(path)).parse_json()["tokens"]["input"], input);
    }
    assert_json_includes(&home.run_json("scan"), json!({ "up_to_date": names.len() }));
    assert_eq!(
        home.query_integer("SELECT count(*) FROM checkpoints WHERE typeof(path) = 'text'") as usize,
        names.len()
    );
}

#[test]
fn the_serialization_of_a_transcript_does_not_change_the_results() {
    let agent_transcripts = [
        claude::format_user_message(0, "hi") + &claude::format_reply(1, "message-with-a-long-id", 7),
        codex::format_turn_context("gpt") + &codex::format_token_count(1, 7, 7),
        pi::format_header(0, "s", None) + &pi::format_tool_result(1, "ok") + &pi::format_reply(2, "done", 7),
        gemini::format_header("s", "main")
            + &gemini::format_tool_result(1, "ok")
            + &gemini::format_reply(2, "a", Some(3)),
    ];
    let collect_results = |encode_file: &dyn Fn(&Path, String) -> String| {
        let home = Home::with_sample_fleet(|path, text| encode_file(path, text).into_bytes());
        for (path, text) in list_transcript_paths("s")[1..].iter().zip(agent_transcripts.clone()) {
            home.write_file(path, encode_file(path.as_ref(), text));
        }
        ["list", "usage", "usage --by project", "list --source agents"]
            .map(|command| home.run_json(command).to_string().replace(home.get_root_path().to_str().unwrap(), ""))
    };
    let sort_keys_and_add_spaces = |path: &Path, text: String| match path.ends_with("meta.json") {
        true => text,
        false => {
            text.lines().map(|line| format!("{:#}", line.parse::<Value>().unwrap()).replace('\n', " ") + "\n").collect()
        }
    };
    let expected = collect_results(&|_, text| text);
    assert!(expected[0].contains("Fix the login redirect"));
    assert_eq!(expected[3].matches(r#""output":7"#).count(), 4);
    assert_eq!(collect_results(&|_, text| format!("\u{feff}{}", text.replace('\n', "\r\n"))), expected);
    assert_eq!(collect_results(&|_, text| format!("\n{}", text.replace('\n', " \t\n\n  "))), expected);
    assert_eq!(collect_results(&|_, text| text.trim_end().to_owned()), expected);
    assert_eq!(collect_results(&sort_keys_and_add_spaces), expected);
}
