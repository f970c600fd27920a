//! An upgrade that is under way, or has just ended.
//!
//! No API says that an upgrade is running, so [`survey`] works it out from the versions of the
//! components and from the state of each node. [`progress`] sums that up for the screen.
//!
//! [`stalls`] starts from each node that has made no progress, and follows what holds it: the pod,
//! its budget, the replacement, and whatever is beneath that. [`regressions`] starts from what was
//! well in a saved snapshot. Both return a [`chain`] of causes, which `rules::upgrade` puts into
//! words.
//!
//! Every age comes from the objects' own timestamps, so one look at the cluster is enough.

pub mod backlog;
mod budgets;
mod causes;
pub mod chain;
pub mod clock;
mod drains;
mod failed_jobs;
pub mod goal;
mod karpenter;
pub mod progress;
mod refusals;
pub mod regressions;
pub mod stalls;
mod startup;
pub mod survey;
