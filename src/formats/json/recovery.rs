//! Recovers records from a line that holds NULs, or a truncated record followed by others.

use memchr::memchr;
use serde::de::IgnoredAny;

/// How many times the length of a line may be spent on failed parses. Deep nesting would otherwise take quadratic time.
const MAX_FAILED_PASSES: usize = 16;

/// Returns the complete JSON objects in `line` that are at its start, after any NULs, or begin with one of `prefixes`.
pub fn recover_records<'a>(line: &'a [u8], prefixes: &[&[u8]]) -> impl Iterator<Item = &'a [u8]> {
    let line = &line[line.iter().take_while(|byte| **byte == 0 || byte.is_ascii_whitespace()).count()..];
    let mut byte_budget = line.len().saturating_mul(MAX_FAILED_PASSES);
    let mut offset = 0;
    std::iter::from_fn(move || {
        loop {
            let start = offset + memchr(b'{', &line[offset..])?;
            let candidate = &line[start..];
            offset = start + 1;
            if start > 0 && !prefixes.iter().any(|prefix| candidate.starts_with(prefix)) {
                continue;
            }
            let mut values = serde_json::Deserializer::from_slice(candidate).into_iter::<IgnoredAny>();
            if let Err(error) = values.next()? {
                byte_budget = byte_budget.checked_sub(error.column())?;
                continue;
            }
            let (object, rest) = candidate.split_at(values.byte_offset());
            offset = start + object.len();
            // Any other continuation means that `object` is nested in a truncated record.
            if matches!(rest.trim_ascii_start(), [] | [0 | b'{', ..]) {
                return Some(object);
            }
        }
    })
}
