//! The groups of measurements.

pub mod agents;
pub mod appends;
pub mod interfaces;
pub mod reading;

const MB: u64 = 1_000_000;
const GB: u64 = 1000 * MB;
