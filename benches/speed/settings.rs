//! The environment variables that `main.rs` documents.

use std::env;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::LazyLock;

pub const SCRATCH_DIRECTORY: &str = env!("CARGO_TARGET_TMPDIR");

pub static TRANSCRIPT_DIRECTORY: LazyLock<Option<PathBuf>> = LazyLock::new(|| resolve_path("BENCH_TRANSCRIPTS"));
pub static OTHER_BINARY: LazyLock<Option<PathBuf>> = LazyLock::new(|| resolve_path("BENCH_OTHER_BINARY"));
pub static KEEPS_FLEETS: LazyLock<bool> = LazyLock::new(|| env::var_os("BENCH_KEEP").is_some());
pub static SCALE_DIVISOR: LazyLock<NonZero<u64>> = LazyLock::new(|| {
    let divisor = env::var("BENCH_SCALE_DOWN").map_or(Ok(NonZero::<u64>::MIN), |text| text.parse());
    divisor.expect("BENCH_SCALE_DOWN must be a positive integer")
});

/// Divides `count` by `BENCH_SCALE_DOWN`, but not to below 3.
pub fn scale_count(count: u64) -> u64 {
    (count / *SCALE_DIVISOR).max(count.min(3))
}

fn resolve_path(variable: &str) -> Option<PathBuf> {
    let path = PathBuf::from(env::var_os(variable)?);
    Some(path.canonicalize().unwrap_or_else(|error| panic!("{variable}: {}: {error}", path.display())))
}
