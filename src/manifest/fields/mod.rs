//! One field of an object: which file sets it, on which line, and how to change that text.
//!
//! `path` names a field in an object's JSON. `tree` knows where each value of a file is written,
//! `setter` which of an object's files has the last word on a field, and `splice` how to change
//! that text and nothing around it.

pub mod emit;
pub mod files;
mod object_places;
pub mod path;
pub mod setter;
pub mod splice;
#[cfg(test)]
mod tests;
pub mod tree;
