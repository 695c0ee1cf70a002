//! Reads request lines from a client that may never finish one.

use std::future::pending;
use std::io;

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::unix::OwnedReadHalf;

use super::budget::{Budget, Charge, Lease};

/// How much memory the long, unfinished requests of all clients may take.
pub const MAX_UNFINISHED_BYTES: usize = 64 << 20;

const MAX_REQUEST_BYTES: usize = 1 << 20;

/// A line up to this long is outside the budget, so other clients cannot evict an ordinary request.
const SHORT_LINE_BYTES: usize = 8 << 10;

/// The budget for unfinished requests.
pub type RequestBudget = Budget<(Vec<u8>, Charge)>;

#[derive(Debug, thiserror::Error)]
pub enum ReadLineError {
    #[error("the request is longer than {} MiB", MAX_REQUEST_BYTES >> 20)]
    TooLong,
    #[error("unfinished requests exceed {} MiB, and this is the oldest", MAX_UNFINISHED_BYTES >> 20)]
    Evicted,
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub struct LineReader<'a> {
    socket: BufReader<OwnedReadHalf>,
    line: LineBuffer<'a>,
    budget: &'a RequestBudget,
}

/// The part of a line that has been read.
enum LineBuffer<'a> {
    Short(Vec<u8>),
    Long(Lease<'a, (Vec<u8>, Charge)>),
}

impl<'a> LineReader<'a> {
    pub fn new(socket: OwnedReadHalf, budget: &'a RequestBudget) -> Self {
        Self { socket: BufReader::new(socket), line: LineBuffer::Short(Vec::new()), budget }
    }

    /// Returns the next line, which may lack its newline, or `None` at the end of the stream. It is cancel safe.
    pub async fn read_line(&mut self) -> Result<Option<Vec<u8>>, ReadLineError> {
        loop {
            let available = tokio::select! {
                biased;
                () = self.line.wait_for_eviction() => return Err(ReadLineError::Evicted),
                available = self.socket.fill_buf() => available?,
            };
            let line_end = memchr::memchr(b'\n', available).map(|index| index + 1);
            let byte_count = line_end.unwrap_or(available.len());
            self.line.append_bytes(&available[..byte_count], self.budget)?;
            self.socket.consume(byte_count);
            if line_end.is_some() || byte_count == 0 {
                let line = self.line.take_bytes()?;
                return Ok((!line.is_empty()).then_some(line));
            }
        }
    }
}

impl<'a> LineBuffer<'a> {
    fn append_bytes(&mut self, bytes: &[u8], budget: &'a RequestBudget) -> Result<(), ReadLineError> {
        match self {
            Self::Short(line) if line.len() + bytes.len() <= SHORT_LINE_BYTES => line.extend_from_slice(bytes),
            Self::Short(line) => {
                let line = [line, bytes].concat();
                let charge = budget.charge_bytes(line.capacity());
                *self = Self::Long(budget.store_buffer((line, charge)));
            }
            Self::Long(lease) => {
                let append = |(line, charge): &mut (Vec<u8>, Charge)| {
                    if line.len() + bytes.len() > MAX_REQUEST_BYTES {
                        return Err(ReadLineError::TooLong);
                    }
                    line.extend_from_slice(bytes);
                    *charge = budget.charge_bytes(line.capacity());
                    Ok(())
                };
                lease.access_buffer(append).ok_or(ReadLineError::Evicted)??;
                budget.enforce_limit();
            }
        }
        Ok(())
    }

    fn take_bytes(&mut self) -> Result<Vec<u8>, ReadLineError> {
        match std::mem::replace(self, Self::Short(Vec::new())) {
            Self::Short(line) => Ok(line),
            Self::Long(lease) => lease.access_buffer(|(line, _)| std::mem::take(line)).ok_or(ReadLineError::Evicted),
        }
    }

    async fn wait_for_eviction(&mut self) {
        match self {
            Self::Short(_) => pending().await,
            Self::Long(lease) => lease.wait_for_eviction().await,
        }
    }
}
