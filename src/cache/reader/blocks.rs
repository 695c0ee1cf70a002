//! A checksum and a line position for each block of a file's prefix.

use std::fs::File;
use std::hash::Hasher;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use crate::cache::hash::hash_bytes;

/// The size of a block, unless a test overrides it.
pub const DEFAULT_BLOCK_BYTES: u64 = 1 << 20;

/// Large enough to make system calls rare, small enough to stay in the L2 cache.
pub const READ_BUFFER_BYTES: u64 = 128 << 10;

/// The start of a line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LinePosition {
    pub offset: u64,
    /// How many non-blank lines come before it.
    pub line_index: u64,
}

/// Describes the first `length` bytes of a file.
#[derive(Serialize, Deserialize)]
pub struct BlockTable {
    block_size: u64,
    length: u64,
    /// The hash of each block. The last block may be partial.
    checksums: Vec<u64>,
    /// For each block, the position after its first newline, or after the next one if it has none. The first is 0.
    first_lines: Vec<LinePosition>,
    /// How many non-blank lines the prefix has.
    pub line_count: u64,
    /// The state after a partial last block. It cannot be stored, so verifying that block restores it.
    #[serde(skip)]
    last_block_hasher: Option<Box<XxHash3_64>>,
}

/// A length to which a table can be truncated later.
#[derive(Clone, Copy)]
pub struct TableMark {
    length: u64,
    last_checksum: Option<u64>,
}

impl BlockTable {
    pub fn new(block_size: u64) -> Self {
        Self {
            block_size,
            length: 0,
            checksums: Vec::new(),
            first_lines: vec![LinePosition::default()],
            line_count: 0,
            last_block_hasher: None,
        }
    }

    pub fn get_length(&self) -> u64 {
        self.length
    }

    pub fn get_block_count(&self) -> u64 {
        self.checksums.len() as u64
    }

    /// Returns how many more bytes fit in the block that the next byte belongs to.
    pub fn get_block_remainder(&self) -> u64 {
        self.block_size - self.length % self.block_size
    }

    /// Whether [`extend`](Self::extend) would give the last block its right checksum.
    pub fn is_extendable(&self) -> bool {
        self.last_block_hasher.is_some() || self.length.is_multiple_of(self.block_size)
    }

    /// Appends `bytes` to the prefix.
    pub fn extend(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let (head, rest) = bytes.split_at(self.get_block_remainder().min(bytes.len() as u64) as usize);
            if self.length.is_multiple_of(self.block_size) {
                self.last_block_hasher = None;
            } else {
                self.checksums.pop();
            }
            let hasher = self.last_block_hasher.get_or_insert_default();
            hasher.write(head);
            self.checksums.push(hasher.finish());
            self.length += head.len() as u64;
            bytes = rest;
        }
    }

    /// Whether a block, up to the one that the next byte belongs to, has no first line yet.
    pub fn needs_first_line(&self) -> bool {
        self.first_lines.len() as u64 <= self.length / self.block_size
    }

    /// Records that the prefix ends in a newline, after `line_count` non-blank lines.
    pub fn record_first_line(&mut self, line_count: u64) {
        self.first_lines.resize(self.checksums.len(), LinePosition { offset: self.length, line_index: line_count });
    }

    pub fn create_mark(&self) -> TableMark {
        TableMark { length: self.length, last_checksum: self.checksums.last().copied() }
    }

    pub fn truncate(&mut self, TableMark { length, last_checksum }: TableMark) {
        self.length = length;
        self.last_block_hasher = None;
        self.checksums.truncate((length.div_ceil(self.block_size) as usize).saturating_sub(1));
        self.checksums.extend(last_checksum);
    }

    /// Returns the last recorded position at or before the line `line_index`, and the index of its block.
    pub fn find_preceding_position(&self, line_index: u64) -> (LinePosition, u64) {
        let count = self.first_lines.partition_point(|position| position.line_index <= line_index);
        let block_index = count.saturating_sub(1);
        (self.first_lines.get(block_index).copied().unwrap_or_default(), block_index as u64)
    }

    pub fn get_block_range(&self, block_index: u64) -> Range<u64> {
        let start = (block_index * self.block_size).min(self.length);
        start..(start + self.block_size).min(self.length)
    }

    /// Whether `bytes` are the content of the block `block_index`.
    pub fn matches_bytes(&self, block_index: u64, bytes: &[u8]) -> bool {
        self.checksums.get(block_index as usize) == Some(&hash_bytes(bytes))
    }

    /// Whether `file` still has each of `block_indexes`. Adds the bytes that it reads to `bytes_verified`.
    pub fn matches_file(&mut self, file: &File, block_indexes: &[u64], bytes_verified: &mut u64) -> io::Result<bool> {
        for &block_index in block_indexes {
            let range = self.get_block_range(block_index);
            let Some(hasher) = read_into_hasher(file, range.clone())? else { return Ok(false) };
            *bytes_verified += range.end - range.start;
            if self.checksums.get(block_index as usize) != Some(&hasher.finish()) {
                return Ok(false);
            }
            if range.end == self.length {
                self.last_block_hasher = Some(hasher);
            }
        }
        Ok(true)
    }

    /// Returns the indexes of the first and the last block, as far as there are any.
    pub fn list_edge_blocks(&self) -> Vec<u64> {
        match self.get_block_count() {
            0 => Vec::new(),
            1 => vec![0],
            block_count => vec![0, block_count - 1],
        }
    }
}

/// Returns the checksum of `range`, or `None` if `file` ends before it does.
pub fn compute_range_checksum(file: &File, range: Range<u64>) -> io::Result<Option<u64>> {
    Ok(read_into_hasher(file, range)?.map(|hasher| hasher.finish()))
}

fn read_into_hasher(file: &File, range: Range<u64>) -> io::Result<Option<Box<XxHash3_64>>> {
    let mut buffer = vec![0; READ_BUFFER_BYTES.min(range.end - range.start) as usize];
    let mut hasher = Box::<XxHash3_64>::default();
    for offset in range.clone().step_by(READ_BUFFER_BYTES as usize) {
        let bytes = &mut buffer[..(range.end - offset).min(READ_BUFFER_BYTES) as usize];
        match file.read_exact_at(bytes, offset) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(None),
            result => result?,
        }
        hasher.write(bytes);
    }
    Ok(Some(hasher))
}
