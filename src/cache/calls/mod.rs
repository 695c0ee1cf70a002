//! Model calls: the values that a fold reports, and how they are stored.

mod call;
mod chunks;
mod cost;
mod sink;
mod tokens;

pub use self::call::{Call, CallIdentity, CallReport, KeyScope, PriceTier};
pub(super) use self::chunks::CallChunks;
pub use self::cost::Cost;
pub use self::sink::{CallSink, MAX_MODEL_BYTES};
pub use self::tokens::Tokens;
