//! Writes a message to a client that may be slow or stalled.

use std::io::{self, ErrorKind, IoSlice};
use std::time::Duration;

use tokio::net::unix::OwnedWriteHalf;
use tokio::time::timeout;
use tracing::warn;

use super::budget::Budget;
use super::message::Message;

/// How much memory may be kept only for messages that clients have not finished reading.
pub const MAX_UNREAD_BYTES: usize = 128 << 20;

/// How long a client's socket may stay full.
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);

/// Enough parts to fill a socket's buffer, and fewer than `IOV_MAX`.
const PARTS_PER_WRITE: usize = 512;

/// The budget for unread replies and notifications.
pub type ReplyBudget = Budget<Message>;

/// How much of a message has been written.
#[derive(Default)]
struct Cursor {
    part_index: usize,
    /// The bytes written of that part.
    offset: usize,
}

/// Writes all of `message`. While the socket is full, `budget` may evict it, which is an error.
pub async fn write_message(socket: &OwnedWriteHalf, message: Message, budget: &ReplyBudget) -> io::Result<()> {
    let mut cursor = Cursor::default();
    if write_available(socket, &message, &mut cursor)? {
        return Ok(());
    }
    let mut lease = budget.store_buffer(message);
    loop {
        tokio::select! {
            readiness = timeout(WRITE_TIMEOUT, socket.writable()) => readiness??,
            () = lease.wait_for_eviction() => {}
        }
        let Some(is_complete) = lease.access_buffer(|message| write_available(socket, message, &mut cursor)) else {
            warn!(
                "unread messages exceed {} MiB, so the client with the oldest is disconnected",
                MAX_UNREAD_BYTES >> 20
            );
            return Err(ErrorKind::OutOfMemory.into());
        };
        if is_complete? {
            return Ok(());
        }
    }
}

/// Writes until `socket` is full. Returns whether `message` is complete.
fn write_available(socket: &OwnedWriteHalf, message: &Message, cursor: &mut Cursor) -> io::Result<bool> {
    while let Some(first_part) = message.get_part(cursor.part_index) {
        let later_parts = (cursor.part_index + 1..).map_while(|index| message.get_part(index));
        let parts = std::iter::once(&first_part[cursor.offset..]).chain(later_parts);
        let slices: Vec<_> = parts.take(PARTS_PER_WRITE).map(IoSlice::new).collect();
        cursor.offset += match socket.try_write_vectored(&slices) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(false),
            result => result?,
        };
        while let Some(part) = message.get_part(cursor.part_index).filter(|part| part.len() <= cursor.offset) {
            cursor.offset -= part.len();
            cursor.part_index += 1;
        }
    }
    Ok(true)
}
