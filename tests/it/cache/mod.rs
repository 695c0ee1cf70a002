//! The engine: the resume rule, verification, concurrency, and the store.

mod call_chunks;
mod deleted_text;
mod line_offset;
mod links;
mod output_tables;
mod races;
mod resume;
mod store_faults;
mod stored_formats;
mod verification;

use construct_cache::Fold;

use crate::support::{Home, wait_until};

/// Scans until no checkpoint is unverified. That of a file written in the last 20 ms is, so its next scan writes it again.
pub fn scan_until_verified(home: &Home, arguments: &str) {
    wait_until("every checkpoint is verified", || {
        let report = home.run_command(&format!("scan --json {arguments}")).parse_json();
        report["bytes_verified"] == 0 && report["full"] == 0 && report["tail"] == 0
    });
}

/// A fold of another kind, which keeps a file's last line.
pub struct LastLine;

impl Fold for LastLine {
    const NAME: &'static str = "last-line";
    const VERSION: u32 = 1;
    type State = String;

    fn step(&self, state: &mut String, line: &[u8]) {
        *state = String::from_utf8_lossy(line).into_owned();
    }
}
