//! What is read of a CRD's schemas, which are too large to keep or to parse whole.

pub mod elision;
mod extent;
mod faults;
mod outline;

pub use self::{faults::*, outline::Outline};
