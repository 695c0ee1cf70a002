//! The properties by which calls are grouped, and their values.

use jiff::ToSpan;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::local_time::LocalHour;
use crate::fleet::Session;

/// The model of a call that names none.
pub const UNATTRIBUTED: &str = "unattributed";
/// The project of a session that has no working directory.
pub const UNKNOWN_PROJECT: &str = "unknown";

/// A property by which calls are grouped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "commands", derive(clap::ValueEnum))]
pub enum Grouping {
    /// The hour, as 2027-01-04 13:00
    Hour,
    /// The date, as 2027-01-04
    Day,
    /// The date of the week's Monday
    Week,
    /// The month, as 2027-01
    Month,
    /// The session's project directory
    Project,
    /// The model's name
    Model,
    /// The session's id; an agent's subagents count in their parent
    Session,
    /// The program that wrote the transcript
    Source,
}

impl Grouping {
    /// Returns its name, which is its key in a row's `group`.
    pub fn get_name(self) -> &'static str {
        match self {
            Self::Hour => "hour",
            Self::Day => "day",
            Self::Week => "week",
            Self::Month => "month",
            Self::Project => "project",
            Self::Model => "model",
            Self::Session => "session",
            Self::Source => "source",
        }
    }

    /// Whether its groups are periods of time.
    pub fn is_period(self) -> bool {
        matches!(self, Self::Hour | Self::Day | Self::Week | Self::Month)
    }

    pub(super) fn get_value<'a>(self, call: &CallProperties<'a>) -> GroupValue<'a> {
        let date = call.date;
        match self {
            Self::Hour => GroupValue::Hour(call.hour),
            Self::Day => GroupValue::Day(date),
            Self::Week => GroupValue::Day(date.saturating_sub(date.weekday().to_monday_zero_offset().days())),
            Self::Month => GroupValue::Month(date.first_of_month()),
            Self::Project => GroupValue::Name(call.session.get_project().unwrap_or(UNKNOWN_PROJECT)),
            Self::Model => GroupValue::Name(call.model),
            Self::Session => GroupValue::Name(call.top_level_id),
            Self::Source => GroupValue::Name(call.session.source.get_name()),
        }
    }
}

/// Everything that determines the groups of a call.
pub(super) struct CallProperties<'a> {
    pub session: &'a Session,
    pub top_level_id: &'a str,
    pub model: &'a str,
    pub hour: LocalHour,
    pub date: Date,
}

/// The value of a [`Grouping`], which is formatted only once for each row.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum GroupValue<'a> {
    Hour(LocalHour),
    Day(Date),
    Month(Date),
    Name(&'a str),
}

impl GroupValue<'_> {
    pub(super) fn format_key(self, zone: &TimeZone) -> String {
        match self {
            Self::Hour(hour) => hour.format_key(zone),
            Self::Day(date) => date.to_string(),
            Self::Month(date) => date.strftime("%Y-%m").to_string(),
            Self::Name(name) => name.to_owned(),
        }
    }
}
