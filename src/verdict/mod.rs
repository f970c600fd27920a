//! Turns faults into findings: severities, exemptions, and "only what the change introduces".

mod addons;
mod affected;
mod config_use;
mod coverage;
mod evaluation;
mod findings;
mod introduced;
mod judge;
mod plan;
mod rollout;
mod stalling;
mod status;
#[cfg(test)]
mod tests;

pub use self::judge::{Change, Judge};
pub use self::plan::PlanQuestion;
