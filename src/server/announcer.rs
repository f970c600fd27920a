//! Logs, and writes an Event for, each new finding of the background audit.

use std::{collections::HashMap, time::Duration};

use jiff::Timestamp;

use super::{
    auditor::LatestReport,
    events::{Events, Notice},
};
use crate::{
    cluster::cache::WatchCache,
    finding::{Finding, report::Report},
    rules::upgrade::upgrade_stalled,
};

/// The first audit of a neglected cluster has thousands of findings.
const BETWEEN_EVENTS: Duration = Duration::from_millis(20);
/// Replicas that notice a finding in the same span of this length write one Event between them.
const OCCASION_SECONDS: i64 = 600;

/// The log does not wait for the Events, which wait for the API server.
pub fn start(latest: &LatestReport, cache: &WatchCache, events: &Events) {
    tokio::spawn(log(latest.clone()));
    tokio::spawn(write_events(latest.clone(), cache.clone(), events.clone()));
}

async fn log(mut latest: LatestReport) {
    let mut known = Known::default();
    while latest.changed().await.is_ok() {
        let report = latest.borrow_and_update().clone().unwrap_or_default();
        for finding in known.news(&report) {
            let rule = finding.rule;
            let severity = finding.severity.name();
            tracing::warn!(rule, severity, object = %finding.object, "{}", finding.message);
        }
    }
}

async fn write_events(mut latest: LatestReport, cache: WatchCache, events: Events) {
    let mut known = Known::default();
    while latest.changed().await.is_ok() {
        let report = latest.borrow_and_update().clone().unwrap_or_default();
        let occasion = (Timestamp::now().as_second() / OCCASION_SECONDS).to_string();
        for finding in known.news(&report) {
            let is_stall = finding.rule == upgrade_stalled::RULE.name;
            let reason = if is_stall { "UpgradeStalled" } else { "UpgradeRisk" };
            let notice = cache.read(|state| {
                Notice::new(reason, finding, state.snapshot.get(&finding.object), &occasion)
            });
            events.write(notice).await;
            tokio::time::sleep(BETWEEN_EVENTS).await;
        }
    }
}

/// The findings that have been announced: the rule of each, by its identity.
#[derive(Default)]
struct Known(HashMap<String, &'static str>);

impl Known {
    /// A rule that was skipped has not lost its findings, so they are no news when it runs again.
    fn news<'a>(&mut self, report: &'a Report) -> Vec<&'a Finding> {
        let findings = report.findings.iter();
        let news = findings.clone().filter(|finding| !self.0.contains_key(&finding.identity));
        let news = news.collect();
        self.0.retain(|_, rule| report.skipped.iter().any(|skipped| skipped.rule == *rule));
        self.0.extend(findings.map(|finding| (finding.identity.clone(), finding.rule)));
        news
    }
}
