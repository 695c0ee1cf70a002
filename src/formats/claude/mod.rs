//! Claude Code's transcripts: `projects/<slug>/<id>.jsonl`, and those of its subagents.
//!
//! Replies are copied from file to file, so a state has no token total and counts no replies. The fold reports each
//! call, and [`fleet`](crate::fleet) counts it once.

mod content;
mod fold;
mod record;
mod replies;
mod shortcut;
mod source;
mod state;
mod usage;

pub use self::fold::Claude;
pub use self::source::ClaudeSource;
pub use self::state::State;
