//! `--watch`

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::lines::format_cost;
use crate::support::terminal::Terminal;
use crate::support::{Home, append_file, assert_json_includes, wait_until};

#[test]
fn json_frames_follow_the_transcripts_until_the_pipe_is_closed() {
    for (command, pointer) in [("usage", "/samples/1/tokens"), ("list", "/0/tokens/input")] {
        let home = Home::new();
        let path = home.write_session("s", format_cost(1));
        let mut process =
            home.build_command(&format!("{command} --watch --json")).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut frames = lines.map(|line| line.unwrap().parse::<Value>().unwrap());
        assert_json_includes(&frames.next().unwrap(), home.run_json(command));
        append_file(&path, format_cost(20));
        assert!(frames.by_ref().take(30).any(|frame| frame.pointer(pointer) == Some(&json!(21))));
        drop(frames);
        assert!(process.wait().unwrap().success());
    }
}

fn start_watch(home: &Home, command: &str) -> Terminal {
    let mut terminal = Terminal::spawn_command(&mut home.build_command(&format!("{command} --watch")), 80, 24);
    terminal.read_through("API list price");
    assert!(!terminal.is_in_canonical_mode());
    terminal
}

#[test]
fn q_quits_and_restores_the_terminal() {
    for command in ["list", "usage", "usage --by day"] {
        let home = Home::new();
        let path = home.write_session("s", format_cost(1));
        let mut terminal = start_watch(&home, command);
        terminal.type_keys("x");
        append_file(&path, format_cost(774));
        terminal.read_through("777");
        terminal.type_keys("q");
        assert!(terminal.wait_for_exit().success());
        assert!(terminal.is_in_canonical_mode());
    }
}

#[test]
fn a_signal_restores_the_terminal_and_then_has_its_default_effect() {
    let home = Home::new();
    home.write_session("s", format_cost(1));
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let mut terminal = start_watch(&home, "list");
        terminal.send_signal(signal);
        assert_eq!(terminal.wait_for_exit().signal(), Some(signal.as_raw()));
        assert!(terminal.is_in_canonical_mode());
    }

    let mut terminal = start_watch(&home, "list");
    terminal.send_signal(Signal::TSTP);
    wait_until("the stopped process has restored the terminal", || terminal.is_in_canonical_mode());
    wait_until("the continued process reads keys again", || {
        terminal.send_signal(Signal::CONT);
        !terminal.is_in_canonical_mode()
    });
    terminal.read_through("1 session from construct");
}

#[test]
fn a_redraw_keeps_the_warning_about_an_unknown_tz() {
    let home = Home::new();
    home.write_session("s", format_cost(1));
    let mut terminal = Terminal::spawn_command(home.build_command("usage --watch").env("TZ", "Mars/Olympus"), 80, 24);
    terminal.read_through("API list price");
    terminal.read_through("TZ=Mars/Olympus");
}
