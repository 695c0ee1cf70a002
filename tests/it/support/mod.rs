//! What the tests share.

pub mod client;
mod home;
pub mod lines;
pub mod plain;
pub mod random;
pub mod terminal;

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use construct_cache::formats::Window;
use construct_cache::formats::construct::Construct;
use serde_json::Value;

pub use self::home::{Home, Output, PROGRAM};

pub const SAMPLE_FLEET: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/fleet");

/// The `--now` of every test, an hour after [`lines::AT`].
pub const NOW: &str = "2027-01-04T18:00:00Z";

/// construct's fold for the default window, with both of its clocks at [`NOW`].
pub fn create_construct_fold() -> Construct {
    let now = NOW.parse().unwrap();
    Construct::new(Window::with_clock(now, Window::DEFAULT_LENGTH, now))
}

pub fn write_file(path: &Path, bytes: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

pub fn append_file(path: &Path, bytes: impl AsRef<[u8]>) {
    OpenOptions::new().create(true).append(true).open(path).unwrap().write_all(bytes.as_ref()).unwrap();
}

/// Whether the file has `text` anywhere in it, in use or not.
pub fn file_contains(file: &Path, text: &str) -> bool {
    memchr::memmem::find(&fs::read(file).unwrap(), text.as_bytes()).is_some()
}

/// Asserts that `actual` has every member of `expected`, at any depth. It may have more.
#[track_caller]
pub fn assert_json_includes(actual: &Value, expected: Value) {
    fn select_members(actual: &Value, expected: &Value) -> Value {
        match (actual, expected) {
            (Value::Object(actual), Value::Object(expected)) => {
                let common_members = expected
                    .iter()
                    .filter_map(|(key, member)| Some((key.clone(), select_members(actual.get(key)?, member))));
                if expected.is_empty() { actual.clone().into() } else { common_members.collect() }
            }
            (Value::Array(actual), Value::Array(expected)) if actual.len() == expected.len() => {
                actual.iter().zip(expected).map(|(actual, expected)| select_members(actual, expected)).collect()
            }
            _ => actual.clone(),
        }
    }
    assert_eq!(select_members(actual, &expected), expected);
}

/// Polls `is_satisfied`. The timeout only keeps a failing test from hanging.
#[track_caller]
pub fn wait_until(description: &str, mut is_satisfied: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !is_satisfied() {
        assert!(Instant::now() < deadline, "timed out waiting until {description}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// How many seeds a random test tries: `default`, or the value of `SEEDS`.
pub fn get_seeds(default: u64) -> std::ops::Range<u64> {
    0..std::env::var("SEEDS").map_or(default, |seeds| seeds.parse().unwrap())
}
