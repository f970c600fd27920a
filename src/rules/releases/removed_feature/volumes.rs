//! Volumes of a type that the target's kubelet does not mount.

use std::fmt::Display;

use crate::{
    analysis::{
        fault::Fault,
        releases::{
            judged::JudgedReleases,
            volumes::{self, DroppedType, DroppedVolume},
        },
    },
    finding::{
        Caveat,
        fix::{Culprit, Fix},
    },
    k8s::{identity::ObjectRef, object::Object},
    rules::{releases::timing::weigh, rule_context::RuleContext},
};

pub fn in_manifest(context: &RuleContext<'_>, subject: &Object) -> Vec<Fault> {
    let judged = JudgedReleases::of(context);
    let weighed = |dropped: DroppedType<'_>| {
        weigh(fault(&subject.id, subject, dropped), dropped.release, judged)
    };
    volumes::in_manifest(subject, judged).into_iter().map(weighed).collect()
}

pub fn of_live(volume: DroppedVolume<'_>) -> Fault {
    let DroppedVolume { object, dropped, is_unmountable_today, persistent } = volume;
    let no_worse = Caveat::tolerable("no kubelet there mounts it today either");
    let fault = fault(&object, &object, dropped).only_a_warning_if(is_unmountable_today, no_worse);
    match persistent.map(|volume| &volume.claim) {
        Some(Some(claim)) => fault.hurting([claim.clone()]),
        Some(None) => fault.only_a_warning(Caveat::tolerable("no claim holds it")),
        None => fault,
    }
}

fn fault(id: &ObjectRef, subject: impl Display, dropped: DroppedType<'_>) -> Fault {
    let DroppedType { field, release } = dropped;
    let message = format!(
        "{subject} has a volume of type {field}, which kubelets from {release} do not mount."
    );
    let mut fix = String::from(match field {
        "gitRepo" => "Clone the repository into an emptyDir from an init container.",
        _ => "Move the data to a volume of a CSI driver, or of a type that is still built in.",
    });
    if let Some(last) = dropped.gate_removed_in() {
        fix += &format!(" Before {last}, the kubelet's GitRepoVolumeDriver gate turns it back on.");
    }
    let fix = Fix::new(fix).blaming(Culprit::VolumeType(field.into()));
    Fault::new(id, format!("has a {field} volume"), message, fix).biting_in(release)
}
