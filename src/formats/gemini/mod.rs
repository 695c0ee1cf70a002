//! Gemini CLI's transcripts: `~/.gemini/tmp/<project>/chats/session-<minute>-<id prefix>.jsonl`.

mod fold;
mod projects;
mod record;
mod source;

pub use self::fold::{Gemini, State};
pub use self::projects::ProjectRoots;
pub use self::source::GeminiSource;
