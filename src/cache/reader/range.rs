//! The read loops for plain and for compressed files.

use std::fs::File;
use std::io::{self, ErrorKind, Read};

use memchr::memchr;
use rustix::io::{Errno, pread};

use super::blocks::{BlockTable, READ_BUFFER_BYTES, TableMark};
use super::lines::LineFolder;
use crate::cache::fold::Fold;

/// What a read covered.
pub struct ReadSummary {
    /// Describes the file up to the last byte read.
    pub blocks: BlockTable,
    /// The end of the last terminated line.
    folded_mark: TableMark,
    /// How many bytes the fold received.
    pub bytes_read: u64,
    /// Why decompression stopped before the end of the file.
    pub decompression_error: Option<String>,
}

impl ReadSummary {
    /// Returns the table of the file up to the end of the last terminated line.
    pub fn into_folded_blocks(mut self) -> BlockTable {
        self.blocks.truncate(self.folded_mark);
        self.blocks
    }
}

/// Feeds `line_folder` the bytes from the end of `blocks` to the offset `end`. An unterminated last line stays partial.
pub fn read_plain<F: Fold>(
    file: &File,
    mut blocks: BlockTable,
    end: u64,
    line_folder: &mut LineFolder<'_, F>,
    report_progress: &dyn Fn(u64),
) -> io::Result<ReadSummary> {
    let start = blocks.get_length();
    // For a short file, zeroing the buffer would add 10% to the read time.
    let mut buffer = Box::new_uninit_slice(end.saturating_sub(start).min(READ_BUFFER_BYTES) as usize);
    let mut folded_mark = blocks.create_mark();
    while let offset = blocks.get_length()
        && offset < end
    {
        // A chunk never spans two blocks, so its first newline is the first of at most one more block.
        let chunk_size = blocks.get_block_remainder().min(end - offset).min(READ_BUFFER_BYTES) as usize;
        let chunk: &[u8] = match pread(file, &mut buffer[..chunk_size], offset) {
            Ok(([], _)) => break,
            Ok((chunk, _)) => chunk,
            Err(Errno::INTR) => continue,
            Err(error) => return Err(error.into()),
        };
        if offset == 0 {
            reject_utf16(chunk)?;
        }
        let first_line_end = blocks.needs_first_line().then(|| memchr(b'\n', chunk)).flatten().map(|index| index + 1);
        let (first_line, rest) = chunk.split_at(first_line_end.unwrap_or(0));
        if !first_line.is_empty() {
            line_folder.feed_chunk(first_line)?;
            blocks.extend(first_line);
            blocks.record_first_line(line_folder.line_count);
            folded_mark = blocks.create_mark();
        }
        let (terminated, unterminated) = rest.split_at(line_folder.feed_chunk(rest)?);
        if !terminated.is_empty() {
            blocks.extend(terminated);
            folded_mark = blocks.create_mark();
        }
        blocks.extend(unterminated);
        report_progress(chunk.len() as u64);
    }
    blocks.line_count = line_folder.line_count;
    Ok(ReadSummary { bytes_read: blocks.get_length() - start, blocks, folded_mark, decompression_error: None })
}

/// Feeds `line_folder` all that the first `size` bytes decompress to. The last line is final, since nothing is appended.
pub fn read_compressed<F: Fold>(
    file: &File,
    blocks: BlockTable,
    size: u64,
    line_folder: &mut LineFolder<'_, F>,
    report_progress: &dyn Fn(u64),
) -> io::Result<ReadSummary> {
    let mut source = ChecksumReader { source: file.take(size), blocks, has_failed: false };
    let mut buffer = vec![0; READ_BUFFER_BYTES as usize];
    let mut bytes_read = 0;
    let mut error = None;
    if size > 0 {
        let mut decoder = zstd::Decoder::new(&mut source)?;
        error = loop {
            match read_chunk(&mut decoder, &mut buffer) {
                Ok([]) => break None,
                Ok(chunk) => {
                    bytes_read += chunk.len() as u64;
                    line_folder.feed_chunk(chunk)?;
                }
                Err(error) => break Some(error),
            }
        };
    }
    // An I/O error may be transient, and a file of which nothing decodes may not be Zstandard at all.
    let is_fatal =
        |error: &mut io::Error| source.has_failed || (bytes_read == 0 && error.kind() != ErrorKind::UnexpectedEof);
    if let Some(error) = error.take_if(is_fatal) {
        return Err(error);
    }
    io::copy(&mut source, &mut io::sink())?;
    line_folder.finish_line();
    report_progress(size);
    let folded_mark = source.blocks.create_mark();
    let decompression_error = error.map(|error| error.to_string());
    Ok(ReadSummary { blocks: source.blocks, folded_mark, bytes_read, decompression_error })
}

/// Adds the bytes that pass through it to `blocks`.
struct ChecksumReader<R> {
    source: R,
    blocks: BlockTable,
    has_failed: bool,
}

impl<R: Read> Read for ChecksumReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let chunk = read_chunk(&mut self.source, buffer).inspect_err(|_| self.has_failed = true)?;
        self.blocks.extend(chunk);
        Ok(chunk.len())
    }
}

/// Returns the bytes of one read, which are none at the end of `source`.
fn read_chunk<'a>(source: &mut impl Read, buffer: &'a mut [u8]) -> io::Result<&'a [u8]> {
    loop {
        match source.read(buffer) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            result => return result.map(|length| &buffer[..length]),
        }
    }
}

/// PowerShell's `>` writes UTF-16. Skipping each line of such a file would report it as an empty session.
fn reject_utf16(first_chunk: &[u8]) -> io::Result<()> {
    match first_chunk {
        [0xFF, 0xFE, b'{', 0, ..] | [0xFE, 0xFF, 0, b'{', ..] => {
            Err(io::Error::new(ErrorKind::InvalidData, "it is UTF-16, not UTF-8"))
        }
        _ => Ok(()),
    }
}
