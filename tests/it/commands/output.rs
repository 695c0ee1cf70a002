//! Properties of the output of every command.

use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use super::{REPLY, Reply, assert_contains, find_row, run_at_width, write_replies};
use crate::support::lines::{format_cost, format_event, format_message, format_model_changed};
use crate::support::{Home, Output, append_file};

#[test]
fn a_closed_pipe_ends_a_command_silently() {
    let home = Home::with_sample_fleet(|_, text| text.into());
    let commands =
        ["list", "list --json", "list --csv", "usage", "usage --csv", "scan", "cache path", "completions zsh"];
    for arguments in commands {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = Output::capture(home.build_command(arguments).stdout(writer));
        assert_eq!(output.code, 0, "{arguments}");
        assert_eq!(output.stderr, "", "{arguments}");
    }
}

#[test]
fn control_characters_reach_neither_the_terminal_nor_the_log() {
    let bidirectional_controls = ['\u{202e}', '\u{200f}', '\u{61c}', '\u{2066}'];
    let unsafe_text = &format!("a\x1b[2J\x07\r\u{9b}\x7f{}b", String::from_iter(bidirectional_controls));
    let home = Home::new();
    let segments = json!([{ "label": unsafe_text, "tokens": 1 }]);
    let breakdown = format_event(&format!(r#""type":"context_breakdown","segments":{segments}"#));
    let lines = [format_model_changed(unsafe_text), format_cost(1), format_message("user", unsafe_text), breakdown];
    let path = home.write_session(unsafe_text, lines.concat());
    home.write_file(path.with_file_name("meta.json"), json!({ "title": unsafe_text, "cwd": unsafe_text }).to_string());
    std::fs::create_dir_all(home.get_transcript_path(format!("z{unsafe_text}"))).unwrap();
    let mut printed_text = String::new();
    for command in ["cache status", "list", "list --project x", "show a", "usage", "usage --by project,session"] {
        for format in ["", "--json", "--csv"] {
            let output = home.run_command(&format!("{command} {format}"));
            printed_text += &(output.stdout + &output.stderr);
        }
    }
    for arguments in ["cache verify", "daemon start"] {
        let output = home.run_command(arguments);
        printed_text += &(output.stdout + &output.stderr);
    }
    std::fs::write(path, "").unwrap();
    home.run_command("daemon stop");
    printed_text += &home.read_log();
    assert_eq!(printed_text.find(bidirectional_controls), None);
    assert_eq!(printed_text.chars().find(|character| character.is_control() && *character != '\n'), None);
    assert_eq!(home.run_command("show a --json").parse_json()["title"], Value::from(&**unsafe_text));
}

#[test]
fn color_is_for_terminals_and_follows_no_color() {
    let home = Home::with_sample_fleet(|_, text| text.into());
    let cases = [(&[][..], false), (&["CLICOLOR_FORCE"], true), (&["CLICOLOR_FORCE", "NO_COLOR"], false)];
    for arguments in ["list", "usage", "show s9"] {
        for (variables, has_color) in cases {
            let output = Output::capture(home.build_command(arguments).envs(variables.iter().map(|name| (name, "1"))));
            assert_eq!(output.stdout.contains('\x1b'), has_color, "{arguments} with {variables:?}");
        }
    }
}

#[test]
fn tables_fit_any_width() {
    let home = Home::with_sample_fleet(|_, text| text.into());
    let lines =
        [format_model_changed(&"❤️".repeat(90)), format_cost(u64::MAX), format_message("user", &"🙂a".repeat(99))];
    home.write_session("長".repeat(60), lines.concat());
    home.write_session("keycaps", format_message("user", &"1\u{fe0f}\u{20e3}".repeat(70)) + &format_cost(1));
    let commands = [
        "cache status",
        "list",
        "list --project /src/shop",
        "show s4",
        "show 長",
        "usage",
        "usage --window 1s",
        "usage --window 9000d",
        "usage --by model",
        "usage --by day,session,model",
    ];
    for width in [20, 41, 60, 80, 100, 119, 150, 200] {
        home.run_json("cache clear");
        for arguments in commands {
            let output = run_at_width(&home, arguments, width);
            assert_eq!(output.code, 0, "{output:?}");
            assert!(
                output.stdout.lines().all(|line| line.width() <= width),
                "{arguments} at {width}:\n{}",
                output.stdout
            );
        }
    }
}

#[test]
fn skipped_lines_and_unpriced_models_are_reported_once_in_every_format() {
    let home = Home::new();
    append_file(&write_replies(&home, "a", &[REPLY, Reply { model: "model-x", ..REPLY }]), "not JSON\n");
    for command in ["list", "show a", "usage", "usage --by day"] {
        for format in ["", "--json", "--csv"] {
            let output = home.run_command(&format!("{command} {format}"));
            assert_eq!(output.code, 0);
            assert_eq!(output.stderr.matches("skipped lines").count(), 1, "{command} {format}");
            let has_costs = (command, format) != ("usage", "--json");
            assert_eq!(
                output.stderr.matches("no price for model-x,").count(),
                usize::from(has_costs),
                "{command} {format}"
            );
        }
    }
    assert_contains(&home.run_command("statusline").stderr, "skipped lines");
}

#[test]
fn an_unpriced_model_is_never_shown_as_free() {
    let home = Home::new();
    write_replies(&home, "a", &[REPLY, Reply { model: "model-x", ..REPLY }]);
    let table = home.run_command("usage --by model").stdout;
    for (key, cost) in [("opus", "$1.00"), ("model-x", "?"), ("total", ">$1.00")] {
        assert_eq!(find_row(&table, key).last(), Some(&cost));
    }
    for arguments in ["list", "show a", "usage", "usage --by day"] {
        let stdout = home.run_command(arguments).stdout;
        for expected in [">$1.00", "API list price", "no price"] {
            assert_contains(&stdout, expected);
        }
    }
}
