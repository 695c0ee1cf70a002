//! Packs call reports into chunks, so that an append rewrites only the last one.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::call::{Call, CallIdentity, CallReport, KeyScope, PriceTier};
use super::cost::Cost;
use super::tokens::Tokens;
use crate::cache::hash::hash_with_seed;

/// About 7 kB, which is one page of the store.
const REPORTS_PER_CHUNK: usize = 256;

/// A hash, as bytes: postcard would spend 10 bytes on it as an integer.
type PackedHash = [u8; 8];

/// A transcript's call reports, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CallChunks {
    /// The chunks that are full. They never change.
    pub sealed: Vec<Arc<[u8]>>,
    /// The chunk that is not full yet, or no bytes if there is none.
    pub last: Vec<u8>,
}

/// A chunk is this, followed by `report_count` values of [`PackedReport`].
#[derive(Default, Serialize, Deserialize)]
struct ChunkHeader {
    /// The keys of the reports with a global scope. They come first, so that they can be read alone.
    global_keys: Vec<PackedHash>,
    models: Vec<Option<Arc<str>>>,
    origins: Vec<Option<PackedHash>>,
    report_count: usize,
}

#[derive(Serialize, Deserialize)]
struct PackedReport {
    scope: KeyScope,
    /// `None` for the next of the chunk's global keys.
    key: Option<PackedHash>,
    alias: Option<PackedHash>,
    origin_index: usize,
    is_sidechain: bool,
    is_message: bool,
    /// Milliseconds since the previous report in the chunk.
    elapsed_ms: i64,
    model_index: usize,
    tokens: Tokens,
    cache_write_1h: u64,
    tier: PriceTier,
    recorded_cost: Cost,
}

impl CallChunks {
    /// Returns these chunks with `reports` appended, or `None` if the last chunk is malformed.
    pub fn append_reports(&self, reports: &[CallReport]) -> Option<Self> {
        if reports.is_empty() {
            return Some(self.clone());
        }
        let mut unsealed = Vec::new();
        unpack_chunk(&self.last, &mut unsealed)?;
        let unsealed: Vec<_> = unsealed.iter().chain(reports).collect();
        let (full_chunks, remainder) = unsealed.as_chunks::<REPORTS_PER_CHUNK>();
        let mut sealed = self.sealed.clone();
        for chunk in full_chunks {
            sealed.push(pack_chunk(chunk)?.into());
        }
        Some(Self { sealed, last: pack_chunk(remainder)? })
    }

    /// Returns `None` if a chunk is malformed.
    pub fn unpack_reports(&self) -> Option<Vec<CallReport>> {
        let mut reports = Vec::with_capacity(self.sealed.len() * REPORTS_PER_CHUNK);
        self.iter_chunks().try_for_each(|chunk| unpack_chunk(chunk, &mut reports))?;
        Some(reports)
    }

    /// Returns the keys that have a global scope, without unpacking the reports.
    pub fn list_global_keys(&self) -> Vec<u64> {
        let read_keys = |chunk| postcard::from_bytes::<Vec<PackedHash>>(chunk).unwrap_or_default();
        self.iter_chunks().flat_map(read_keys).map(u64::from_le_bytes).collect()
    }

    /// Returns a checksum of the sealed chunks and their order.
    pub fn compute_sealed_checksum(&self) -> u64 {
        self.sealed.iter().fold(0, |checksum, chunk| hash_with_seed(chunk, checksum))
    }

    fn iter_chunks(&self) -> impl Iterator<Item = &[u8]> {
        self.sealed.iter().map(|chunk| &**chunk).chain([&*self.last]).filter(|chunk| !chunk.is_empty())
    }
}

fn pack_chunk(reports: &[&CallReport]) -> Option<Vec<u8>> {
    if reports.is_empty() {
        return Some(Vec::new());
    }
    let mut header = ChunkHeader { report_count: reports.len(), ..ChunkHeader::default() };
    let mut packed_reports = Vec::new();
    let mut previous_ms = 0;
    for CallReport { identity, call } in reports {
        let is_global = identity.scope == KeyScope::Global;
        let at_ms = call.at.as_millisecond();
        header.global_keys.extend(is_global.then(|| identity.key.to_le_bytes()));
        let packed = PackedReport {
            scope: identity.scope,
            key: (!is_global).then(|| identity.key.to_le_bytes()),
            alias: identity.alias.map(u64::to_le_bytes),
            origin_index: intern_value(&mut header.origins, &identity.origin.map(u64::to_le_bytes)),
            is_sidechain: identity.is_sidechain,
            is_message: identity.is_message,
            elapsed_ms: at_ms - std::mem::replace(&mut previous_ms, at_ms),
            model_index: intern_value(&mut header.models, &call.model),
            tokens: call.tokens,
            cache_write_1h: call.cache_write_1h,
            tier: call.tier,
            recorded_cost: call.recorded_cost,
        };
        postcard::to_extend(&packed, &mut packed_reports).ok()?;
    }
    Some([postcard::to_vec(&header).ok()?, packed_reports].concat())
}

/// Returns the index of `value` in `table`, after adding it if it is absent.
fn intern_value<T: Clone + PartialEq>(table: &mut Vec<T>, value: &T) -> usize {
    table.iter().rposition(|entry| entry == value).unwrap_or_else(|| {
        table.push(value.clone());
        table.len() - 1
    })
}

fn unpack_chunk(bytes: &[u8], reports: &mut Vec<CallReport>) -> Option<()> {
    if bytes.is_empty() {
        return Some(());
    }
    let mut deserializer = postcard::Deserializer::from_bytes(bytes);
    let header = ChunkHeader::deserialize(&mut deserializer).ok()?;
    let mut global_keys = header.global_keys.into_iter();
    let mut at_ms = 0_i64;
    reports.reserve(header.report_count.min(REPORTS_PER_CHUNK));
    for _ in 0..header.report_count {
        let packed = PackedReport::deserialize(&mut deserializer).ok()?;
        at_ms = at_ms.wrapping_add(packed.elapsed_ms);
        let identity = CallIdentity {
            key: u64::from_le_bytes(packed.key.or_else(|| global_keys.next())?),
            scope: packed.scope,
            alias: packed.alias.map(u64::from_le_bytes),
            origin: header.origins.get(packed.origin_index)?.map(u64::from_le_bytes),
            is_sidechain: packed.is_sidechain,
            is_message: packed.is_message,
        };
        let call = Call {
            at: Timestamp::from_millisecond(at_ms).ok()?,
            model: header.models.get(packed.model_index)?.clone(),
            tokens: packed.tokens,
            cache_write_1h: packed.cache_write_1h,
            tier: packed.tier,
            recorded_cost: packed.recorded_cost,
        };
        reports.push(CallReport { identity, call });
    }
    Some(())
}
