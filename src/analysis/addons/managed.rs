//! The add-ons that a cloud installs, and that the user upgrades through it.

use crate::{
    k8s::version::KubeVersion,
    knowledge::{
        addons::route::{Route, fewest_upgrades},
        upgrade_path::UpgradePath,
    },
    snapshot::cloud::ManagedAddon,
};

/// A release for which the cloud lists no version at all says nothing of the installed one.
pub fn first_unlisted_hop(addon: &ManagedAddon, hops: &[KubeVersion]) -> Option<KubeVersion> {
    let mut known = hops.iter().filter(|hop| addon.default_versions.contains_key(hop));
    known.find(|hop| !addon.listed_for.contains(hop)).copied()
}

/// By way of the versions that the cloud installs by default. `None` if it needs no upgrade.
pub fn route(addon: &ManagedAddon, path: UpgradePath) -> Option<Route<&str>> {
    let hops = path.hops();
    let first_hop = first_unlisted_hop(addon, &hops)?;
    let running = path.running?;
    // An earlier release's default may be older than what is installed.
    let defaults = addon.default_versions.range(first_hop..);
    let later = Vec::from_iter(defaults.map(|(_, version)| version.as_str()));
    let is_listed = |version: &&str, release: KubeVersion| {
        let mut defaults = addon.default_versions.iter();
        defaults.any(|(default_of, default)| {
            let listed_for = addon.default_listed_for.get(default_of);
            let is_for_release = *default_of == release
                || listed_for.is_some_and(|releases| releases.contains(&release));
            default == version && is_for_release
        })
    };
    Some(fewest_upgrades(&later, is_listed, running, first_hop, *hops.last()?))
}
