//! A fast path for the timestamps in a writer's own serialization.

use std::cell::Cell;

use jiff::Timestamp;

use super::values::parse_rfc3339;

/// The start of an RFC 3339 time, such as `2027-01-04T`.
type DatePrefix = [u8; 11];

thread_local! {
    /// The last date that was parsed, and the Unix time of its start. Consecutive lines usually share it.
    static LAST_DATE: Cell<(DatePrefix, i64)> = const { Cell::new((*b"1970-01-01T", 0)) };
}

/// Parses a UTC time with at most 9 decimals at the start of `bytes`, and returns the bytes that follow it.
///
/// A result equals that of [`parse_rfc3339`]. `None` means that only a full parse can tell.
#[inline(always)]
pub fn split_utc_time(bytes: &[u8]) -> Option<(Timestamp, &[u8])> {
    let (date_prefix, rest) = bytes.split_first_chunk()?;
    let (time_of_day, rest) = rest.split_first_chunk()?;
    let (nanosecond, rest) = match rest {
        [b'.', decimals @ ..] => parse_decimals(decimals)?,
        _ => (0, rest),
    };
    let rest = rest.strip_prefix(b"Z")?;
    let second = get_day_start(date_prefix)? + parse_time_of_day(time_of_day)?;
    Some((Timestamp::new(second, nanosecond).ok()?, rest))
}

/// Parses `HH:MM:SS` as seconds. It does not accept a leap second.
#[inline(always)]
fn parse_time_of_day(text: &[u8; 8]) -> Option<i64> {
    let parse_field = |index: usize, exclusive_max: i64| {
        let [tens, ones] = [index, index + 1].map(|index| i64::from(text[index].wrapping_sub(b'0')));
        Some(10 * tens + ones).filter(|value| ones < 10 && *value < exclusive_max)
    };
    let [_, _, b':', _, _, b':', _, _] = text else { return None };
    Some(3600 * parse_field(0, 24)? + 60 * parse_field(3, 60)? + parse_field(6, 60)?)
}

/// Parses 1 to 9 decimals of a second as nanoseconds.
#[inline(always)]
fn parse_decimals(bytes: &[u8]) -> Option<(i32, &[u8])> {
    const PLACE_VALUES: [i32; 9] = [100_000_000, 10_000_000, 1_000_000, 100_000, 10_000, 1000, 100, 10, 1];
    let mut nanosecond = 0;
    for (index, (byte, place_value)) in bytes.iter().zip(PLACE_VALUES).enumerate() {
        if !byte.is_ascii_digit() {
            return (index > 0).then(|| (nanosecond, &bytes[index..]));
        }
        nanosecond += i32::from(byte - b'0') * place_value;
    }
    Some((nanosecond, bytes.get(PLACE_VALUES.len()..)?))
}

#[inline(always)]
fn get_day_start(prefix: &DatePrefix) -> Option<i64> {
    let (last_prefix, start) = LAST_DATE.get();
    if *prefix == last_prefix { Some(start) } else { parse_day_start(prefix) }
}

#[cold]
fn parse_day_start(prefix: &DatePrefix) -> Option<i64> {
    let mut text = *b"YYYY-MM-DDT00:00:00Z";
    text[..prefix.len()].copy_from_slice(prefix);
    // A time beyond the range of `Timestamp` is clamped, and so is not the start of its day.
    let start = parse_rfc3339(str::from_utf8(&text).ok()?).filter(|start| *start != Timestamp::MAX)?.as_second();
    LAST_DATE.set((*prefix, start));
    Some(start)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn split_utc_time_matches_parse_rfc3339() {
        let timestamps = ["2024-02-29T23:59:59.885Z", "1969-12-31T00:00:00.123456789Z", "9999-12-30T21:59:59Z"];
        let mut rng = fastrand::Rng::with_seed(1);
        let mut result_count = 0;
        for _ in 0..200_000 {
            let mut line = format!(r#"{}","type":"user"}}"#, rng.choice(timestamps).unwrap()).into_bytes();
            for _ in 0..rng.usize(..4) {
                line[rng.usize(..30)] = rng.choice(*b"0123456789:-./ TtZz+").unwrap();
            }
            line.truncate(rng.usize(20..60));
            if let Some((at, rest)) = split_utc_time(&line) {
                let text = str::from_utf8(&line[..line.len() - rest.len()]).unwrap();
                assert_eq!(Some(at), parse_rfc3339(text), "{text}");
                result_count += 1;
            }
        }
        assert!(result_count > 50_000, "{result_count}");
    }
}
