//! Starting, restarting and stopping, and the log.

use std::fs;
use std::os::unix::net::UnixListener;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::client::{Client, Daemon};
use crate::support::lines::{claude, format_cost, format_pty};
use crate::support::{Home, Output, append_file, assert_json_includes, file_contains, wait_until};

#[test]
fn start_status_restart_and_stop_are_idempotent() {
    let home = Home::new();
    home.write_session("s", format_cost(1));
    assert_eq!(home.run_command("daemon status").code, 1);
    assert_eq!(home.run_command("daemon stop").code, 0);

    let status = home.run_json("daemon start");
    assert_json_includes(&status, json!({ "running": true, "ready": true, "socket": home.get_socket_path() }));
    assert_eq!(home.run_json("daemon start"), status);
    assert_eq!(home.run_json("daemon status"), status);
    let summary = "transcript scan complete sessions=1 up_to_date=0 tail=0 full=1 mib_read=0 elapsed_ms=";
    assert!(home.read_log().contains(summary));
    assert!(home.run_command("daemon run").stderr.contains("already running"));

    assert_ne!(home.run_json("daemon restart")["pid"], status["pid"]);
    assert!(home.read_log().contains("transcript scan complete sessions=1 up_to_date=1 tail=0 full=0"));
    for _ in 0..2 {
        assert_json_includes(&home.run_json("daemon stop"), json!({ "running": false, "pid": null }));
    }
    assert_eq!(home.run_command("daemon status").code, 1);
    assert!(!home.get_socket_path().exists());
}

#[test]
fn only_the_owner_can_access_the_socket_and_the_log() {
    let home = Home::new();
    home.run_command("daemon start");
    for (path, mode) in
        [("run/construct-cache.sock", 0o600), ("state/construct-cache.log", 0o600), ("run", 0o700), ("state", 0o700)]
    {
        assert_eq!(home.get_mode(path), mode, "{path}");
    }
}

#[test]
fn six_concurrent_starts_create_one_daemon() {
    let home = Home::new();
    home.write_session("s", format_cost(1));
    let pids = std::thread::scope(|scope| {
        let threads = [(); 6].map(|()| scope.spawn(|| home.run_json("daemon start")["pid"].as_u64().unwrap()));
        threads.map(|thread| thread.join().unwrap())
    });
    assert_eq!(pids, [pids[0]; 6]);
    home.run_json("daemon stop");
    assert_eq!(home.read_log().matches("is listening").count(), 1);
    assert_eq!(home.run_command("daemon status").code, 1);
}

#[test]
fn a_start_after_sigkill_replaces_the_stale_socket() {
    let home = Home::new();
    home.write_session("s", format_cost(1));
    drop(Daemon::start(&home, ""));
    assert!(home.get_socket_path().exists());
    assert_json_includes(&Client::start_daemon(&home).list_sessions(), json!([{ "id": "s" }]));
}

#[test]
fn a_failed_start_reports_its_cause_and_removes_no_foreign_file() {
    let home = Home::new();
    let file = home.write_file("notes", "text");
    let _other_listener = UnixListener::bind(home.join_path("construct.sock")).unwrap();
    for (socket, cause) in [("notes", "in use"), ("construct.sock", "in use"), (&*"long".repeat(40), "shorter")] {
        let output = home.run_command(&format!("daemon start --socket {socket}"));
        assert_eq!(output.code, 2);
        assert!(output.stderr.contains(cause), "{output:?}");
        assert!(home.run_command(&format!("daemon stop --socket {socket}")).stdout.contains("not running"));
    }
    assert!(file_contains(&file, "text"));
    assert!(home.join_path("construct.sock").exists());
}

#[test]
fn a_start_on_a_full_disk_reports_the_pid_and_serves() {
    let home = Home::new();
    home.write_session("s", format_cost(7));
    // With a file size limit of 0, files can be created but not written.
    let output = Output::capture(&mut home.build_script(r#"trap '' XFSZ; ulimit -f 0; exec "$0" daemon start"#));
    assert_eq!(fs::read(home.get_socket_path().with_added_extension("lock")).unwrap(), b"");

    let pid = home.run_json("daemon status")["pid"].as_u64().unwrap();
    assert!(output.stdout.starts_with(&format!("construct-cache is running (pid {pid})\n")), "{output:?}");
    assert_json_includes(&Client::connect(&home).list_sessions(), json!([{ "tokens": { "input": 7 } }]));
    assert!(home.run_command("daemon stop").stdout.contains("has stopped"));
}

#[test]
fn the_daemon_keeps_no_descriptor_of_its_caller() {
    let home = Home::new();
    let path = home.write_file("caller.lock", "");
    let locked_file = fs::File::open(&path).unwrap();
    locked_file.lock().unwrap();
    let output = Output::capture(home.build_script(r#"exec "$0" daemon start 3<&0"#).stdin(locked_file));
    assert_eq!(output.code, 0, "{output:?}");
    wait_until("the caller's lock is released", || fs::File::open(&path).unwrap().try_lock().is_ok());
    assert_eq!(home.run_command("daemon status").code, 0);
}

#[test]
fn a_start_passes_its_options_to_the_daemon() {
    let home = Home::new();
    home.write_file(
        "other/sessions/s/transcript.jsonl",
        format_cost(1).replace(r#""cost""#, r#""cost","model":"own""#),
    );
    home.write_file("own.json", r#"{"own": {"input": 250000, "output": 500000}}"#);
    home.run_json("daemon start --data-dir other --prices own.json --cache-dir elsewhere --source construct");
    assert_json_includes(&Client::connect(&home).list_sessions(), json!([{ "id": "s", "cost_usd": 0.75 }]));
    assert!(home.join_path("elsewhere/checkpoints.db").exists());
}

#[test]
fn a_relative_directory_in_the_environment_stays_relative_to_where_the_daemon_was_started() {
    let home = Home::new();
    home.write_file("relative/projects/p/main.jsonl", claude::format_reply(1, "a", 7));
    Output::capture(home.build_command("daemon start").env("CLAUDE_CONFIG_DIR", "relative"));
    assert_json_includes(&Client::connect(&home).list_sessions(), json!([{ "id": "main" }]));
}

#[test]
fn every_kind_of_shutdown_saves() {
    for signal in [Some(Signal::TERM), Some(Signal::INT), Some(Signal::HUP), None] {
        let home = Home::new();
        let path = home.write_session("s", format_cost(1));
        let mut daemon = Daemon::start(&home, "--scan-interval-ms 3600000");
        append_file(&path, format_cost(20));
        if let Some(signal) = signal {
            kill_process(Pid::from_child(&daemon.0), signal).unwrap();
        } else {
            let result = Client::connect(&home).call_method("daemon.shutdown", Value::Null);
            assert_eq!(result, json!({ "pid": daemon.0.id() }));
        }
        assert!(daemon.0.wait().unwrap().success(), "{signal:?}");
        assert!(!home.get_socket_path().exists());
        assert_eq!(home.query_integer("SELECT input FROM sessions"), 21);
        assert_json_includes(&home.run_json("scan"), json!({ "up_to_date": 1 }));
    }
}

#[test]
fn the_restart_method_saves_and_executes_the_daemon_again_with_its_options() {
    let home = Home::new();
    let path = home.write_file("relative/sessions/s/transcript.jsonl", format_cost(1));
    let pid = home.run_json("daemon start --data-dir relative")["pid"].take();
    for restart_count in 1..=2 {
        append_file(&path, format_cost(1));
        let mut client = Client::connect(&home);
        let result = client.call_method("daemon.restart", json!({ "restart_sessions": false }));
        assert_json_includes(&result, json!({ "pid": pid, "tunnel_preserved": false }));
        assert!(result["exe"].is_string());
        assert_eq!(client.try_receive_message(), None);

        wait_until("the daemon is ready", || home.run_command("daemon status --json").parse_json()["ready"] == true);
        assert_eq!(home.read_log().matches("is listening").count(), 1 + restart_count);
        assert_eq!(home.read_log().matches("sessions=1 up_to_date=1").count(), restart_count);
        assert_json_includes(&Client::connect(&home).list_sessions(), json!([{ "seq": 1 + restart_count }]));
    }
}

#[test]
fn the_daemon_stops_when_its_socket_or_lock_file_is_removed() {
    let homes = [Home::new(), Home::new()];
    for (home, name) in homes.iter().zip(["construct-cache.sock", "construct-cache.sock.lock"]) {
        assert!(home.run_command("daemon start").stderr.contains("no construct sessions in"));
        fs::remove_file(home.join_path("run").join(name)).unwrap();
    }
    wait_until("the lock is released", || homes[0].run_command("daemon status").code == 1);
    wait_until("the socket is removed", || !homes[1].get_socket_path().exists());
}

#[test]
fn ping_is_answered_during_the_first_scan() {
    let home = Home::new();
    // A sparse terabyte, which the scan does not finish.
    let path = home.write_session("s", format_pty(0).trim_end());
    fs::File::options().write(true).open(path).unwrap().set_len(1 << 40).unwrap();
    let _daemon = Daemon::spawn(&mut home.build_command("daemon run"));
    wait_until("the socket is bound", || Client::connect_to(&home.get_socket_path()).is_ok());
    assert_eq!(Client::connect(&home).call_method("ping", Value::Null)["pong"], true);
    assert_json_includes(&home.run_json("daemon status"), json!({ "running": true, "ready": false }));
}

#[test]
fn a_full_log_replaces_the_previous_one() {
    let home = Home::new();
    home.write_session("s", format_cost(1));
    for filler in ["a", "b"] {
        home.write_file("state/construct-cache.log", filler.repeat(1_100_000));
        home.run_json("daemon restart");
        assert!(home.read_log().len() < 10_000);
        assert!(home.read_log().contains("transcript scan complete"));
        home.run_json("daemon stop");
    }
    assert_eq!(fs::read_dir(home.join_path("state")).unwrap().count(), 2);
}

#[test]
fn a_problem_is_logged_once_and_without_control_characters() {
    let home = Home::new();
    let unsafe_characters = ['\u{1b}', '\u{061C}', '\u{200F}', '\u{202E}'];
    let path = home.write_session(String::from_iter(unsafe_characters), format_cost(1));
    home.write_file(path.with_file_name("meta.json"), "{");
    let _daemon = Daemon::start(&home, "");
    let mut client = Client::connect(&home);
    client.list_sessions();
    fs::write(&path, "").unwrap();
    client.list_sessions();

    let log = home.read_log();
    assert_eq!(log.matches("meta.json").count(), 1, "{log}");
    assert!(log.contains("reason=truncated"), "{log}");
    assert!(!log.contains(unsafe_characters), "{log:?}");
}

#[test]
fn a_restart_that_fails_logs_its_cause() {
    let home = Home::new();
    home.write_session("s", format_cost(1));
    home.run_json("daemon start");
    home.write_file("config/prices.json", "{bad");
    Client::connect(&home).call_method("daemon.restart", json!({}));
    wait_until("the cause is logged", || home.read_log().contains("prices.json"));
}
