//! Converts many timestamps to local hours, with few time zone lookups.

use std::ops::Range;

use jiff::civil::{Date, DateTime};
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

const SECONDS_PER_HOUR: i64 = 3600;
const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

/// An hour of local time. One that repeats when daylight saving time ends is two values, ordered by time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct LocalHour {
    /// The Unix time at which the hour starts, at `offset`.
    start_second: i64,
    offset: Offset,
}

impl LocalHour {
    pub(super) fn get_date(self) -> Date {
        self.get_start().date()
    }

    /// Formats the hour as `2027-01-04 13:00`, followed by its UTC offset if `zone` repeats any part of it.
    pub(super) fn format_key(self, zone: &TimeZone) -> String {
        let start = self.get_start();
        let is_repeated = [start, start.saturating_add(SignedDuration::from_mins(59))]
            .into_iter()
            .any(|time| matches!(zone.to_ambiguous_timestamp(time).offset(), AmbiguousOffset::Fold { .. }));
        match start.to_zoned_datetime(self.offset.to_time_zone()) {
            Ok(start) if is_repeated => start.strftime("%F %R%:z").to_string(),
            _ => start.strftime("%F %R").to_string(),
        }
    }

    fn get_start(self) -> DateTime {
        EPOCH.saturating_add(SignedDuration::from_secs(self.start_second + i64::from(self.offset.seconds())))
    }
}

/// A time zone, with the offset of its latest lookup and the period between transitions in which that is valid.
pub(super) struct OffsetCache<'a> {
    zone: &'a TimeZone,
    offset: Offset,
    valid_seconds: Range<i64>,
}

impl<'a> OffsetCache<'a> {
    pub(super) fn new(zone: &'a TimeZone) -> Self {
        Self { zone, offset: Offset::UTC, valid_seconds: 0..0 }
    }

    /// Returns the local hour that contains `at`.
    pub(super) fn find_hour(&mut self, at: Timestamp) -> LocalHour {
        let second = at.as_second() - i64::from(at.subsec_nanosecond() < 0);
        if !self.valid_seconds.contains(&second) {
            self.load_offset(at);
        }
        let seconds_into_hour = (second + i64::from(self.offset.seconds())).rem_euclid(SECONDS_PER_HOUR);
        LocalHour { start_second: second - seconds_into_hour, offset: self.offset }
    }

    fn load_offset(&mut self, at: Timestamp) {
        // `preceding` excludes a transition at exactly its argument.
        let after_at = at.checked_add(SignedDuration::from_nanos(1)).unwrap_or(at);
        let start = self.zone.preceding(after_at).next().map_or(i64::MIN, |change| change.timestamp().as_second());
        let end = self.zone.following(at).next().map_or(i64::MAX, |change| change.timestamp().as_second());
        self.offset = self.zone.to_offset(at);
        self.valid_seconds = start..end;
    }
}
