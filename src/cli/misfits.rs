//! For the test that compares upgate's filters with the real scheduler's.

use std::path::Path;

use crate::{
    analysis::{
        context::{Context, Moment},
        rollout::roll::fit::{Misfits, misfits},
    },
    config::Config,
    snapshot::file,
};

/// `saved` is a file from `audit --save`.
pub fn misfits_in(saved: &Path) -> Option<Misfits> {
    let snapshot = file::load(saved).ok()?.clusters.pop()?.snapshot.ok()?;
    misfits(&Context::new(&snapshot, &Config::default(), None, Moment::Audit))
}
