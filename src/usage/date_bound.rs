//! The values of `--since` and `--until`.

use std::num::NonZero;
use std::str::FromStr;

use jiff::Span;
use jiff::civil::Date;

/// The first or last day of a range: `2027-01-04`, `today`, `yesterday`, or `7d` for the first of the last 7 days.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateBound {
    /// A calendar date.
    Absolute(Date),
    /// This many days before today.
    DaysAgo(u32),
}

/// The text is not a [`DateBound`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected a calendar date such as 2027-01-04, today, yesterday, or a day count of at least 1 such as 7d")]
#[non_exhaustive]
pub struct DateBoundError;

impl DateBound {
    /// Returns the date that this bound means on `today`.
    pub fn resolve_date(self, today: Date) -> Date {
        match self {
            Self::Absolute(date) => date,
            Self::DaysAgo(day_count) => {
                Span::new().try_days(day_count).map_or(Date::MIN, |span| today.saturating_sub(span))
            }
        }
    }
}

impl FromStr for DateBound {
    type Err = DateBoundError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.to_ascii_lowercase();
        let bound = match (text.as_str(), text.strip_suffix('d')) {
            ("today", _) => Some(Self::DaysAgo(0)),
            ("yesterday", _) => Some(Self::DaysAgo(1)),
            (_, Some(digits)) => digits.parse().ok().map(|day_count: NonZero<u32>| Self::DaysAgo(day_count.get() - 1)),
            (date, None) => date.parse().ok().map(Self::Absolute),
        };
        bound.ok_or(DateBoundError)
    }
}
