//! Tests on real files, real SQLite, real sockets and the real program, each in a scratch home. One binary links quickly.

mod bad_transcripts;
mod cache;
mod claude;
mod codex;
mod commands;
mod construct;
mod daemon;
mod examples;
mod fuzz;
mod gemini;
#[cfg(target_os = "linux")]
mod limits;
mod model;
mod pi;
#[cfg(target_os = "linux")]
mod pid_namespace;
mod prices;
mod released_api;
mod snapshots;
mod support;
