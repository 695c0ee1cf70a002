//! What users see, from the real program. `INSTA_UPDATE=always cargo test snapshots` accepts a change.

use std::fmt::Write;

use crate::commands::cache::save_wrong_checkpoint;
use crate::support::lines::format_cost;
use crate::support::terminal::Terminal;
use crate::support::{Home, Output, append_file, create_construct_fold};

/// Returns `commands` as a terminal of `width` shows them, with what differs from run to run masked.
fn record_commands(home: &Home, width: usize, commands: &[&str]) -> String {
    let mut screen = String::new();
    for arguments in commands {
        let Output { code, stdout, stderr } =
            Output::capture(home.build_command(arguments).env("COLUMNS", width.to_string()));
        let exit_status = if code == 0 { String::new() } else { format!("[exit {code}]\n") };
        writeln!(screen, "$ construct {arguments}\n{stdout}{stderr}{exit_status}").unwrap();
    }
    let mut screen = screen.replace(home.get_root_path().to_str().unwrap(), "/home/a-scratch-home");
    for (before, after) in [(" in ", " ms"), ("(pid ", ")")] {
        let mask_number = |piece: &str| match piece.trim_start_matches(|character: char| character.is_ascii_digit()) {
            rest if rest.len() < piece.len() && rest.starts_with(after) => format!("N{rest}"),
            _ => piece.to_owned(),
        };
        screen = screen.split(before).map(mask_number).collect::<Vec<_>>().join(before);
    }
    screen
}

#[test]
fn the_sample_fleet() {
    let home = Home::with_sample_fleet(|_, text| text.into());
    let commands = [
        "list",
        "list --limit 1 --project /src/shop",
        "show s4f1",
        "show s92",
        "usage",
        "usage --window 7d",
        "usage --by day",
        "usage --by project",
    ];
    for width in [80, 160] {
        insta::assert_snapshot!(format!("sample_fleet_{width}"), record_commands(&home, width, &commands));
    }
}

#[test]
fn watching_in_a_window_that_is_resized() {
    let home = Home::with_sample_fleet(|_, text| text.into());
    let transcript_path = home.get_transcript_path(home.run_json("show s4f1")["id"].as_str().unwrap());
    let mut terminal = Terminal::spawn_command(home.build_command("usage --watch").env("NO_COLOR", "1"), 80, 17);
    let mut frames = vec![terminal.read_through("does not bill")];
    // The warning on this line takes rows from the chart, and more of them in a narrow window.
    append_file(&transcript_path, "torn\n");
    frames.push(terminal.read_through("warning"));
    for (column_count, row_count) in [(40, 21), (40, 13)] {
        terminal.resize_window(column_count, row_count);
        frames.push(terminal.read_through("warning"));
    }
    let screen = frames.concat().replace(home.get_root_path().to_str().unwrap(), "/home/a-scratch-home");
    insta::assert_snapshot!(screen.replace("\x1b[H\x1b[J", "[clear]\n"));
}

#[test]
fn the_sample_agents() {
    let home = Home::with_sample_agents();
    let commands = ["list", "usage --by day,model --since 7d", "usage --by session", "usage --by model", "limits"];
    let wide_commands = [
        "list --subagents --sort cost",
        "show 5f2a",
        "usage --window 5m",
        "usage --window 3h --now 2027-01-04T17:10:00Z",
    ];
    for width in [40, 60, 80, 160] {
        let mut screen = record_commands(&home, width, &commands);
        if width >= 80 {
            screen += &record_commands(&home, width, &wide_commands);
        }
        insta::assert_snapshot!(format!("agents_{width}"), screen);
    }
}

#[test]
fn the_cache_and_the_daemon() {
    let home = Home::new();
    let mut screen = record_commands(&home, 80, &["scan", "cache path"]);
    let path = home.write_session("s", format_cost(90));
    screen += &record_commands(&home, 80, &["cache status", "scan", "scan", "cache clear"]);
    save_wrong_checkpoint(&home, &path, create_construct_fold(), ":90,", ":10,");
    append_file(&path, format_cost(5));
    screen += &record_commands(&home, 80, &["cache status", "cache verify", "cache verify"]);
    let commands = ["daemon status", "daemon start", "daemon start", "daemon restart", "daemon status", "daemon stop"];
    screen += &record_commands(&home, 80, &commands);
    insta::assert_snapshot!(screen);
}

#[test]
fn help() {
    let commands = ["--help", "list -h", "usage -h", "cache -h", "daemon -h"];
    insta::assert_snapshot!(record_commands(&Home::new(), 100, &commands));
}
