//! The result of `cache verify`.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::path::PathBuf;

use serde::Serialize;

use super::error::CommandError;
use super::format::{format_source_names, pluralize, serialize_path};
use crate::cache::{Difference, Reason, Report, StoreErrorKind, Warning};
use crate::fleet::AnySource;
use crate::sanitize::sanitize_text;

const MAX_EXCERPT_CHARS: usize = 100;
/// How much of the common prefix of two values an excerpt keeps.
const CONTEXT_CHARS: usize = 50;

/// How the checkpoints compare with a full scan.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Verification {
    /// How many transcripts were listed.
    #[serde(rename = "sessions")]
    pub transcript_count: usize,
    /// How many had a checkpoint to compare.
    #[serde(rename = "compared")]
    pub compared_count: usize,
    /// How many could not be read.
    #[serde(rename = "failed")]
    pub failed_count: usize,
    /// How many had no usable checkpoint, by reason.
    pub full_reasons: BTreeMap<Reason, usize>,
    /// The checkpoints that were wrong.
    pub mismatches: Vec<Mismatch>,
    /// Whether there were any, and they have been replaced.
    #[serde(rename = "repaired")]
    pub is_repaired: bool,
    #[serde(skip)]
    sources: Vec<AnySource>,
}

/// A checkpoint that gave another result than a full scan.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Mismatch {
    /// The transcript.
    #[serde(serialize_with = "serialize_path")]
    pub path: PathBuf,
    /// The values that differ.
    pub differences: Vec<Difference>,
}

impl Verification {
    pub(super) fn new(
        sources: Vec<AnySource>,
        mismatches: Vec<(PathBuf, Vec<Difference>)>,
        report: &Report,
    ) -> Result<Self, CommandError> {
        let compared_count = report.up_to_date + report.tail;
        for warning in &report.warnings {
            if let Warning::Store(error) = warning
                && matches!(error.kind, StoreErrorKind::Busy | StoreErrorKind::Unavailable(_))
                && compared_count == 0
            {
                return Err(CommandError::NothingVerified(error.clone()));
            }
        }
        Ok(Self {
            transcript_count: report.transcripts(),
            compared_count,
            failed_count: report.failed,
            full_reasons: report.full_reasons(),
            is_repaired: !mismatches.is_empty() && report.rows_written > 0,
            mismatches: mismatches.into_iter().map(|(path, differences)| Mismatch { path, differences }).collect(),
            sources,
        })
    }
}

impl Display for Verification {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.sources.is_empty() {
            return Ok(());
        }
        for Mismatch { path, differences } in &self.mismatches {
            writeln!(f, "{}", sanitize_text(path.display()))?;
            for difference in differences {
                let [cached, actual] = format_excerpts(difference);
                writeln!(f, "  {}: cached {cached}, actual {actual}", sanitize_text(&difference.field))?;
            }
        }
        let outcome = match self.mismatches.len() {
            0 => "none differs".to_owned(),
            count if self.is_repaired => format!("{count} wrong, now replaced"),
            count => format!("{count} wrong, and not replaced; run this again"),
        };
        let sessions = pluralize(self.compared_count, "session");
        writeln!(f, "Verified {sessions} from {}: {outcome}", format_source_names(&self.sources))?;
        (self.full_reasons.iter())
            .try_for_each(|(reason, count)| writeln!(f, "{count} more had no usable checkpoint ({reason})"))
    }
}

/// Formats the cached and the actual value. Long ones are truncated around the first character that differs.
fn format_excerpts(difference: &Difference) -> [String; 2] {
    let [cached, actual] = [&difference.cached, &difference.actual].map(sanitize_text);
    let common_length = cached.chars().zip(actual.chars()).take_while(|(cached, actual)| cached == actual).count();
    let start = common_length.saturating_sub(CONTEXT_CHARS);
    [cached, actual].map(|value| {
        let mut characters = value.chars().skip(start);
        let excerpt: String = characters.by_ref().take(MAX_EXCERPT_CHARS).collect();
        let [prefix, suffix] = [start > 0, characters.next().is_some()].map(|is_cut| if is_cut { "…" } else { "" });
        format!("{prefix}{excerpt}{suffix}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn excerpts_of_long_values_show_the_first_difference() {
        let [cached, actual] = ["1", "2"].map(|digit| format!("{0}{digit}{0}", "é".repeat(200)).into());
        let excerpts = format_excerpts(&Difference { field: String::new(), cached, actual });
        assert_eq!(excerpts, ["1", "2"].map(|digit| format!("…{}{digit}{}…", "é".repeat(50), "é".repeat(49))));
    }
}
