//! Splits a stream of chunks into lines and feeds them to a fold. The chunk boundaries do not affect the result.

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

use memchr::memchr;

use super::newlines::for_each_newline;
use crate::cache::calls::CallSink;
use crate::cache::fold::{Fold, HEAD_BYTES, MAX_LINE_BYTES, Skip};

pub const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// Only the holder of [`LONG_LINE_LOCK`] may buffer a longer line, so peak memory does not grow with the thread count.
const LONG_LINE_BYTES: usize = 8 << 20;
static LONG_LINE_LOCK: Mutex<()> = Mutex::new(());

/// A fold in progress.
pub struct LineFolder<'a, F: Fold> {
    fold: &'a F,
    /// The state after every terminated line.
    pub state: F::State,
    pub calls: CallSink,
    /// How many non-blank lines have been terminated, counted from the start of the file.
    pub line_count: u64,
    /// How many lines exceeded [`MAX_LINE_BYTES`].
    pub long_line_count: u64,
    partial_line: PartialLine,
}

/// The line whose newline has not been read yet.
#[derive(Default)]
struct PartialLine {
    is_first_in_file: bool,
    /// Its bytes so far, unless it is skipped.
    bytes: Vec<u8>,
    skip_reason: Option<Skip>,
    long_line_guard: Option<MutexGuard<'static, ()>>,
}

impl PartialLine {
    fn get_text(&self) -> &[u8] {
        self.bytes.strip_prefix(BYTE_ORDER_MARK).filter(|_| self.is_first_in_file).unwrap_or(&self.bytes)
    }
}

impl<'a, F: Fold> LineFolder<'a, F> {
    /// Continues from `state`, which covers `line_count` lines. The first chunk must begin at the start of a line.
    pub fn new(fold: &'a F, state: F::State, line_count: u64, is_at_file_start: bool) -> Self {
        let partial_line = PartialLine { is_first_in_file: is_at_file_start, ..PartialLine::default() };
        Self { fold, state, calls: CallSink::default(), line_count, long_line_count: 0, partial_line }
    }

    /// Folds the lines that end in `chunk`. Returns the index just past its last newline, or 0 if it has none.
    pub fn feed_chunk(&mut self, chunk: &[u8]) -> io::Result<usize> {
        let Some(first_newline) = memchr(b'\n', chunk) else {
            return self.extend_line(chunk).map(|()| 0);
        };
        self.extend_line(&chunk[..first_newline])?;
        self.finish_line();
        let mut start = first_newline + 1;
        for_each_newline(chunk, |end| {
            if end > first_newline {
                self.fold_line(&chunk[start..end]);
                start = end + 1;
            }
        });
        self.extend_line(&chunk[start..]).map(|()| start)
    }

    /// Folds the partial line as if it were terminated.
    pub fn finish_line(&mut self) {
        let line = std::mem::take(&mut self.partial_line);
        match line.skip_reason {
            None => self.fold_line(line.get_text()),
            Some(reason) => {
                self.line_count += 1;
                self.long_line_count += u64::from(reason == Skip::TooLong);
                self.fold.skip(&mut self.state, reason);
            }
        }
    }

    #[inline(always)]
    fn fold_line(&mut self, line: &[u8]) {
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        if self.is_ignored_line(line) {
            self.line_count += 1;
            self.fold.skip(&mut self.state, Skip::Ignored);
        } else if !line.trim_ascii_start().is_empty() {
            self.line_count += 1;
            self.fold.step_with_calls(&mut self.state, line, &mut self.calls);
        }
    }

    #[inline(always)]
    fn is_ignored_line(&self, line: &[u8]) -> bool {
        let head = &line[..line.len().min(HEAD_BYTES)];
        !head.trim_ascii_start().is_empty() && self.fold.ignores(head)
    }

    /// Fails if memory is exhausted: skipping the line would save a checkpoint that a full scan does not reproduce.
    fn extend_line(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.partial_line.skip_reason.is_some() {
            return Ok(());
        }
        let buffer = &mut self.partial_line.bytes;
        if buffer.capacity() - buffer.len() < bytes.len() {
            // Doubling would reserve up to 100 MiB that the line does not need.
            buffer.try_reserve_exact(bytes.len().max(buffer.len() / 4))?;
        }
        buffer.extend_from_slice(bytes);

        let text = self.partial_line.get_text();
        let skip_reason = if text.len() > HEAD_BYTES && self.is_ignored_line(text) {
            Some(Skip::Ignored)
        } else if text.len() > MAX_LINE_BYTES {
            Some(if self.fold.ignores_long_line(&text[..HEAD_BYTES]) { Skip::Ignored } else { Skip::TooLong })
        } else {
            None
        };
        if skip_reason.is_some() {
            self.partial_line = PartialLine { skip_reason, ..PartialLine::default() };
        } else if text.len() > LONG_LINE_BYTES && self.partial_line.long_line_guard.is_none() {
            self.partial_line.long_line_guard = Some(LONG_LINE_LOCK.lock().unwrap_or_else(PoisonError::into_inner));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Records each line, and ignores those whose head ends in `-`.
    struct RecordingFold;

    impl Fold for RecordingFold {
        const NAME: &'static str = "recording";
        const VERSION: u32 = 1;
        type State = Vec<Option<Vec<u8>>>;

        fn step(&self, state: &mut Self::State, line: &[u8]) {
            state.push(Some(line.to_vec()));
        }

        fn ignores(&self, head: &[u8]) -> bool {
            head.ends_with(b"-")
        }

        fn skip(&self, state: &mut Self::State, _reason: Skip) {
            state.push(None);
        }
    }

    #[test]
    fn the_chunk_size_does_not_affect_the_result() {
        let padding = "x".repeat(HEAD_BYTES - 1);
        let text =
            format!("\u{feff}{padding}-more\none\r\n\r\n \t\nshort-\r\n{padding}x-\n\u{feff}two\n{padding}-\r\nlast");
        let long_line = format!("{padding}x-");
        let expected = [None, Some("one"), None, Some(&*long_line), Some("\u{feff}two"), None, Some("last")];
        let expected = expected.map(|line| line.map(|line| line.as_bytes().to_vec()));
        for chunk_size in (1..40).chain([HEAD_BYTES - 1, HEAD_BYTES, HEAD_BYTES + 3, text.len()]) {
            let mut line_folder = LineFolder::new(&RecordingFold, Vec::new(), 0, true);
            for chunk in text.as_bytes().chunks(chunk_size) {
                line_folder.feed_chunk(chunk).unwrap();
            }
            line_folder.finish_line();
            assert_eq!(line_folder.state, expected, "chunks of {chunk_size}");
            assert_eq!(line_folder.line_count, 7, "chunks of {chunk_size}");
        }
    }
}
