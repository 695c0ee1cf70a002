//! What the generators share: file sizes, times and text.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};

use crate::parallel::map_items;
use crate::settings::scale_count;

#[rustfmt::skip]
const WORDS: [&str; 20] = [
    "the", "a", "of", "to", "is", "test", "build", "error", "return", "struct", "cargo", "function", "because", "value",
    "src/lib.rs", "naïve", "日本語", r#"\"quoted\""#, r"line\n\tindent", "should",
];

#[derive(Clone, Copy)]
pub struct FleetSize {
    pub file_count: usize,
    pub byte_count: u64,
}

impl FleetSize {
    /// Applies `BENCH_SCALE_DOWN` to both counts.
    pub fn new(file_count: u64, byte_count: u64) -> Self {
        Self { file_count: scale_count(file_count) as usize, byte_count: scale_count(byte_count) }
    }
}

/// When the sessions of a fleet were active.
#[derive(Clone, Copy)]
pub struct Activity {
    /// Each session ended at most this many days ago.
    pub max_age_days: i64,
    /// Each session lasted from a quarter of this to all of it.
    pub max_length_hours: i64,
}

pub const AGENT_ACTIVITY: Activity = Activity { max_age_days: 30, max_length_hours: 3 };

/// Writes one transcript.
pub struct TranscriptWriter {
    pub rng: Rng,
    file: BufWriter<File>,
    written_bytes: u64,
    target_bytes: u64,
    start: Timestamp,
    length: SignedDuration,
}

/// Writes transcripts in parallel, and returns their paths. `build_path` receives the rank of a transcript by size.
///
/// The sizes have a long tail: of 340 files, the largest has 4% of the bytes and the median 0.15%.
pub fn write_transcripts(
    size: FleetSize,
    activity: Activity,
    build_path: impl Fn(usize, &mut Rng) -> PathBuf + Sync,
    write_lines: impl Fn(&mut TranscriptWriter, &Path) -> Result<()> + Sync,
) -> Result<Vec<PathBuf>> {
    let get_weight = |rank: usize| (rank as f64 + size.file_count as f64 / 140.0).powf(-0.82);
    let total_weight: f64 = (0..size.file_count).map(get_weight).sum();
    let now = Timestamp::now();
    let write_transcript = |rank: usize| {
        let mut rng = Rng::with_seed(rank as u64);
        let path = build_path(rank, &mut rng);
        let max_length_seconds = activity.max_length_hours * 3600;
        let length = SignedDuration::from_secs(rng.i64(max_length_seconds / 4..=max_length_seconds));
        let start = now - SignedDuration::from_secs(rng.i64(0..=activity.max_age_days * 86_400)) - length;
        let target_bytes = (size.byte_count as f64 * get_weight(rank) / total_weight) as u64;
        let file = BufWriter::with_capacity(1 << 18, create_file(&path)?);
        let mut writer = TranscriptWriter { rng, file, written_bytes: 0, target_bytes, start, length };
        write_lines(&mut writer, &path)?;
        writer.file.flush()?;
        Ok(path)
    };
    map_items(0..size.file_count, 1, write_transcript).into_iter().collect()
}

impl TranscriptWriter {
    pub fn is_full(&self) -> bool {
        self.written_bytes >= self.target_bytes
    }

    pub fn write_line(&mut self, line: &str) -> Result<()> {
        self.written_bytes += line.len() as u64 + 1;
        Ok(writeln!(self.file, "{line}")?)
    }

    /// Returns the time of the next line.
    pub fn get_time(&self) -> Timestamp {
        let progress = self.written_bytes as f64 / self.target_bytes.max(1) as f64;
        self.start + self.length.mul_f64(progress.min(1.0))
    }

    /// Returns about `byte_count` bytes of prose, escaped for JSON.
    pub fn generate_text(&mut self, byte_count: usize) -> String {
        let mut text = String::with_capacity(byte_count + 16);
        while text.len() < byte_count {
            text.extend([WORDS[self.rng.usize(..WORDS.len())], " "]);
        }
        text
    }

    pub fn generate_long_tailed_text(&mut self, mean_bytes: usize) -> String {
        let byte_count = self.generate_long_tailed_length(mean_bytes);
        self.generate_text(byte_count)
    }

    /// Returns a length that is far below `mean` nine times in ten, and otherwise far above it.
    pub fn generate_long_tailed_length(&mut self, mean: usize) -> usize {
        let mean = if self.rng.u8(..10) == 0 { mean * 82 / 10 } else { mean / 5 };
        self.rng.usize(1..=2 * mean)
    }
}

/// Creates the file at `path`, and its directory.
pub fn create_file(path: &Path) -> Result<File> {
    path.parent().map(fs::create_dir_all).transpose()?;
    Ok(File::create(path)?)
}

pub fn generate_uuid(rng: &mut Rng) -> String {
    let hex = format!("{:032x}", rng.u128(..));
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

/// Returns the UUID at the end of the file stem of `path`.
pub fn get_path_uuid(path: &Path) -> &str {
    let stem = path.file_stem().and_then(|stem| stem.to_str()).expect("a generated name is ASCII");
    &stem[stem.len() - 36..]
}
