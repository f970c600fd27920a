//! How large a dump may be.

use std::{
    cell::Cell,
    io::{self, Read},
};

const GIB: u64 = 1 << 30;

#[derive(Clone, Copy)]
pub struct Limits {
    pub files: u64,
    /// All of a tar archive, whose logs must be unpacked too, to get past them.
    pub archive_bytes: u64,
    /// The files that are parsed.
    pub text_bytes: u64,
    /// The objects as compact JSON, which are in memory together.
    pub kept_bytes: u64,
}

impl Limits {
    pub const STATED: Self = Self {
        files: 1_000_000,
        archive_bytes: 64 * GIB,
        text_bytes: 16 * GIB,
        kept_bytes: 4 * GIB,
    };
}

/// How much of one limit has been used.
pub struct LimitUse {
    limit: u64,
    used: Cell<u64>,
}

impl LimitUse {
    pub fn new(limit: u64) -> Self {
        Self { limit, used: Cell::new(0) }
    }

    /// False if that passes the limit.
    pub fn spend(&self, amount: u64) -> bool {
        self.used.set(self.used.get().saturating_add(amount));
        !self.is_passed()
    }

    pub fn is_passed(&self) -> bool {
        self.used.get() > self.limit
    }

    pub fn limit(&self) -> u64 {
        self.limit
    }

    pub fn in_gib(&self) -> String {
        format!("{} GiB", self.limit / GIB)
    }
}

/// Fails once it has read more than is allowed.
pub struct CountedReader<'a, R> {
    pub input: R,
    pub usage: &'a LimitUse,
}

impl<R: Read> Read for CountedReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.input.read(buffer)?;
        if self.usage.spend(length as u64) {
            Ok(length)
        } else {
            Err(io::Error::other("it is too large"))
        }
    }
}
