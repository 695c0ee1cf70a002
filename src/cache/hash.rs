//! The hash behind keys and checksums: XXH3, whose values are stable across releases and so can be stored.

use twox_hash::XxHash3_64;

/// Hashes `bytes`.
#[inline]
pub fn hash_bytes(bytes: &[u8]) -> u64 {
    XxHash3_64::oneshot(bytes)
}

/// Hashes `bytes` together with `seed`, which may be another hash.
#[inline]
pub fn hash_with_seed(bytes: &[u8], seed: u64) -> u64 {
    XxHash3_64::oneshot_with_seed(seed, bytes)
}

/// Hashes a session id or a message id.
#[inline]
pub fn hash_id(id: &str) -> u64 {
    hash_bytes(id.as_bytes())
}
