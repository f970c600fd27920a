//! Prometheus metrics. Labels come from fixed sets, but for the names of workload clusters,
//! namespaces and teams.

use std::sync::{Mutex, PoisonError};

use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Metric, Registry},
};

use super::team_series::{MOST_NAMED, TeamCounts, TeamSeries};
use crate::{
    cluster::cache::State,
    finding::{
        Severity,
        report::{Report, Verdict},
    },
    k8s::identity::Kind,
    rules,
};

type Labels<const N: usize> = [(&'static str, &'static str); N];
type ByCluster = Family<[(&'static str, String); 2], Gauge>;

pub struct Metrics {
    registry: Registry,
    reviews: Family<Labels<2>, Counter>,
    review_findings: Family<Labels<2>, Counter>,
    holds: Family<Labels<1>, Counter>,
    upgrade_ready: ByCluster,
    upgrade_errors: ByCluster,
    upgrade_risks: ByCluster,
    team_findings: Family<[(&'static str, String); 5], Gauge>,
    /// Of this cluster's background audits.
    own_team_counts: Mutex<TeamCounts>,
    /// The families with names are filled anew for each scrape.
    rendering: Mutex<()>,
    pub review_seconds: Histogram,
    findings: Family<Labels<2>, Gauge>,
    skipped_rules: Gauge,
    pub audited_at: Gauge,
    pub certificate_expiry: Gauge,
    /// 1 while the live policies are those that the view gives, however old the view is.
    pub policies_applied: Gauge,
    policies_current: Gauge,
    objects: Family<Labels<1>, Gauge>,
    stale_watches: Gauge,
    lists: Counter,
}

fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("upgate");
        let review_seconds = Histogram::new(exponential_buckets(0.0005, 4.0, 8));
        registry.register(
            "review_duration_seconds",
            "Time from a review's headers to its answer",
            review_seconds.clone(),
        );
        let metrics = Self {
            reviews: add(&mut registry, "reviews", "Reviews answered"),
            review_findings: add(&mut registry, "review_findings", "Findings in reviews"),
            holds: add(&mut registry, "holds", "Writes that ask for another version"),
            upgrade_ready: add(
                &mut registry,
                "upgrade_ready",
                "1 if the last audit for the target was complete, and found no error",
            ),
            upgrade_errors: add(&mut registry, "upgrade_errors", "Errors in that audit"),
            upgrade_risks: add(&mut registry, "upgrade_risks", "Risks in that audit"),
            team_findings: add(
                &mut registry,
                "team_findings",
                "Findings of the last audits, by namespace and team",
            ),
            own_team_counts: Mutex::default(),
            rendering: Mutex::default(),
            findings: add(&mut registry, "findings", "Findings of the background audit"),
            skipped_rules: add(
                &mut registry,
                "audit_skipped_rules",
                "Rules that the background audit could not run",
            ),
            audited_at: add(
                &mut registry,
                "audit_timestamp_seconds",
                "When the last background audit began",
            ),
            certificate_expiry: add(
                &mut registry,
                "certificate_expiry_timestamp_seconds",
                "When the served certificate expires",
            ),
            policies_current: add(
                &mut registry,
                "policies_current",
                "1 if both admission policies are bound and up to date",
            ),
            objects: add(&mut registry, "view_objects", "Objects in the view"),
            stale_watches: add(&mut registry, "view_stale_watches", "Watches that are down"),
            lists: add(&mut registry, "view_lists", "Completed lists of a watched kind"),
            policies_applied: Gauge::default(),
            review_seconds,
            registry,
        };
        metrics.start_counters();
        metrics
    }

    /// A series that first appears at 1 shows no increase, so the first denial would be missed.
    fn start_counters(&self) {
        for kind in Kind::watched() {
            for verdict in ["allowed", "warned", "denied", "would-deny", "unjudged"] {
                self.reviews
                    .get_or_create(&[("kind", kind.name()), ("verdict", verdict)])
                    .inc_by(0);
            }
        }
        for verdict in ["allowed", "refused"] {
            self.reviews.get_or_create(&[("kind", ""), ("verdict", verdict)]).inc_by(0);
        }
        for outcome in ["held", "would-hold", "overridden", "warned", "passed"] {
            self.holds.get_or_create(&[("outcome", outcome)]).inc_by(0);
        }
        for rule in rules::all() {
            for outcome in ["warned", "denied", "would-deny", "exempted"] {
                let labels = [("rule", rule.name), ("outcome", outcome)];
                self.review_findings.get_or_create(&labels).inc_by(0);
            }
        }
    }

    pub fn count_review(&self, kind: &'static str, verdict: &'static str) {
        self.reviews.get_or_create(&[("kind", kind), ("verdict", verdict)]).inc();
    }

    pub fn count_hold(&self, outcome: &'static str) {
        self.holds.get_or_create(&[("outcome", outcome)]).inc();
    }

    pub fn count_finding(&self, rule: &'static str, outcome: &'static str) {
        self.review_findings.get_or_create(&[("rule", rule), ("outcome", outcome)]).inc();
    }

    /// A rule that could not run keeps its last counts, so that its alert is not silenced.
    pub fn set_findings(&self, report: &Report) {
        for rule in rules::all() {
            let is_skipped = report.skipped.iter().any(|skipped| skipped.rule == rule.name);
            for severity in [Severity::Error, Severity::Warning] {
                let count = report
                    .findings
                    .iter()
                    .filter(|finding| finding.rule == rule.name && finding.severity == severity)
                    .count();
                let labels = [("rule", rule.name), ("severity", severity.name())];
                let gauge = self.findings.get_or_create(&labels);
                if !is_skipped {
                    set(&gauge, count);
                }
            }
        }
        set(&self.skipped_rules, report.skipped.len());
        self.own_team_counts.lock().unwrap_or_else(PoisonError::into_inner).update(report);
    }

    fn set_team_findings(&self, counts: TeamCounts) {
        self.team_findings.clear();
        for (TeamSeries { severity, cluster, rule, namespace, team }, count) in counts.0 {
            let labels = [
                ("workload_cluster", cluster),
                // Prometheus gives every series the `namespace` of the gate's own pod.
                ("workload_namespace", namespace),
                ("team", team),
                ("rule", rule.into()),
                ("severity", severity.name().into()),
            ];
            set(&self.team_findings.get_or_create(&labels), count);
        }
    }

    fn set_readiness(&self, cluster: &str, report: Option<&Report>) {
        let target = report.and_then(|report| report.audited.as_ref()?.target);
        let target = target.map(|target| target.to_string()).unwrap_or_default();
        let labels = [("workload_cluster", cluster.into()), ("target", target)];
        let is_ready = report
            .is_some_and(|report| matches!(report.verdict(), Verdict::Safe | Verdict::AtRisk));
        self.upgrade_ready.get_or_create(&labels).set(is_ready.into());
        if let Some(report) = report {
            set(&self.upgrade_errors.get_or_create(&labels), report.count(Severity::Error));
            set(&self.upgrade_risks.get_or_create(&labels), report.risks().count());
        }
    }

    /// `clusters` has each one's name, and its report unless its audit failed. This cluster's
    /// name is empty.
    pub fn render<'a>(
        &self,
        state: &State,
        clusters: impl Iterator<Item = (&'a str, Option<&'a Report>)>,
        may_know_names: bool,
    ) -> String {
        let _alone = self.rendering.lock().unwrap_or_else(PoisonError::into_inner);
        self.upgrade_ready.clear();
        self.upgrade_errors.clear();
        self.upgrade_risks.clear();
        let mut counts =
            self.own_team_counts.lock().unwrap_or_else(PoisonError::into_inner).clone();
        for (cluster, report) in clusters {
            self.set_readiness(cluster, report);
            if let Some(report) = report
                && !cluster.is_empty()
            {
                counts.add(cluster, report);
            }
        }
        self.set_team_findings(counts.with_names_in(if may_know_names { MOST_NAMED } else { 0 }));
        for kind in Kind::watched() {
            set(
                &self.objects.get_or_create(&[("kind", kind.name())]),
                state.snapshot.all(kind).count(),
            );
        }
        let is_current = self.policies_applied.get() == 1 && state.stale.is_empty();
        self.policies_current.set(is_current.into());
        set(&self.stale_watches, state.stale.len());
        self.lists.inner().store(state.lists, std::sync::atomic::Ordering::Relaxed);
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).ok();
        text
    }
}

fn set(gauge: &Gauge, count: usize) {
    gauge.set(count.try_into().unwrap_or(i64::MAX));
}
