//! Binds borrowed values to a statement.

use rusqlite::Statement;
use rusqlite::types::{Null, ValueRef};

/// A parameter that is bound as bytes and stored as text, since a path need not be UTF-8.
pub(super) const TEXT_PARAMETER: &str = "CAST(? AS TEXT)";

/// Executes `statement` with `values`, and returns how many rows it changed.
///
/// Text that is not UTF-8 is bound as a blob, so its parameter must be a [`TEXT_PARAMETER`].
pub(super) fn execute_with_values<'a>(
    statement: &mut Statement<'_>,
    values: impl IntoIterator<Item = ValueRef<'a>>,
) -> rusqlite::Result<usize> {
    for (index, value) in (1_usize..).zip(values) {
        match value {
            ValueRef::Null => statement.raw_bind_parameter(index, Null),
            ValueRef::Integer(number) => statement.raw_bind_parameter(index, number),
            ValueRef::Real(number) => statement.raw_bind_parameter(index, number),
            ValueRef::Text(bytes) if let Ok(text) = simdutf8::basic::from_utf8(bytes) => {
                statement.raw_bind_parameter(index, text)
            }
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => statement.raw_bind_parameter(index, bytes),
        }?;
    }
    statement.raw_execute()
}

pub(super) fn to_text_value(text: Option<&str>) -> ValueRef<'_> {
    text.map_or(ValueRef::Null, |text| ValueRef::Text(text.as_bytes()))
}
