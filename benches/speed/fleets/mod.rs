//! Fleets of transcripts. The generators are seeded, so only the times differ between runs.

pub mod claude;
pub mod codex;
pub mod construct;
pub mod copies;
mod fleet;
pub mod gemini;
pub mod pi;
mod writer;

pub use self::fleet::{Fleet, Format, append_line, get_file_size};
pub use self::writer::FleetSize;
