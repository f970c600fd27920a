//! Room for parsers that recurse.

use std::{io, thread};

/// Untouched stack costs no memory.
const STACK_BYTES: usize = 64 << 20;

/// Runs `parse` on a thread whose stack holds any input within the parser's depth limit.
pub fn with_deep_stack<T: Send>(parse: impl FnOnce() -> T + Send) -> io::Result<T> {
    thread::scope(|scope| {
        let parser = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, parse)?;
        parser.join().map_err(|_| io::Error::other("the parser crashed"))
    })
}
