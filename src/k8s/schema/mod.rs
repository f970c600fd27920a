//! What is read of a CRD's schemas, which are too large to keep or to parse whole.

mod defaults;
mod faults;

pub use self::{defaults::has_default, faults::*};
