//! The daemon, through the real program and its socket.

mod events;
mod life_cycle;
#[cfg(target_os = "linux")]
mod memory;
mod model;
mod payload;
mod protocol;
mod saving;
