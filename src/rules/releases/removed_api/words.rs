//! What to move to, in words.

use crate::{
    analysis::releases::{judged::JudgedReleases, successors::move_to},
    knowledge::releases::kinds::{BuiltInKind, RemovedApi},
};

pub fn successor_words(successor: &BuiltInKind, judged: JudgedReleases) -> String {
    let BuiltInKind { api_version, first, .. } = successor;
    if judged.running.unwrap_or(judged.certain) < *first {
        format!("{api_version}, which exists from {first}")
    } else {
        (*api_version).into()
    }
}

/// Completes "Have it ...".
pub fn change(api: RemovedApi, judged: JudgedReleases) -> String {
    match move_to(api, judged) {
        Some(successor) => format!("write {} in {}", api.kind, successor_words(successor, judged)),
        None => format!("write no {}", api.kind),
    }
}
