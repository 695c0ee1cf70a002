//! Codex's threads: `sessions/YYYY/MM/DD/rollout-<time>-<id>.jsonl`, which may be archived or compressed.
//!
//! Calls are copied from file to file, so a state has no token total. The fold reports each call, and
//! [`fleet`](crate::fleet) counts it once.

mod calls;
mod fold;
mod lineage;
mod rate_limits;
mod record;
mod shortcut;
mod source;
mod state;
mod titles;

pub use self::fold::Codex;
pub use self::lineage::Thread;
pub use self::source::CodexSource;
pub use self::state::State;
pub use self::titles::ThreadTitles;
