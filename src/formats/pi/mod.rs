//! pi's transcripts: `~/.pi/agent/sessions/--<cwd>--/<time>_<id>.jsonl`.

mod fold;
mod record;
mod source;

pub use self::fold::{Pi, State};
pub use self::source::PiSource;
