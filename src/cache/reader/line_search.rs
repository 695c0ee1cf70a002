//! Finds the offset of a line from its index.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;

use memchr::memchr;

use super::blocks::{BlockTable, LinePosition, READ_BUFFER_BYTES};
use super::lines::BYTE_ORDER_MARK;

/// Returns the offset of the non-blank line `line_index`, reading `file` forward from `start`.
pub fn find_line_from(file: &File, start: LinePosition, line_index: u64) -> io::Result<Option<u64>> {
    search_lines(read_from(file, start.offset)?, start, line_index)
}

/// Like [`find_line_from`], but starts in the block that `blocks` indicates. `None` if that block has changed.
pub fn find_line_in_block(file: &File, blocks: &BlockTable, line_index: u64) -> io::Result<Option<Option<u64>>> {
    let (start, block_index) = blocks.find_preceding_position(line_index);
    let range = blocks.get_block_range(block_index);
    let mut block = vec![0; (range.end - range.start) as usize];
    match file.read_exact_at(&mut block, range.start) {
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(None),
        result => result?,
    }
    let lines = start.offset.checked_sub(range.start).and_then(|skipped| block.get(skipped as usize..));
    match lines.filter(|_| blocks.matches_bytes(block_index, &block)) {
        Some(lines) => search_lines(lines.chain(read_from(file, range.end)?), start, line_index).map(Some),
        None => Ok(None),
    }
}

fn read_from(mut file: &File, offset: u64) -> io::Result<impl BufRead> {
    file.seek(SeekFrom::Start(offset))?;
    Ok(BufReader::with_capacity(READ_BUFFER_BYTES as usize, file))
}

/// Holds no line in memory, since one may be of any length.
fn search_lines(mut reader: impl BufRead, start: LinePosition, line_index: u64) -> io::Result<Option<u64>> {
    let mut line = start;
    let mut offset = start.offset;
    let mut is_blank = true;
    loop {
        let buffer = reader.fill_buf()?;
        if buffer.is_empty() {
            return Ok(None);
        }
        let newline = memchr(b'\n', buffer);
        let length = newline.map_or(buffer.len(), |index| index + 1);
        let text = buffer[..length].strip_prefix(BYTE_ORDER_MARK).filter(|_| offset == 0).unwrap_or(&buffer[..length]);
        is_blank &= text.trim_ascii_start().is_empty();
        if !is_blank && line.line_index == line_index {
            return Ok(Some(line.offset));
        }
        reader.consume(length);
        offset += length as u64;
        if newline.is_some() {
            line = LinePosition { offset, line_index: line.line_index + u64::from(!is_blank) };
            is_blank = true;
        }
    }
}
