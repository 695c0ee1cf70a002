//! Derives state from append-only JSONL logs, reading only what was appended since the last time.
//!
//! You describe the state and one step over a line, as a [`Fold`]. A [`Cache`] runs it over your files in parallel, and
//! saves a checkpoint for each in one SQLite file. The next scan costs one `stat` for an unchanged file and the new bytes
//! for a grown one. A file that was truncated, rewritten or replaced is read again, and a database that is damaged,
//! locked or deleted costs only time: the result is that of a full scan. `docs/guarantees.md` states exactly what a
//! scan detects, and when.
//!
//! ```toml
//! [dependencies]
//! construct-cache = { version = "0.2", path = "../construct-cache", default-features = false }
//! ```
//!
//! | Feature | Adds |
//! |---|---|
//! | none | The engine, the formats, [`SessionIndex`](fleet::SessionIndex) and prices |
//! | `commands` | `commands::CacheCommand`, a `cache` subcommand for a host's command line. Its only dependency is clap |
//! | `cli` (default) | `commands`, the `construct` program and its daemon |
//!
//! # A fold of your own
//!
//! ```
//! use construct_cache::{Cache, Fold};
//!
//! struct Errors;
//!
//! impl Fold for Errors {
//!     const NAME: &'static str = "errors";
//!     const VERSION: u32 = 1; // raise it when `State` or `step` changes
//!     type State = u64;
//!
//!     fn step(&self, errors: &mut u64, line: &[u8]) {
//!         let record: serde_json::Value = serde_json::from_slice(line).unwrap_or_default();
//!         *errors += u64::from(record["level"] == "error");
//!     }
//! }
//!
//! # let scratch = tempfile::tempdir()?;
//! # let directory = scratch.path();
//! let logs = [directory.join("app.jsonl")];
//! std::fs::write(&logs[0], "{\"level\":\"info\"}\n{\"level\":\"error\"}\n")?;
//!
//! let mut cache = Cache::new(directory.join("checkpoints.db"));
//! let (states, report) = cache.scan(&Errors, &logs);
//! assert!(matches!(states[..], [Ok(1)]));
//! assert_eq!(report.bytes_read, 35);
//!
//! let (states, report) = cache.scan(&Errors, &logs);
//! assert!(matches!(states[..], [Ok(1)]));
//! assert_eq!(report.bytes_read, 0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # construct's derived state
//!
//! ```no_run
//! use construct_cache::Cache;
//! use construct_cache::formats::construct::Construct;
//!
//! let transcripts = ["/srv/construct/sessions/s4f1c/transcript.jsonl".into()];
//! let (states, report) = Cache::new("/srv/construct/checkpoints.db").scan(&Construct::default(), &transcripts);
//! report.warnings.iter().for_each(|warning| eprintln!("{warning}"));
//! for state in states {
//!     let state = state?;
//!     println!("seq {}, {} tokens, {:?}", state.summary.seq, state.tokens.total(), state.summary.last_message);
//! }
//! # Ok::<(), construct_cache::cache::ReadError>(())
//! ```
//!
//! # The sessions of coding agents
//!
//! A [`SessionIndex`](fleet::SessionIndex) finds the transcripts of construct, Claude Code, Codex, pi and Gemini CLI, and
//! counts each model call once. A later refresh returns the sessions that changed.
//!
//! ```
//! use construct_cache::Cache;
//! use construct_cache::fleet::{AnySource, Query, SessionIndex, SourceConfig};
//! use construct_cache::formats::codex::CodexSource;
//!
//! let codex = SourceConfig::with_roots(AnySource::new(CodexSource), vec!["examples/codex/sessions".into()]);
//! let mut index = SessionIndex::new(Cache::in_memory(), vec![codex]);
//! let result = index.refresh_all(&Query::default());
//! result.outcome.errors.iter().for_each(|error| eprintln!("{error}"));
//! assert_eq!(index.iter_sessions().count(), 2);
//! assert!(index.refresh_all(&Query::default()).value.updated.is_empty());
//! ```
//!
//! A scan blocks, and reads on threads of its own that end with it, so under tokio call it in `spawn_blocking`. The
//! library prints nothing unless asked to. It reads settings from the environment only in `commands`, and when you call
//! [`Environment::from_process`](formats::Environment::from_process).
//!
//! # Where to go next
//!
//! | To | See |
//! |---|---|
//! | Embed it in a daemon: startup, periodic save, session deletion, shutdown and errors | `docs/embedding.md` |
//! | Skip lines unparsed, or keep a state small | the other methods of [`Fold`] |
//! | Run several folds in one commit, or save less often | [`Cache::begin`] |
//! | Delete the checkpoints of a file | [`Cache::remove`] |
//! | Seek to a line by its index | [`Cache::find_line_offset`] |
//! | Compare checkpoints with a full scan | [`Scan::verify`](cache::Scan::verify) |
//! | Add a transcript format to the index | [`Source`](formats::Source), and `examples/custom_source.rs` |
//! | Group and price calls | [`usage`] |

// From the top layer to the bottom. No module imports one that is above it.

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

#[cfg(feature = "commands")]
pub mod commands;

#[cfg(feature = "cli")]
mod daemon;

pub mod usage;

pub mod fleet;

pub mod formats;

pub mod cache;

mod parallel;

#[cfg(feature = "commands")]
mod sanitize;

pub use cache::{Cache, Fold};
pub use jiff;

#[cfg(all(doctest, feature = "commands"))]
#[doc = include_str!("../docs/embedding.md")]
struct EmbeddingGuide;
