//! A fold of one's own: counts a web server's JSONL access log by status, reading only what is new since the last run.
//!
//! `cargo run --example status_counts -- checkpoints.db access.jsonl…`

use std::collections::BTreeMap;
use std::path::PathBuf;

use construct_cache::{Cache, Fold};

#[derive(serde::Deserialize)]
struct Request {
    status: u16,
}

struct StatusCounts;

impl Fold for StatusCounts {
    const NAME: &'static str = "status-counts";
    const VERSION: u32 = 1;
    type State = BTreeMap<u16, u64>;

    fn step(&self, counts: &mut Self::State, line: &[u8]) {
        if let Ok(Request { status }) = serde_json::from_slice(line) {
            *counts.entry(status).or_default() += 1;
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let paths: Vec<_> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let (database, logs) = paths.split_first().ok_or("usage: status_counts DATABASE LOG…")?;
    let (states, report) = Cache::new(database).scan(&StatusCounts, logs);
    for (log, counts) in logs.iter().zip(states) {
        println!("{}: {:?}", log.display(), counts?);
    }
    println!("read {} bytes", report.bytes_read);
    Ok(())
}
