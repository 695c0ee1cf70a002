//! The interface between a transcript format and the [`SessionIndex`](crate::fleet::SessionIndex).

mod erased;
mod interface;
mod merge;
mod transcript_summary;

pub use self::erased::AnySource;
pub(crate) use self::erased::{AnyMetadata, Depth, FileReceiver, FoldRequest, TranscriptContent};
pub use self::interface::{EntryKind, MergeRule, RootSearch, Source, SourceInfo, TranscriptLocation};
pub(crate) use self::merge::{MergedCalls, get_counter_rank, get_origin_rank, is_empty_call};
pub use self::transcript_summary::{CallPrefix, RateLimit, TranscriptSummary};
