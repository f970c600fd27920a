//! What a report says of add-ons and of support, besides its findings.

use super::coverage::entry;
use crate::{
    config::Platform,
    finding::report::{Report, Support},
    k8s::{identity::Kind, version::KubeVersion},
    knowledge::{addons::BUILT_IN, platform_table::PLATFORMS, providers::Provider},
    rules::rule_context::RuleContext,
    text::list,
};

pub fn describe(context: &RuleContext<'_>, report: &mut Report) {
    let all = context.installed_addons();
    let path = context.path();
    report.addons = all.iter().map(|addon| addon.described(path.target)).collect();
    let unread = all.iter().filter(|addon| addon.version.is_none() && addon.row.states_ranges());
    let unread = list(unread.map(|addon| format!("{} ({})", addon.row.name, addon.object)), 10);
    if !unread.is_empty() {
        let reason = format!("no version can be read for {unread}");
        report.unchecked.push(entry("add-ons' versions", &reason, false));
    }
    if !context.is_audit() {
        return;
    }
    let reason = "upgate has no row for them; the config's `addons` can add one";
    report.unchecked.push(entry("add-ons that are not listed", reason, false));
    if context.config.platform == Some(Platform::Vks) {
        let reason = "SystemChecksSucceeded is on the Cluster in the Supervisor; audit that too";
        report.unchecked.push(entry("VKS's own checks", reason, false));
    }

    let daemon_sets = context.view.within(&Kind::DAEMON_SET, "kube-system");
    let pod_labels = daemon_sets.filter_map(|object| Some(&object.workload()?.pod_labels));
    let provider = Provider::of(context.view.git_version(), &Vec::from_iter(pod_labels));
    let end = |release: Option<KubeVersion>| provider.support_ends.get(&release?).copied();
    report.support = Some(Support {
        by: &provider.name,
        release_ends: end(path.running),
        target_ends: end(path.target),
        tables_read: BUILT_IN.iter().filter_map(|row| row.read).fold(PLATFORMS.read, Ord::min),
    });
}
