//! The options that every command takes.

use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::formats::{AnySource, list_builtin_sources};

/// The `--source` that stands for every coding agent.
pub const AGENTS: &str = "agents";

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct GlobalOptions {
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Print rows as CSV
    #[arg(long, global = true)]
    pub csv: bool,
    /// Whose transcripts to read [default: construct if it has any sessions, else agents]
    #[arg(long, global = true, value_parser = build_source_parser())]
    pub source: Option<String>,
    /// The time zone of dates and times, such as Europe/Paris [default: the system's]
    #[arg(long, global = true, value_name = "NAME", value_parser = parse_time_zone)]
    pub timezone: Option<TimeZone>,
    /// Prices that add to or replace the embedded ones [default: prices.json in construct's config directory]
    #[arg(long, global = true, value_name = "FILE")]
    pub prices: Option<PathBuf>,
    /// construct's data directory, which holds `sessions`
    #[arg(long, global = true, value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// The directory of checkpoints.db
    #[arg(long, global = true, value_name = "DIR")]
    pub cache_dir: Option<PathBuf>,
    /// Neither read nor write checkpoints
    #[arg(long, global = true)]
    pub no_cache: bool,
    /// The daemon's socket
    #[arg(long, global = true, value_name = "FILE")]
    pub socket: Option<PathBuf>,
    /// The time that windows, ages and relative dates are measured from, such as 2027-01-04T18:00:00Z
    #[arg(long, global = true, value_name = "RFC3339", value_parser = parse_timestamp)]
    pub now: Option<Timestamp>,
}

fn build_source_parser() -> PossibleValuesParser {
    PossibleValuesParser::new(list_builtin_sources().iter().map(AnySource::get_name).chain([AGENTS]))
}

fn parse_time_zone(name: &str) -> Result<TimeZone, &'static str> {
    TimeZone::get(name).map_err(|_| "expected an IANA time zone name, such as Europe/Paris or UTC")
}

fn parse_timestamp(text: &str) -> Result<Timestamp, &'static str> {
    text.parse().map_err(|_| "expected a date, time and offset, such as 2027-01-04T18:00:00Z")
}
