//! One module for each writer of transcripts: its records, its [`Fold`](crate::Fold) and its [`Source`].

pub mod claude;
pub mod codex;
pub mod construct;
mod directory_list;
mod environment;
pub mod gemini;
mod history;
pub mod json;
pub mod pi;
pub(crate) mod source;
mod summary;

pub use self::directory_list::read_directory_list;
pub use self::environment::{ConstructDirectory, Environment};
pub use self::history::{History, OTHER_MODELS, Sample, Series, Window};
pub use self::source::{
    AnySource, CallPrefix, EntryKind, MergeRule, RateLimit, RootSearch, Source, SourceInfo, TranscriptLocation,
    TranscriptSummary,
};
pub use self::summary::{MAX_VALUE_BYTES, Role, SNIPPET_CHARS, Segment, Summary, build_snippet};
pub use crate::cache::Tokens;

/// Returns the sources that this crate implements, in the order in which their sessions are listed.
pub fn list_builtin_sources() -> Vec<AnySource> {
    vec![
        AnySource::new(construct::ConstructSource),
        AnySource::new(claude::ClaudeSource),
        AnySource::new(codex::CodexSource),
        AnySource::new(pi::PiSource),
        AnySource::new(gemini::GeminiSource),
    ]
}
