//! The Plans of Rancher's system-upgrade-controller that upgrade Kubernetes. They say whether a
//! node is drained, and how many are at once.
//!
//! See `pkg/apis/upgrade.cattle.io/v1/types.go` and `pkg/upgrade/job/job.go` in
//! <https://github.com/rancher/system-upgrade-controller>.

use std::time::Duration;

use serde::Deserialize;

use super::custom_kinds::installed;
use crate::{
    cluster::{list::Paging, path, reader::Reader},
    duration::parse_duration,
    k8s::{
        identity::{Kind, ObjectRef},
        image::Image,
        labels::{Labels, Requirement, Selector, SelectorOperator},
        metered,
        placement::Toleration,
        shared::SharedList,
        wire::Wire,
    },
    knowledge::{
        platform_table::Strategy,
        pool_settings::{AtDrainLimit, DrainLimit, Evictions, NodeCount, PoolSettings},
    },
    snapshot::node_tools::{PlanJobs, UpgradePlan},
};

/// Other Plans upgrade the operating system or Rancher's agent, and say nothing of this upgrade.
const KUBERNETES_IMAGES: [&str; 2] = ["k3s-upgrade", "rke2-upgrade"];
/// The limit on a Plan's Job, as the controller's own manifest sets it.
const DEFAULT_DEADLINE_SECONDS: u64 = 900;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PlanSpec {
    node_selector: Option<Selector>,
    concurrency: u32,
    upgrade: Option<UpgradeContainer>,
    drain: Option<DrainSpec>,
    job_active_deadline_secs: Option<u64>,
    version: Option<String>,
    tolerations: SharedList<Toleration>,
    service_account_name: String,
    priority_class_name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct UpgradeContainer {
    image: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DrainSpec {
    timeout: Option<Timeout>,
    disable_eviction: bool,
    pod_selector: Option<Selector>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Timeout {
    Nanoseconds(u64),
    Text(String),
}

/// `None` if the cluster has no such kind, or they were not read.
pub async fn plans(reader: &mut Reader<'_>) -> Option<Vec<UpgradePlan>> {
    let kind = installed(reader, "upgrade.cattle.io", "Plan")?;
    let add = |plans: &mut Vec<UpgradePlan>, json: &str| {
        plans.extend(plan_in(json)?);
        Ok(())
    };
    reader.fold(&kind, (&path::all(&kind), Paging::WHOLE), add).await
}

/// `None` unless it upgrades Kubernetes on some node.
fn plan_in(json: &str) -> serde_json::Result<Option<UpgradePlan>> {
    let Wire { metadata, spec, .. }: Wire<Option<PlanSpec>> =
        metered::from_str(json, metered::NAMESPACED)?;
    let labels = metadata.labels.clone();
    let id = metadata.id(&Kind::new("upgrade.cattle.io/v1", "Plan"));
    Ok(spec.and_then(|spec| spec.into_plan(id, labels)))
}

impl PlanSpec {
    fn into_plan(self, id: ObjectRef, labels: Labels) -> Option<UpgradePlan> {
        let name = &*id.name;
        let written_image = self.upgrade?.image;
        let image = Image::parse(&written_image);
        let upgrades_kubernetes =
            KUBERNETES_IMAGES.iter().any(|known| image.name().ends_with(known));
        if !upgrades_kubernetes || self.concurrency == 0 {
            return None;
        }
        let mut settings = PoolSettings {
            source: format!("Plan {name}"),
            pool: Some(name.into()),
            strategy: Some(Strategy::None),
            unavailable: Some(NodeCount::Nodes(self.concurrency)),
            ..PoolSettings::default()
        };
        if let Some(drain) = self.drain {
            let deadline = self.job_active_deadline_secs.unwrap_or(DEFAULT_DEADLINE_SECONDS);
            settings.strategy = Some(Strategy::InPlace);
            settings.drain_limit = Some(drain.limit_within(deadline));
            settings.evictions = drain.into_evictions();
        }
        let mut nodes = self.node_selector?;
        nodes.match_expressions.push(Requirement {
            key: format!("plan.upgrade.cattle.io/{name}"),
            operator: SelectorOperator::NotIn,
            values: vec!["disabled".into()],
        });
        // The controller tags an image with the version. A channel names that only later.
        let version = self.version.map_or("v1".into(), |version| version.replace('+', "-"));
        let has_tag = image.tag.is_some() || written_image.contains('@');
        let jobs = PlanJobs {
            image: if has_tag { written_image } else { format!("{written_image}:{version}") },
            plan: id,
            labels,
            tolerations: self.tolerations,
            service_account: self.service_account_name,
            priority_class: self.priority_class_name,
        };
        Some(UpgradePlan { nodes, settings, jobs: Some(jobs) })
    }
}

impl DrainSpec {
    /// 0 means no limit, in the drain's timeout and in the Job's deadline.
    fn limit_within(&self, deadline_seconds: u64) -> DrainLimit {
        let timeout = match &self.timeout {
            Some(Timeout::Nanoseconds(nanoseconds)) => Duration::from_nanos(*nanoseconds),
            Some(Timeout::Text(text)) => parse_duration(text).unwrap_or_default(),
            None => Duration::ZERO,
        };
        let limits = [timeout.as_secs(), deadline_seconds].into_iter();
        match limits.filter(|&seconds| seconds > 0).min() {
            Some(seconds) => DrainLimit::After { seconds, then: AtDrainLimit::Fails },
            None => DrainLimit::Never,
        }
    }

    fn into_evictions(self) -> Option<Evictions> {
        if self.disable_eviction {
            Some(Evictions::None)
        } else {
            self.pod_selector.map(Evictions::Only)
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::merged;

    fn plan(fields: Value) -> Option<UpgradePlan> {
        let usual = json!({
            "concurrency": 2, "nodeSelector": {},
            "upgrade": {"image": "mirror.example/rancher/rke2-upgrade:v1.34.1-rke2r1"},
        });
        let plan = json!({"metadata": {"name": "agents"}, "spec": merged(usual, fields)});
        plan_in(&plan.to_string()).unwrap()
    }

    #[test]
    fn only_a_plan_that_upgrades_kubernetes_on_some_node_counts() {
        assert!(plan(json!({"upgrade": {"image": "rancher/system-agent"}})).is_none());
        assert!(plan(json!({"concurrency": 0})).is_none());
        assert!(plan(json!({"nodeSelector": null})).is_none());

        let UpgradePlan { nodes, settings, .. } = plan(json!({"cordon": true})).unwrap();
        assert_eq!(settings.strategy, Some(Strategy::None));
        let left_out = Labels::default().with("plan.upgrade.cattle.io/agents", "disabled");
        assert!(nodes.matches(&Labels::default()) && !nodes.matches(&left_out));
    }

    #[test]
    fn a_drain_ends_at_the_earlier_of_its_timeout_and_its_jobs_deadline() {
        let after = |seconds| DrainLimit::After { seconds, then: AtDrainLimit::Fails };
        for (fields, expected) in [
            (json!({"drain": {"force": true}}), after(900)),
            (json!({"drain": {"timeout": "5m"}}), after(300)),
            (json!({"drain": {"timeout": 60_000_000_000_u64}}), after(60)),
            (json!({"drain": {"timeout": "1h"}, "jobActiveDeadlineSecs": 1200}), after(1200)),
            (json!({"drain": {"force": true}, "jobActiveDeadlineSecs": 0}), DrainLimit::Never),
        ] {
            let settings = plan(fields.clone()).unwrap().settings;
            assert_eq!(settings.drain_limit, Some(expected), "{fields}");
            assert_eq!(settings.unavailable, Some(NodeCount::Nodes(2)));
        }
        let deleting = plan(json!({"drain": {"disableEviction": true}})).unwrap();
        assert_eq!(deleting.settings.evictions, Some(Evictions::None));
    }
}
