//! An upgrade that is under way, or has just ended.

pub mod causes;
pub mod progress;
pub mod regressions;
pub mod stalls;
