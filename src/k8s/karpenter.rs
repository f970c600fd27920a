//! Karpenter's NodePools, NodeClaims and NodeClasses. EKS Auto Mode and AKS's node
//! auto-provisioning have the same NodePools and NodeClaims, and NodeClasses of their own.
//!
//! The types are in <https://github.com/kubernetes-sigs/karpenter/tree/main/pkg/apis/v1>.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Deserializer, Serialize, de::Error};
use smol_str::SmolStr;

use super::{
    identity::{Kind, ObjectRef},
    labels::Labels,
    metered,
    placement::{NodeRequirement, Taint},
    quota::Amounts,
    wire::{Condition, StatusConditions, Wire},
};

/// The label of a node, whose value is the name of its NodePool.
pub const POOL_LABEL: &str = "karpenter.sh/nodepool";
/// The reason for which Karpenter replaces a node that runs an old image.
pub const DRIFTED: &str = "Drifted";
/// What it puts on a node in place of a cordon.
pub static DISRUPTED: Taint = Taint {
    key: SmolStr::new_static("karpenter.sh/disrupted"),
    value: SmolStr::new_static(""),
    effect: SmolStr::new_static("NoSchedule"),
};
const DEFAULT_EXPIRY: SignedDuration = SignedDuration::from_hours(720);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KarpenterPool {
    pub id: ObjectRef,
    pub class: Option<ClassRef>,
    /// What each new node gets, its pool's name included.
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub requirements: Vec<NodeRequirement>,
    /// For new nodes. Each node keeps the lifetime that it was launched with.
    pub lifetime: NodeLifetime,
    pub budgets: Vec<DisruptionBudget>,
    pub limits: Amounts,
    /// The capacity of its nodes, which is what `limits` is compared with.
    pub usage: Amounts,
    /// Set for a static pool, which has this many nodes whatever its pods need.
    pub replicas: Option<u32>,
    /// Why it launches no node.
    pub unready: Option<Condition>,
    /// Set if the nodes that it launched lately did not join.
    pub failed_registration: Option<Condition>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ClassRef {
    pub group: String,
    pub kind: String,
    pub name: String,
}

/// In seconds. `None` is for ever.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeLifetime {
    pub expires_after: Option<u32>,
    /// Its `terminationGracePeriod`: how long a drain may take before the pods are deleted.
    pub drain_limit: Option<u32>,
}

/// One of a NodePool's `spec.disruption.budgets`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DisruptionBudget {
    /// A number, or a percentage.
    #[serde(default = "ten_percent")]
    pub nodes: String,
    /// `None` stands for every reason.
    pub reasons: Option<Vec<String>>,
    /// When it begins to apply, in cron's syntax and in UTC. Without one it always applies.
    pub schedule: Option<String>,
    pub duration: Option<String>,
}

/// What Karpenter keeps of one node. A cluster has thousands, so this must stay small.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeClaim {
    pub created_at: Option<Timestamp>,
    pub lifetime: NodeLifetime,
    /// Most have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    ending: Option<Box<ClaimEnding>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClaimEnding {
    drifted_at: Option<Timestamp>,
    deleted_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeClass {
    pub id: ObjectRef,
    pub image: ImageChoice,
    pub unready: Option<Condition>,
}

/// How a NodeClass picks the image of a new node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ImageChoice {
    /// The platform picks one for the control plane's release.
    Managed,
    /// Such as `al2023@latest`: that version of that family, built for the control plane's release.
    Alias { family: String, version: String },
    /// By ids, names, tags or parameters, which know nothing of the control plane.
    Selected,
}

fn ten_percent() -> String {
    "10%".into()
}

impl DisruptionBudget {
    pub fn covers_drift(&self) -> bool {
        self.reasons.as_ref().is_none_or(|reasons| reasons.iter().any(|reason| reason == DRIFTED))
    }

    pub fn is_zero(&self) -> bool {
        self.nodes.trim_end_matches('%').parse() == Ok(0_u64)
    }
}

impl KarpenterPool {
    pub fn from_json(kind: &Kind, json: &str) -> serde_json::Result<Self> {
        let Wire { metadata, spec, status } =
            metered::from_str::<Wire<PoolSpec, PoolStatus>>(json, metered::CLUSTER_SCOPED)?;
        let Template { metadata: node_metadata, spec: claim } = spec.template;
        let id = metadata.id(kind);
        // The same default as the CRD's.
        let default_budget = DisruptionBudget {
            nodes: ten_percent(),
            reasons: None,
            schedule: None,
            duration: None,
        };
        let registration = status.conditions.get("NodeRegistrationHealthy");
        Ok(Self {
            labels: node_metadata.labels.with(POOL_LABEL, &id.name),
            id,
            lifetime: claim.lifetime(),
            class: claim.node_class_ref,
            taints: claim.taints,
            requirements: claim.requirements,
            budgets: spec.disruption.budgets.unwrap_or_else(|| vec![default_budget]),
            limits: spec.limits,
            usage: status.resources,
            replicas: spec.replicas,
            unready: why_unready(&status.conditions),
            failed_registration: registration.filter(|found| found.status == "False").cloned(),
        })
    }

    /// The budgets that count for a roll, and that have no schedule.
    pub fn standing_budgets(&self) -> impl Iterator<Item = &DisruptionBudget> {
        self.budgets.iter().filter(|budget| budget.covers_drift() && budget.schedule.is_none())
    }
}

impl NodeClaim {
    /// With the name of its node. `None` until that has joined.
    pub fn from_json(json: &str) -> serde_json::Result<Option<(String, Self)>> {
        let Wire { metadata, spec, status } =
            metered::from_str::<Wire<ClaimLifetime, ClaimStatus>>(json, metered::CLUSTER_SCOPED)?;
        let drift = status.conditions.get(DRIFTED).filter(|condition| condition.holds());
        let ending = ClaimEnding {
            drifted_at: drift.and_then(|condition| condition.last_transition_time),
            deleted_at: metadata.deletion_timestamp,
        };
        let is_ending = ending.drifted_at.is_some() || ending.deleted_at.is_some();
        let claim = Self {
            created_at: metadata.creation_timestamp,
            lifetime: spec.into(),
            ending: is_ending.then(|| ending.into()),
        };
        Ok(status.node_name.map(|node| (node, claim)))
    }

    /// Since when Karpenter has wanted to replace the node.
    pub fn drifted_at(&self) -> Option<Timestamp> {
        self.ending.as_ref()?.drifted_at
    }

    pub fn deleted_at(&self) -> Option<Timestamp> {
        self.ending.as_ref()?.deleted_at
    }
}

impl NodeClass {
    pub fn from_json(kind: &Kind, json: &str) -> serde_json::Result<Self> {
        let Wire { metadata, spec, status } = metered::from_str::<
            Wire<Option<ClassSpec>, PoolStatus>,
        >(json, metered::CLUSTER_SCOPED)?;
        let terms = spec.unwrap_or_default().ami_selector_terms;
        // An alias may not be combined with any other term.
        let alias = terms.iter().find_map(|term| term.alias.as_deref()?.split_once('@'));
        let image = match alias {
            Some((family, version)) => {
                ImageChoice::Alias { family: family.into(), version: version.into() }
            }
            None if terms.is_empty() => ImageChoice::Managed,
            None => ImageChoice::Selected,
        };
        Ok(Self { id: metadata.id(kind), image, unready: why_unready(&status.conditions) })
    }
}

/// `Ready` sums up the other conditions, and only those say what is wrong.
fn why_unready(conditions: &StatusConditions) -> Option<Condition> {
    let ready = conditions.get("Ready").filter(|ready| !ready.holds())?;
    let is_its_cause = |other: &&Condition| {
        other.r#type != "Ready" && !other.holds() && ready.message.contains(&other.r#type)
    };
    Some(conditions.iter().find(is_its_cause).unwrap_or(ready).clone())
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PoolSpec {
    template: Template,
    disruption: Disruption,
    limits: Amounts,
    replicas: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Template {
    metadata: TemplateMetadata,
    spec: TemplateSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TemplateMetadata {
    labels: Labels,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TemplateSpec {
    node_class_ref: Option<ClassRef>,
    requirements: Vec<NodeRequirement>,
    taints: Vec<Taint>,
    expire_after: Option<Period>,
    termination_grace_period: Option<Period>,
}

impl TemplateSpec {
    fn lifetime(&self) -> NodeLifetime {
        let Self { expire_after, termination_grace_period, .. } = *self;
        ClaimLifetime { expire_after, termination_grace_period }.into()
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Disruption {
    budgets: Option<Vec<DisruptionBudget>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PoolStatus {
    resources: Amounts,
    conditions: StatusConditions,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClaimLifetime {
    expire_after: Option<Period>,
    termination_grace_period: Option<Period>,
}

impl From<ClaimLifetime> for NodeLifetime {
    fn from(spec: ClaimLifetime) -> Self {
        Self {
            expires_after: spec.expire_after.unwrap_or(Period::Of(DEFAULT_EXPIRY)).seconds(),
            drain_limit: spec.termination_grace_period.and_then(Period::seconds),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClaimStatus {
    node_name: Option<String>,
    conditions: StatusConditions,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClassSpec {
    ami_selector_terms: Vec<ImageTerm>,
}

#[derive(Deserialize)]
struct ImageTerm {
    alias: Option<String>,
}

/// Such as `720h`, `1h30m0s` or `Never`.
#[derive(Clone, Copy)]
enum Period {
    Never,
    Of(SignedDuration),
}

impl Period {
    /// `None` also for one of more than 136 years.
    fn seconds(self) -> Option<u32> {
        match self {
            Self::Never => None,
            Self::Of(duration) => duration.as_secs().try_into().ok(),
        }
    }
}

impl<'de> Deserialize<'de> for Period {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        match &*String::deserialize(json)? {
            "Never" => Ok(Self::Never),
            text => text
                .parse()
                .map(Self::Of)
                .map_err(|_| D::Error::custom(format!("{text:?} is not a duration such as 720h"))),
        }
    }
}
