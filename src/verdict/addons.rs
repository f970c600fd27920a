//! What a report says of add-ons and of support, besides its findings.

use super::coverage::entry;
use crate::{
    analysis::{
        addons::{InstalledAddon, unknown},
        provider,
    },
    finding::report::{FoundAddon, Report, Support, Unchecked},
    k8s::{
        identity::ObjectRef,
        version::{KubeVersion, Version},
    },
    knowledge::{
        addons::{BUILT_IN, ranges::Stated},
        platform_table::PLATFORMS,
    },
    rules::{releases::addon_unsupported, rule_context::RuleContext},
    text::{list, printable},
};

const MOST_NAMED: usize = 12;

pub fn describe(context: &RuleContext<'_>, report: &mut Report) {
    let installed = context.installed_addons();
    report.addons = installed.iter().map(|addon| described(context, addon)).collect();
    report.unchecked.extend(without_a_version(installed));
    if context.is_audit() {
        report.unchecked.extend(without_a_row(context, installed));
        report.unchecked.extend(checks_in_another_cluster(context));
        report.support = Some(support(context));
    }
}

fn described(context: &RuleContext<'_>, addon: &InstalledAddon) -> FoundAddon {
    let first_for_target = (addon.version.as_ref().zip(context.path().target))
        .and_then(|(version, target)| addon.row.first_for(version, target));
    FoundAddon {
        name: printable(&addon.row.name).into(),
        object: addon.object.clone(),
        version: addon.version.as_ref().map(Version::to_string),
        stated: printable(&stated_in_words(addon)).into(),
        oldest_release: addon.oldest_release(),
        newest_release: addon.ceiling().map(|ceiling| ceiling.release),
        breaks_from: addon.known_break.as_ref().map(|known| known.from),
        first_for_target: first_for_target.as_ref().map(Version::to_string),
        upgrade_to: addon.upgrade(context).map(|upgrade| upgrade.version.to_string()),
        upgraded_by: addon.platform,
        has_ended: addon.row.ended.is_some(),
        source: addon.row.source.as_deref().map(|source| printable(source).into()),
        has_range: addon.stated.range().is_some(),
        is_rangeless: addon.row.ranges.is_empty(),
    }
}

fn stated_in_words(addon: &InstalledAddon) -> String {
    let mut remarks = vec![match &addon.stated {
        Stated::Range(range) => range.to_string(),
        Stated::OlderThanTable { first } => {
            format!("older than upgate's table, which starts at {first}")
        }
        Stated::NewerThanTable { .. } => "not in upgate's table".into(),
        Stated::Nothing if addon.row.ranges.is_empty() => "its makers state no range".into(),
        Stated::Nothing => "no version to read".into(),
    }];
    remarks.extend(addon.row.note.clone());
    if addon.row.ended.is_some() {
        remarks.push("the project has ended".into());
    }
    remarks.extend(addon.platform.map(|platform| format!("{platform} upgrades it")));
    remarks.join("; ")
}

fn addon_entry(subject: &str, reason: &str) -> Unchecked {
    Unchecked { rules: Some(vec![addon_unsupported::RULE.name]), ..entry(subject, reason, false) }
}

fn without_a_version(installed: &[InstalledAddon]) -> Option<Unchecked> {
    let unread = installed.iter().filter(|addon| {
        addon.version.is_none() && !addon.row.ranges.is_empty() && addon.platform.is_none()
    });
    let names = unread.map(|addon| format!("{} ({})", addon.row.name, addon.object));
    let names = list(names, MOST_NAMED);
    let reason = format!("no version can be read for {names}");
    (!names.is_empty()).then(|| addon_entry("add-ons' versions", &reason))
}

fn without_a_row(context: &RuleContext<'_>, installed: &[InstalledAddon]) -> Option<Unchecked> {
    let unknown = unknown::all(context, installed);
    let names = unknown.iter().map(ObjectRef::path);
    let reason = format!("look up which releases these support: {}", list(names, MOST_NAMED));
    (!unknown.is_empty()).then(|| addon_entry("add-ons that are not listed", &reason))
}

fn checks_in_another_cluster(context: &RuleContext<'_>) -> Option<Unchecked> {
    let configured = context.config.platform?;
    PLATFORMS.refusals.iter().find_map(|row| {
        let elsewhere = row.elsewhere.as_ref().filter(|place| place.platform == configured)?;
        let reason = format!(
            "{} is on the {} in {}; audit that too",
            row.condition, row.kind, elsewhere.cluster
        );
        Some(entry(&format!("{}'s own checks", row.platform), &reason, false))
    })
}

fn support(context: &RuleContext<'_>) -> Support {
    let dates_of = |release: Option<KubeVersion>| {
        release.map(|release| provider::support_dates(&context.view, release)).unwrap_or_default()
    };
    // Only ranges go out of date.
    let with_ranges = BUILT_IN.iter().filter(|row| !row.ranges.is_empty());
    let running = dates_of(context.path().running);
    let target = dates_of(context.path().target);
    Support {
        by: &provider::of(&context.view).name,
        release_ends: running.standard_ends,
        target_ends: target.standard_ends,
        release_extended_ends: running.extended_ends,
        target_extended_ends: target.extended_ends,
        tables_read: with_ranges.filter_map(|row| row.read).fold(PLATFORMS.read, Ord::min),
    }
}
