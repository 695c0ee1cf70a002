//! One module for each command.

pub mod cache;
pub mod completions;
pub mod daemon;
pub mod limits;
pub mod list;
pub mod scan;
pub mod show;
pub mod statusline;
pub mod usage;
