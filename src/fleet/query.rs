//! The parameters of a refresh.

use std::path::PathBuf;

use jiff::Timestamp;

use crate::formats::Window;

/// The parameters of a refresh. The default loads every session and saves the checkpoints.
#[derive(Clone, Debug, Default)]
pub struct Query {
    /// Which sessions to load.
    pub selection: Selection,
    /// The period in which [`Session::calls`](super::Session::calls) must be single calls, not sums.
    pub window: Window,
    /// What to write to the database.
    pub save_mode: SaveMode,
}

/// The sessions that a refresh must load. It also loads their parents, subagents and other relatives, and keeps the
/// sessions that an earlier refresh loaded current. A caller therefore still filters the result.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Selection {
    /// Every session.
    #[default]
    All,
    /// No session. The refresh only updates the checkpoints.
    None,
    /// This many with the latest activity, also if subagents are counted in their parents.
    Latest(usize),
    /// Those that satisfy any of the conditions.
    Matching {
        /// The id starts with this.
        id_prefix: Option<String>,
        /// This absolute path is one of its transcripts, by any route.
        path: Option<PathBuf>,
        /// It may have a call at this time or later.
        calls_since: Option<Timestamp>,
    },
}

/// What a refresh writes to the database.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SaveMode {
    /// Nothing. The index keeps the new checkpoints until a later refresh saves them.
    Defer,
    /// The checkpoints.
    #[default]
    Checkpoints,
    /// The checkpoints and the `sessions` and `usage` tables. Every row in the database is checked for a deleted file.
    Everything,
}
