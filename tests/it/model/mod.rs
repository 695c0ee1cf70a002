//! Random scripts act on real files. After each step, what the checkpoints give must equal a full scan.
//!
//! `SEEDS=10000 cargo test --release -- model:: --skip daemon` is the long run: that many scripts for each of the ten tests.

mod folds;
mod index;
mod script;
