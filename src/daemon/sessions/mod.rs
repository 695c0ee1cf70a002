//! Sessions as construct's client sees them, serialized once for each change.

mod catalog;
mod change_log;
mod description;
mod history;
mod ids;
mod payload;

pub use self::catalog::Catalog;
pub use self::change_log::{Publisher, Subscription};
pub use self::history::build_histories;
