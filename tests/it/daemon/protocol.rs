//! Requests, errors and token history.

use std::io::Write;
use std::net::Shutdown;

use serde_json::{Value, json};

use crate::support::client::{Client, format_request};
use crate::support::lines::{format_cost, format_cost_at};
use crate::support::{Home, NOW, assert_json_includes};

#[test]
fn the_history_window_is_clamped_and_the_cap_keeps_the_newest() {
    let home = Home::new();
    let costs = [("17:59", 3), ("05:00", 1), ("07:00", 2)];
    home.write_session(
        "s",
        costs.map(|(time, input)| format_cost_at(&format!("2027-01-04T{time}:00Z"), input)).concat(),
    );
    home.write_session("t", format_cost_at(NOW, 4));
    let mut client = Client::start_daemon(&home);
    let mut get_history = |window_secs: Value, max_samples: u64| {
        client.call_method("usage.token_history", json!({ "window_secs": window_secs, "max_samples": max_samples }))
    };
    assert_eq!(get_history(u64::MAX.into(), u64::MAX), home.run_json("usage"));
    let cases: [(i64, u64, &[u64]); 7] = [
        (999_999, 9, &[3, 4, 5]),
        (999_999, 2, &[4, 5]),
        (999_999, 0, &[]),
        (60, 9, &[4, 5]),
        (59, 9, &[5]),
        (-1, 9, &[5]),
        (i64::MIN, 9, &[5]),
    ];
    for (window_secs, max_samples, expected_tokens) in cases {
        let expected = expected_tokens.iter().map(|tokens| json!({ "tokens": tokens })).collect();
        assert_json_includes(&get_history(window_secs.into(), max_samples)["samples"], expected);
    }
}

#[test]
fn histories_that_share_a_scan_each_get_their_own_samples() {
    let home = Home::new();
    home.write_session("s", String::from_iter((1..=9).map(format_cost)));
    let mut clients = vec![Client::start_daemon(&home)];
    clients.extend((1..12).map(|_| Client::connect(&home)));
    for (max_samples, client) in clients.iter_mut().enumerate() {
        client.send_request("usage.token_history", json!({ "window_secs": 43_200, "max_samples": max_samples }));
    }
    for (max_samples, client) in clients.iter_mut().enumerate() {
        let expected = (2..=10).skip(9_usize.saturating_sub(max_samples)).map(|tokens| json!({ "tokens": tokens }));
        assert_json_includes(&client.receive_message()["result"]["samples"], expected.collect());
    }
}

#[test]
fn a_list_after_a_history_includes_the_sessions_that_the_history_loaded() {
    let home = Home::new();
    home.write_session("recent", format_cost(1));
    home.write_session("old", format_cost_at("2020-01-01T00:00:00Z", 1));
    let mut client = Client::start_daemon(&home);
    client.call_method("usage.token_history", json!({ "window_secs": 43_200, "max_samples": 9 }));
    assert_eq!(client.list_sessions().as_array().unwrap().len(), 2);
}

#[test]
fn an_invalid_request_gets_an_error_and_the_connection_stays_open() {
    let home = Home::new();
    let mut client = Client::start_daemon(&home);
    let long_string = "x".repeat(10_000);
    let invalid_requests: [(Vec<u8>, Value, i32); 8] = [
        (b"garbage".into(), Value::Null, -32700),
        (b"\"\xFF\"".into(), Value::Null, -32700),
        ("[".repeat(200_000).into(), Value::Null, -32700),
        (b"[]".into(), Value::Null, -32600),
        (br#"{"jsonrpc":"2.0","id":"x"}"#.into(), "x".into(), -32600),
        (br#"{"jsonrpc":2,"id":7,"method":"ping"}"#.into(), 7.into(), -32600),
        (br#"{"jsonrpc":"2.0","id":[],"method":"ping"}"#.into(), Value::Null, -32600),
        (json!({ "jsonrpc": "2.0", "id": long_string, "method": "ping" }).to_string().into(), Value::Null, -32600),
    ];
    for (line, id, code) in invalid_requests {
        client.send_bytes([&line[..], b"\n"].concat());
        assert_json_includes(
            &client.receive_message(),
            json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code } }),
        );
    }
    let invalid_calls = [
        ("session.create", Value::Null, -32601),
        ("usage.token_history", Value::Null, -32602),
        ("usage.token_history", json!({ "window_secs": "all", "max_samples": 1 }), -32602),
        ("usage.token_history", json!({ "window_secs": 1, "max_samples": long_string }), -32602),
        ("subscribe.events", json!({ "session_id": 7 }), -32602),
        ("subscribe.events", json!({ "session_id": long_string }), -32602),
        ("daemon.restart", json!({ "exe": home.join_path("other-program") }), -32602),
    ];
    for (method, params, code) in invalid_calls {
        client.send_request(method, params);
        let reply = client.receive_message();
        assert_json_includes(&reply, json!({ "id": 1, "error": { "code": code } }));
        assert!(reply.to_string().len() < 1000);
    }
    assert_eq!(client.call_method("ping", Value::Null), json!({ "pong": true, "version": "0.1.0" }));
}

#[test]
fn blank_lines_and_notifications_get_no_reply_and_the_last_line_needs_no_newline() {
    let home = Home::new();
    let mut client = Client::start_daemon(&home);
    let lines = [
        "\r",
        r#"{"jsonrpc":"2.0","method":"ping"}"#,
        r#" {"method":"ping","id":null,"jsonrpc":"2.0"} "#,
        r#"{"jsonrpc":"2.0","id":"last","method":"ping"}"#,
    ];
    client.send_bytes(lines.join("\n"));
    client.0.get_ref().shutdown(Shutdown::Write).unwrap();
    for id in [Value::Null, "last".into()] {
        assert_json_includes(&client.receive_message(), json!({ "id": id, "result": { "pong": true } }));
    }
    assert_eq!(client.try_receive_message(), None);
}

#[test]
fn a_request_over_1_mib_closes_the_connection() {
    let home = Home::new();
    let mut client = Client::start_daemon(&home);
    let request = format_request("ping", Value::Null);
    client.send_bytes(" ".repeat((1 << 20) - request.len()) + &request);
    assert_eq!(client.receive_message()["result"]["pong"], true);

    assert!(client.0.get_mut().write_all(&vec![b'x'; 16 << 20]).is_err());
    assert_eq!(client.receive_message()["error"]["code"], -32600);
    assert_eq!(client.try_receive_message(), None);
}

#[test]
fn stalled_and_disconnected_clients_block_none_of_200_others() {
    let home = Home::with_sample_fleet(|_, text| text.into());
    let mut stalled_reader = Client::start_daemon(&home);
    stalled_reader.send_request("subscribe.events", Value::Null);
    stalled_reader.send_bytes(format_request("session.list", Value::Null).repeat(500));
    let mut stalled_writer = Client::connect(&home);
    stalled_writer.send_bytes(r#"{"jsonrpc":"#);
    Client::connect(&home).send_request("session.list", Value::Null);

    let mut clients: Vec<_> = (0..200).map(|_| Client::connect(&home)).collect();
    clients.iter_mut().for_each(|client| client.send_request("session.list", Value::Null));
    for client in &mut clients {
        assert_eq!(client.receive_message()["result"].as_array().unwrap().len(), 4);
    }
    assert_json_includes(&home.run_json("daemon stop"), json!({ "running": false }));
}
