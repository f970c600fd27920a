//! How grave a fault is that bites in some release.

use crate::{
    analysis::{fault::Fault, releases::judged::JudgedReleases},
    finding::Caveat,
    k8s::version::KubeVersion,
};

/// A removal that may lie past the user's release is a warning.
pub fn weigh(fault: Fault, release: KubeVersion, judged: JudgedReleases) -> Fault {
    let caveat = Caveat::tolerable(format!("no target of {release} or later was given"));
    fault.biting_in(release).only_a_warning_if(judged.certain < release, caveat)
}
