//! Who runs the control plane, and for how long it supports a release.

use crate::{
    k8s::{identity::Kind, version::KubeVersion},
    knowledge::providers::Provider,
    snapshot::{
        cloud::{CloudState, SupportDates},
        view::View,
    },
};

pub fn of(view: &View<'_>) -> &'static Provider {
    let daemon_sets = view.within(&Kind::DAEMON_SET, "kube-system");
    let pod_labels = daemon_sets.filter_map(|object| Some(&object.workload()?.pod_labels));
    Provider::of(view.git_version(), &Vec::from_iter(pod_labels))
}

/// The cloud's own dates come before those of upgate's table. A cluster that is known not to be
/// signed up for extended support has no such date.
pub fn support_dates(view: &View<'_>, release: KubeVersion) -> SupportDates {
    let provider = of(view);
    let cloud = view.consult::<CloudState>();
    let of_cloud = cloud.and_then(|cloud| cloud.support.get(&release)).copied().unwrap_or_default();
    let mut dates = SupportDates {
        standard_ends: of_cloud.standard_ends.or(provider.support_ends.get(&release).copied()),
        extended_ends: (of_cloud.extended_ends)
            .or(provider.extended_support_ends.get(&release).copied()),
    };
    if cloud.is_some_and(|cloud| cloud.has_extended_support == Some(false)) {
        dates.extended_ends = None;
    }
    dates
}
