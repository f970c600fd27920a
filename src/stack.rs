//! Room for parsers that recurse.

use std::{
    cell::Cell,
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    thread,
};

/// Untouched stack costs no memory.
const STACK_BYTES: usize = 64 << 20;

thread_local! {
    static IS_DEEP: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work` on a thread whose stack holds any input within a parser's depth limit: this one,
/// if it is such a thread already.
pub fn with_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> io::Result<T> {
    let outcome = if IS_DEEP.get() {
        catch_unwind(AssertUnwindSafe(work))
    } else {
        let marked = || {
            IS_DEEP.set(true);
            work()
        };
        let builder = thread::Builder::new().stack_size(STACK_BYTES);
        thread::scope(|scope| builder.spawn_scoped(scope, marked).map(|deep| deep.join()))?
    };
    outcome.map_err(|_| io::Error::other("upgate crashed"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_work_stays_on_the_thread_and_its_crash_is_an_error() {
        let id = || thread::current().id();
        let (outer, inner, crash) = with_deep_stack(|| {
            (id(), with_deep_stack(id).unwrap(), with_deep_stack(|| panic!("on purpose")).is_err())
        })
        .unwrap();
        assert!(outer != id() && inner == outer && crash);
    }
}
