//! Checkpoints for any append-only log. This layer knows nothing of any format.
//!
//! `scan` runs a [`Fold`] over files. Below it, `store` (all SQL), `reader` (lines and block checksums from a byte
//! range) and `resume` (the pure rule) do not call each other.

mod calls;
mod checkpoint;
pub(crate) mod file;
mod fold;
mod handle;
mod hash;
mod line_offset;
mod reader;
mod report;
mod resume;
mod scan;
mod store;
mod write_back;

pub use self::calls::{Call, CallIdentity, CallReport, CallSink, Cost, KeyScope, MAX_MODEL_BYTES, PriceTier, Tokens};
pub(crate) use self::checkpoint::compute_transcript_id;
pub use self::fold::{Fold, HEAD_BYTES, MAX_LINE_BYTES, Outline, Skip};
pub use self::handle::Cache;
pub use self::hash::{hash_bytes, hash_id, hash_with_seed};
pub use self::report::{Progress, ReadError, Report, Warning};
pub use self::resume::Reason;
pub use self::scan::{Difference, Scan, StaleCheckpoint, Transcripts};
pub(crate) use self::scan::{FileOutline, FileResults, Pass, SweepScope};
pub(crate) use self::store::{Memo, OutputDigest, OutputSession, OutputTranscript, OutputUpdate};
pub use self::store::{StoreError, StoreErrorKind};
