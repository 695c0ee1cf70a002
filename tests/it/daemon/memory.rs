//! The peak memory of the daemon's process, with clients and metadata files at their limits.

use std::fs;
use std::io::{BufRead, Write};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::{Value, json};

use crate::support::client::{Client, Daemon, EVENTS_ONLY, Subscriber, format_request};
use crate::support::lines::{format_cost, format_pty};
use crate::support::{Home, append_file, wait_until};

const MAX_PEAK_MIB: u64 = 400;

#[track_caller]
fn assert_peak_is_bounded(daemon: &Daemon) {
    let status = fs::read_to_string(format!("/proc/{}/status", daemon.0.id())).unwrap();
    let line = status.lines().find(|line| line.starts_with("VmHWM:")).unwrap();
    let peak_mib = line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() >> 10;
    println!("peak: {peak_mib} MiB");
    assert!(peak_mib < MAX_PEAK_MIB, "the peak is {peak_mib} MiB");
}

fn connect_clients(home: &Home, client_count: usize) -> Vec<Client> {
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }).unwrap();
    (0..client_count).map(|_| Client::connect(home)).collect()
}

/// Writes a session whose payload takes about 1 MB, and returns a function that changes it.
fn write_large_session(home: &Home, id: &str) -> impl Fn() + use<> {
    let path = home.write_session(id, "");
    home.write_file(path.with_file_name("meta.json"), json!({ "notes": "x".repeat(1_000_000) }).to_string());
    move || append_file(&path, format_cost(1))
}

#[test]
fn a_large_metadata_file_is_not_parsed_into_a_tree() {
    let home = Home::new();
    let small_objects = r#"{"a":0},"#.repeat((15 << 20) / 8);
    let many_members: String = (0..1_200_000).map(|index| format!(r#""{index}":0,"#)).collect();
    home.write_file("data/sessions/a/meta.json", format!(r#"{{"list":[{small_objects}0],"state":"paused"}}"#));
    home.write_file("data/sessions/b/meta.json", format!(r#"{{{many_members}"state":"paused"}}"#));
    let daemon = Daemon::start(&home, "");
    let sessions = Client::connect(&home).list_sessions();
    assert_eq!([&sessions[0]["state"], &sessions[1]["state"]], ["paused"; 2]);
    assert_peak_is_bounded(&daemon);
}

#[test]
fn unfinished_requests_are_evicted_oldest_first() {
    let home = Home::new();
    let daemon = Daemon::start(&home, "");
    let request = format_request("ping", Value::Null);
    let (request_start, request_end) = request.split_at(10);
    let mut slow_client = Client::connect(&home);
    slow_client.send_bytes(request_start);

    let padding = " ".repeat((1 << 20) - request.len());
    let mut clients = connect_clients(&home, 990);
    clients.iter_mut().for_each(|client| client.send_bytes(&padding));
    assert_eq!(clients[0].receive_message()["error"]["code"], -32000);
    clients[989].send_bytes(&request);
    assert_eq!(clients[989].receive_message()["result"]["pong"], true);
    slow_client.send_bytes(request_end);
    assert_eq!(slow_client.receive_message()["result"]["pong"], true);
    assert_peak_is_bounded(&daemon);
}

#[test]
fn a_request_that_waits_for_a_scan_retains_neither_its_line_nor_its_params() {
    let home = Home::new();
    // A sparse terabyte keeps the first scan running.
    let path = home.write_session("s", format_pty(0).trim_end());
    fs::File::options().write(true).open(path).unwrap().set_len(1 << 40).unwrap();
    let daemon = Daemon::spawn(&mut home.build_command("daemon run"));
    wait_until("the socket is bound", || Client::connect_to(&home.get_socket_path()).is_ok());

    let request = format_request("session.list", json!(["x".repeat(1_000_000)]));
    let mut clients = connect_clients(&home, 500);
    clients.iter_mut().for_each(|client| client.send_bytes(&request));
    assert_eq!(Client::connect(&home).call_method("ping", Value::Null)["pong"], true);
    assert_peak_is_bounded(&daemon);
}

#[test]
fn a_stalled_subscriber_retains_no_backlog_and_catches_up() {
    let home = Home::new();
    let change_session = write_large_session(&home, "s");
    let daemon = Daemon::start(&home, EVENTS_ONLY);
    let mut subscriber = Subscriber::connect(&home);
    let mut client = Client::connect(&home);
    for change_count in 1..=500 {
        change_session();
        client.call_method("usage.token_history", json!({ "window_secs": 0, "max_samples": 0 }));
        if change_count % 100 == 0 {
            // Reading one message restarts the write timeout, however slow the machine is.
            subscriber.client.receive_message();
        }
    }
    change_session();
    subscriber.wait_for_value("s", "/seq", 501);
    assert_peak_is_bounded(&daemon);
}

#[test]
fn unread_messages_are_evicted_oldest_first() {
    for method in ["session.list", "subscribe.events"] {
        let home = Home::new();
        let change_session = write_large_session(&home, "s");
        let daemon = Daemon::start(&home, EVENTS_ONLY);
        let mut active_client = Client::connect(&home);
        let mut stalled_clients = connect_clients(&home, 500);
        // Each client stalls on its own version of the payload.
        for client in &mut stalled_clients {
            if method == "subscribe.events" {
                client.call_method(method, Value::Null);
            }
            change_session();
            client.send_request("session.list", Value::Null);
            client.0.fill_buf().unwrap();
        }
        assert_eq!(active_client.list_sessions()[0]["seq"], 500);
        assert_eq!(stalled_clients[0].try_receive_message(), None);
        assert!(stalled_clients[499].try_receive_message().is_some());
        assert!(home.read_log().contains("unread messages exceed 128 MiB"));
        assert_peak_is_bounded(&daemon);
    }
}

#[test]
fn unread_histories_are_evicted() {
    let home = Home::new();
    home.write_session("s".repeat(200), format_cost(1).repeat(20_000));
    let daemon = Daemon::start(&home, EVENTS_ONLY);
    let params = json!({ "window_secs": 43_200, "max_samples": 20_000 });
    let mut stalled_clients = connect_clients(&home, 100);
    for client in &mut stalled_clients {
        client.send_request("usage.token_history", params.clone());
        client.0.fill_buf().unwrap();
    }
    let history = Client::connect(&home).call_method("usage.token_history", params);
    assert_eq!(history["samples"].as_array().unwrap().len(), 20_000);
    assert_peak_is_bounded(&daemon);
}

#[test]
fn a_client_past_the_limit_is_refused_until_another_leaves() {
    let home = Home::new();
    let _daemon = Daemon::start(&home, "");
    let mut clients = connect_clients(&home, 1001);
    assert_eq!(clients[1000].receive_message()["error"]["code"], -32000);
    clients.truncate(999);
    wait_until("a new client is served", || {
        let mut client = Client::connect(&home);
        let _ = client.0.get_mut().write_all(format_request("ping", Value::Null).as_bytes());
        client.try_receive_message().is_some_and(|reply| reply["result"]["pong"] == true)
    });
}
