//! construct's transcripts: `<data>/sessions/<id>/transcript.jsonl`.

mod envelope;
mod fold;
mod metadata;
mod record;
mod source;

pub use self::fold::{Construct, State};
pub use self::metadata::Metadata;
pub use self::record::RunState;
pub use self::source::ConstructSource;
