//! Finds every newline in a buffer.
//!
//! A search for one newline at a time, as with `memchr`, ends in a mispredicted branch for each line. Collecting them all
//! first, with no branch on where they are, takes 6 ns a line instead of 17: a sixth of a first scan.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};

/// Small enough that the lines are still in the L1 cache when they are folded.
const SEGMENT_BYTES: usize = 8192;

/// Calls `on_newline` with the index of each newline in `bytes`, in order.
#[inline(always)]
pub fn for_each_newline(bytes: &[u8], mut on_newline: impl FnMut(usize)) {
    let mut positions = [0; SEGMENT_BYTES + 1];
    for (index, segment) in bytes.chunks(SEGMENT_BYTES).enumerate() {
        let count = dispatch!(Level::new(), simd => collect_newlines(simd, segment, &mut positions));
        for position in &positions[..count] {
            on_newline(index * SEGMENT_BYTES + usize::from(*position));
        }
    }
}

#[inline(always)]
fn collect_newlines<S: Simd>(simd: S, segment: &[u8], positions: &mut [u16; SEGMENT_BYTES + 1]) -> usize {
    let (vectors, rest) = segment.as_chunks::<64>();
    let mut padded = [0; 64];
    padded[..rest.len()].copy_from_slice(rest);
    let mut count = 0;
    for (index, vector) in vectors.iter().chain([&padded]).enumerate() {
        let mut newlines = u8x64::from_slice(simd, vector).simd_eq(u8x64::splat(simd, b'\n')).to_bitmask();
        loop {
            // Written whether or not there is a newline, and kept only if there is.
            positions[count] = (index * 64) as u16 + newlines.trailing_zeros() as u16;
            count += usize::from(newlines != 0);
            newlines &= newlines.wrapping_sub(1);
            if newlines == 0 {
                break;
            }
        }
    }
    count
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_memchr_at_any_length_and_density() {
        let mut rng = fastrand::Rng::with_seed(1);
        for length in (0..200).chain([SEGMENT_BYTES - 1, SEGMENT_BYTES, SEGMENT_BYTES + 1, 3 * SEGMENT_BYTES + 70]) {
            for newline_period in [1, 2, 64, 5000] {
                let bytes: Vec<_> =
                    (0..length).map(|_| if rng.u32(..newline_period) == 0 { b'\n' } else { rng.u8(..) }).collect();
                let mut found = Vec::new();
                for_each_newline(&bytes, |index| found.push(index));
                assert_eq!(found, Vec::from_iter(memchr::memchr_iter(b'\n', &bytes)));
            }
        }
    }
}
