//! Folds a byte range of a file, and checksums the same bytes.
//!
//! Files are read, never mapped: transcripts get truncated, and accessing a mapped page past the end raises SIGBUS.

mod blocks;
mod line_search;
mod lines;
mod newlines;
mod range;

pub(super) use self::blocks::{BlockTable, DEFAULT_BLOCK_BYTES, LinePosition, compute_range_checksum};
pub(super) use self::line_search::{find_line_from, find_line_in_block};
pub(super) use self::lines::LineFolder;
pub(super) use self::range::{ReadSummary, read_compressed, read_plain};
