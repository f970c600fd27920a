//! The words for a cluster or a pool that its cloud does not call healthy.

use crate::{
    analysis::fault::Fault,
    finding::{Caveat, fix::Fix},
    k8s::identity::ObjectRef,
    snapshot::cloud::{CloudCondition, CloudState, CloudTrouble},
};

pub fn fault(cloud: &CloudState, subject: &ObjectRef, trouble: &CloudTrouble) -> Fault {
    let provider = &cloud.provider;
    let message = format!("{provider} says that {subject} is {trouble}.");
    if trouble.condition == CloudCondition::Busy {
        let fix = Fix::new("Wait until that operation has ended, since no upgrade starts before.");
        return Fault::new(subject, "is busy", message, fix);
    }
    let fix = Fix::new(format!("Mend what {provider} reports, and then start the upgrade."));
    Fault::new(subject, "is unhealthy", message, fix)
}

/// Only what is broken is sure to stop an upgrade that has yet to start.
pub fn weighed(fault: Fault, trouble: &CloudTrouble) -> Fault {
    match trouble.condition {
        CloudCondition::Broken => fault,
        CloudCondition::Impaired => fault.only_a_warning(Caveat::risk(
            "that state can outlast its cause",
            "see whether a new node can join",
        )),
        CloudCondition::Busy => fault
            .only_a_warning(Caveat::risk("that ends by itself", "audit again when it has ended")),
    }
}
