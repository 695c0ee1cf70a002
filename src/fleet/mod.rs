//! Finds sessions, folds their transcripts through the cache, and counts each model call once.
//!
//! ```no_run
//! use construct_cache::Cache;
//! use construct_cache::fleet::{AnySource, Query, SessionIndex, SourceConfig};
//! use construct_cache::formats::claude::ClaudeSource;
//!
//! let claude = SourceConfig::with_roots(AnySource::new(ClaudeSource), vec!["/home/me/.claude/projects".into()]);
//! let mut index = SessionIndex::new(Cache::new("checkpoints.db"), vec![claude]);
//! let result = index.refresh_all(&Query::default());
//! result.outcome.errors.iter().for_each(|error| eprintln!("{error}"));
//! println!("{} tokens", index.iter_sessions().map(|session| session.tokens.total()).sum::<u64>());
//! ```

mod config;
mod dedup;
mod discovery;
mod disjoint_set;
mod index;
mod pricing;
mod query;
mod results;
mod session;
mod source_index;
#[cfg(feature = "cli")]
pub(crate) mod watch;

pub use self::config::{SourceConfig, WatchRoot};
pub use self::index::SessionIndex;
pub use self::pricing::{CostTotal, Pricer};
pub use self::query::{Query, SaveMode, Selection};
pub use self::results::{Changes, IndexWarning, PartialResult, ScanOutcome};
pub use self::session::Session;
pub use crate::formats::{AnySource, OTHER_MODELS, Source, Summary, Tokens, Window};
