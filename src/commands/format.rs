//! Formats counts, sizes, names and paths.

use std::path::Path;

use serde::Serializer;

use crate::formats::AnySource;

/// Stands for a value that is not known.
pub const UNSET: &str = "-";

/// Formats every digit: `1,234,567`.
pub fn format_count(count: u64) -> String {
    let mut digits = count.to_string();
    for index in (1..digits.len().saturating_sub(2)).rev().step_by(3) {
        digits.insert(index, ',');
    }
    digits
}

/// Formats a size with a binary prefix: `101 B`, `10.02 KiB`.
pub fn format_bytes(byte_count: u64) -> String {
    const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let exponent = byte_count.checked_ilog(1024).unwrap_or(0);
    let precision = if exponent == 0 { 0 } else { 2 };
    format!("{:.precision$} {}", byte_count as f64 / 1024_u64.pow(exponent) as f64, UNITS[exponent as usize])
}

/// Formats `1 session`, `2 sessions`.
pub fn pluralize(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", format_count(count as u64), if count == 1 { "" } else { "s" })
}

/// Formats `Claude Code, Codex and pi`.
pub fn format_source_names(sources: &[AnySource]) -> String {
    let titles: Vec<_> = sources.iter().map(|source| source.get_info().title).collect();
    match titles.split_last() {
        Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
        _ => titles.concat(),
    }
}

/// Serializes `path` with U+FFFD for bytes that are not UTF-8, which would otherwise be an error.
pub fn serialize_path<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_have_a_separator_after_every_third_digit() {
        let counts = [0, 999, 1_000, 123_456, 1_234_567];
        assert_eq!(counts.map(format_count), ["0", "999", "1,000", "123,456", "1,234,567"]);
    }

    #[test]
    fn sizes_use_the_largest_binary_prefix() {
        let sizes = [0, 1023, 1024, 3 << 19, u64::MAX];
        assert_eq!(sizes.map(format_bytes), ["0 B", "1023 B", "1.00 KiB", "1.50 MiB", "16.00 EiB"]);
    }
}
