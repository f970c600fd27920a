//! Reads a JSON stream value by value. serde_json reads a slice several times faster than a stream,
//! so each value is read from a window that grows until it holds it.

use std::io::Read;

use serde::{Deserialize, de::Error};
use serde_json::{Deserializer, Result, value::RawValue};

pub const LEAST_READ: usize = 64 << 10;

pub struct JsonWindow<R> {
    body: R,
    bytes: Vec<u8>,
    /// The bytes before it have been dealt with.
    start: usize,
    /// The most bytes of one value.
    limit: usize,
    /// The line breaks before `bytes`.
    earlier_lines: usize,
}

impl<R: Read> JsonWindow<R> {
    pub fn new(body: R, limit: usize) -> Self {
        Self { body, bytes: Vec::new(), start: 0, limit, earlier_lines: 0 }
    }

    /// How many lines come before the one that the next value begins in.
    pub fn lines_passed(&self) -> usize {
        self.earlier_lines + memchr::memchr_iter(b'\n', &self.bytes[..self.start]).count()
    }

    /// Doubles what is left, so that no byte is parsed often. False at the body's end.
    fn grow(&mut self) -> Result<bool> {
        self.earlier_lines = self.lines_passed();
        self.bytes.drain(..self.start);
        self.start = 0;
        if self.bytes.len() >= self.limit {
            let limit = self.limit >> 20;
            return Err(Error::custom(format!("the list has no whole item within {limit} MiB")));
        }
        let mut more = (&mut self.body).take(self.bytes.len().max(LEAST_READ) as u64);
        Ok(more.read_to_end(&mut self.bytes).map_err(serde_json::Error::io)? > 0)
    }

    /// Whether only white space is left.
    pub fn is_at_end(&mut self) -> Result<bool> {
        loop {
            match self.bytes.get(self.start).copied() {
                Some(byte) if byte.is_ascii_whitespace() => self.start += 1,
                Some(_) => return Ok(false),
                None if self.grow()? => {}
                None => return Ok(true),
            }
        }
    }

    /// The next byte that is not white space.
    pub fn peek(&mut self) -> Result<u8> {
        if self.is_at_end()? {
            return Err(Error::custom("the list breaks off"));
        }
        Ok(self.bytes[self.start])
    }

    pub fn expect(&mut self, wanted: u8) -> Result<()> {
        if self.peek()? != wanted {
            return Err(Error::custom(format!("expected `{}` in a list", char::from(wanted))));
        }
        self.start += 1;
        Ok(())
    }

    /// Calls `read` at each member of an object or an array.
    pub fn each_between(
        &mut self,
        [open, close]: [u8; 2],
        mut read: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.expect(open)?;
        if self.peek()? != close {
            read(self)?;
            while self.peek()? != close {
                self.expect(b',')?;
                read(self)?;
            }
        }
        self.expect(close)
    }

    pub fn value<T>(&mut self, read: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        self.peek()?;
        loop {
            let rest = &self.bytes[self.start..];
            let failure = match <&RawValue>::deserialize(&mut Deserializer::from_slice(rest)) {
                // A number that ends with the window may go on.
                Ok(json) if json.get().len() < rest.len() => {
                    self.start += json.get().len();
                    return read(json.get());
                }
                Ok(_) => Error::custom("the list breaks off"),
                // Only a value that the window's end has cut can be mended by more of it.
                Err(error) if !error.is_eof() && rest.len() >= self.limit / 2 => return Err(error),
                Err(error) => error,
            };
            if !self.grow()? {
                return Err(failure);
            }
        }
    }
}
