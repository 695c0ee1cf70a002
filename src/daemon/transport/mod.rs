//! Reads and writes lines on a socket, within memory budgets that all clients share.

mod budget;
mod message;
mod reader;
mod writer;

pub use self::message::{Body, Message, SharedJson, SharedJsonList};
pub use self::reader::{LineReader, MAX_UNFINISHED_BYTES, ReadLineError, RequestBudget};
pub use self::writer::{MAX_UNREAD_BYTES, ReplyBudget, write_message};
