//! `--json` output.

use std::io::{self, BufWriter, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use crate::parallel::map_items;
use crate::sanitize::split_at_unsafe_character;

const ITEMS_PER_TASK: usize = 128;
/// How many items are encoded before they are written, which bounds the memory.
const ITEMS_PER_WRITE: usize = 32 * ITEMS_PER_TASK;

/// Prints `value` on one line.
pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    let mut stdout = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    value.serialize(&mut Serializer::with_formatter(&mut stdout, TerminalSafeFormatter))?;
    stdout.write_all(b"\n")?;
    stdout.flush()
}

/// Like [`print_json`], but encodes `items` in parallel.
pub fn print_json_array<T: Serialize + Sync>(items: &[T]) -> io::Result<()> {
    let encode_items = |items: &[T]| -> io::Result<Vec<u8>> {
        let mut json = Vec::new();
        for item in items {
            json.push(b',');
            item.serialize(&mut Serializer::with_formatter(&mut json, TerminalSafeFormatter))?;
        }
        Ok(json)
    };
    let mut stdout = io::stdout().lock();
    let mut leading_comma_length = 1;
    stdout.write_all(b"[")?;
    for batch in items.chunks(ITEMS_PER_WRITE) {
        for json in map_items(batch.chunks(ITEMS_PER_TASK), 1, encode_items) {
            stdout.write_all(&json?[std::mem::take(&mut leading_comma_length)..])?;
        }
    }
    stdout.write_all(b"]\n")?;
    stdout.flush()
}

/// Also escapes DEL, the C1 controls and the bidirectional controls, which JSON allows and terminals interpret.
struct TerminalSafeFormatter;

impl Formatter for TerminalSafeFormatter {
    #[inline]
    fn write_string_fragment<W: ?Sized + Write>(&mut self, writer: &mut W, fragment: &str) -> io::Result<()> {
        let mut remainder = fragment;
        if fragment.bytes().fold(0, u8::max) >= 0x7F {
            while let Some((safe_text, character, rest)) = split_at_unsafe_character(remainder) {
                write!(writer, "{safe_text}\\u{:04x}", u32::from(character))?;
                remainder = rest;
            }
        }
        writer.write_all(remainder.as_bytes())
    }
}
