//! `--csv` output.

use std::fmt::Display;
use std::io;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::sanitize::sanitize_text;

/// The characters with which a spreadsheet starts a formula, and their full-width forms.
const FORMULA_PREFIXES: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

/// One field, with no control characters, that a spreadsheet does not evaluate. An unset value is empty.
pub struct CsvField(String);

impl CsvField {
    pub fn new(value: impl Display) -> Self {
        let text = sanitize_text(value);
        Self(if text.trim_start().starts_with(FORMULA_PREFIXES) { format!("'{text}") } else { text })
    }

    pub fn from_option(value: Option<impl Display>) -> Self {
        value.map_or(Self(String::new()), Self::new)
    }

    /// Formats `at` as RFC 3339, with the offset of `time_zone`.
    pub fn from_time(at: Option<Timestamp>, time_zone: &TimeZone) -> Self {
        match at.map(|at| (at, time_zone.to_offset(at))) {
            Some((at, offset)) if offset.seconds() != 0 => Self::new(at.display_with_offset(offset)),
            _ => Self::from_option(at),
        }
    }
}

/// Prints `header` and then `rows`.
pub fn print_csv<'a>(
    header: impl IntoIterator<Item = &'a str>,
    rows: impl IntoIterator<Item = impl IntoIterator<Item = CsvField>>,
) -> io::Result<()> {
    // The caller recognizes a closed pipe by the kind of the error, which the default conversion hides.
    let convert_error = |error: csv::Error| match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    };
    let mut writer = csv::Writer::from_writer(io::stdout().lock());
    writer.write_record(header).map_err(convert_error)?;
    for row in rows {
        writer.write_record(row.into_iter().map(|field| field.0)).map_err(convert_error)?;
    }
    writer.flush()
}
