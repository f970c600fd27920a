//! Large buffers that leave nothing resident behind them.

/// glibc keeps freed blocks of up to 32 MiB, in every thread's arena. A larger block is mapped,
/// costs only the pages that are written, and goes back to the system when freed.
const ALWAYS_MAPPED: usize = 33 << 20;

/// Moves `bytes` into such a block, unless they are in one.
pub fn reserve_mapped(bytes: &mut Vec<u8>) {
    bytes.reserve_exact(ALWAYS_MAPPED.saturating_sub(bytes.len()));
}
