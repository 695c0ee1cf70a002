//! The index of one source. `state` defines it over a `table` of transcripts; the other files each add one operation.

mod assemble;
mod events;
mod export;
mod lookup;
mod metadata;
mod previews;
mod refresh;
mod relations;
mod selection;
mod state;
mod table;

pub(super) use self::state::{RefreshContext, SourceIndex};
