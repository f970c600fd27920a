//! EKS, through `aws`.

mod answers;

use std::collections::BTreeSet;

use futures::{future::join_all, join};

use self::answers::{
    AddonAnswer, AddonNames, AddonVersionsAnswer, AssumedRole, ClusterAnswer, ClusterVersions,
    Insights, NodeGroup, NodeGroupAnswer, NodeGroupNames, Subnet, Subnets,
};
use super::{
    asker::{Asker, CloudCall, CloudDepth, CloudProgram, Flag},
    values::ANOTHER_CLUSTER,
};
use crate::{
    cluster::kubeconfig_entry::KubeconfigEntry,
    snapshot::cloud::{CloudState, ManagedAddon},
};

const EVERYTHING: &str = "EKS's settings and health";
const NODE_GROUPS: &str = "the node groups' settings and health";
const ADDONS: &str = "EKS's managed add-ons";

const ASSUME_ROLE: CloudCall =
    CloudCall { words: "sts assume-role", permission: "sts:AssumeRole", subject: EVERYTHING };
const DESCRIBE_CLUSTER: CloudCall = CloudCall {
    words: "eks describe-cluster",
    permission: "eks:DescribeCluster",
    subject: EVERYTHING,
};
const LIST_NODE_GROUPS: CloudCall = CloudCall {
    words: "eks list-nodegroups",
    permission: "eks:ListNodegroups",
    subject: NODE_GROUPS,
};
const DESCRIBE_NODE_GROUP: CloudCall = CloudCall {
    words: "eks describe-nodegroup",
    permission: "eks:DescribeNodegroup",
    subject: NODE_GROUPS,
};
const DESCRIBE_SUBNETS: CloudCall = CloudCall {
    words: "ec2 describe-subnets",
    permission: "ec2:DescribeSubnets",
    subject: "free addresses",
};
const LIST_ADDONS: CloudCall =
    CloudCall { words: "eks list-addons", permission: "eks:ListAddons", subject: ADDONS };
const DESCRIBE_ADDON: CloudCall =
    CloudCall { words: "eks describe-addon", permission: "eks:DescribeAddon", subject: ADDONS };
const DESCRIBE_ADDON_VERSIONS: CloudCall = CloudCall {
    words: "eks describe-addon-versions",
    permission: "eks:DescribeAddonVersions",
    subject: ADDONS,
};
const LIST_INSIGHTS: CloudCall = CloudCall {
    words: "eks list-insights",
    permission: "eks:ListInsights",
    subject: "EKS's upgrade insights",
};
const DESCRIBE_CLUSTER_VERSIONS: CloudCall = CloudCall {
    words: "eks describe-cluster-versions",
    permission: "eks:DescribeClusterVersions",
    subject: "the releases that EKS offers",
};

#[derive(Clone, Debug)]
pub struct EksCluster {
    name: String,
    /// `None` leaves it to the profile.
    region: Option<String>,
}

/// `aws eks update-kubeconfig` and eksctl both make `aws eks get-token` the credential plugin:
/// <https://github.com/aws/aws-cli/blob/develop/awscli/customizations/eks/update_kubeconfig.py>.
/// A wrapper around it, such as aws-vault, signs in by means that upgate could not repeat.
pub fn recognise(entry: &KubeconfigEntry) -> Option<EksCluster> {
    if !(entry.runs("aws") && entry.has_argument("eks") && entry.has_argument("get-token")) {
        return None;
    }
    // The plugin's `--region` only says where its token is signed, so the ARN comes first.
    let region = match Vec::from_iter(entry.cluster_name.split(':'))[..] {
        ["arn", _partition, "eks", region, _account, _resource] => Some(region),
        _ => entry.flag("--region"),
    };
    Some(EksCluster { name: entry.flag("--cluster-name")?.into(), region: region.map(Into::into) })
}

pub async fn read(
    asker: &Asker,
    entry: &KubeconfigEntry,
    cluster: &EksCluster,
    depth: CloudDepth,
) -> Option<CloudState> {
    let program = signed_in(asker, entry, cluster).await?;
    let eks = Eks { asker, program: &program, cluster: &cluster.name };
    let name = [Flag::new("--name", &cluster.name)];
    let described = asker.ask::<ClusterAnswer>(&program, &DESCRIBE_CLUSTER, &name).await?.cluster;
    if !described.endpoint.as_deref().is_some_and(|endpoint| entry.leads_to(endpoint)) {
        asker.note(&program, &DESCRIBE_CLUSTER, ANOTHER_CLUSTER);
        return None;
    }

    let mut state = described.state(&cluster.name);
    state.place = place(entry, cluster);
    if depth == CloudDepth::Pools {
        state.pools = eks.node_groups().await.iter().map(|group| group.pool(&[])).collect();
        return Some(state);
    }
    let groups_and_subnets = async {
        let groups = eks.node_groups().await;
        let of_groups = groups.iter().flat_map(|group| &group.subnets);
        let subnets = eks.subnets(of_groups.chain(described.subnets()).collect()).await;
        (groups, subnets)
    };
    let of_cluster = [eks.of_cluster()];
    let ((groups, subnets), addons, insights, versions) = join!(
        groups_and_subnets,
        eks.addons(),
        asker.ask::<Insights>(&program, &LIST_INSIGHTS, &of_cluster),
        asker.ask::<ClusterVersions>(&program, &DESCRIBE_CLUSTER_VERSIONS, &[]),
    );
    state.pools = groups.iter().map(|group| group.pool(&subnets)).collect();
    if described.has_ipv6_pods() {
        let ranges = state.pools.iter_mut().flat_map(|pool| &mut pool.address_ranges);
        ranges.for_each(|range| range.may_serve_pods = false);
    }
    state.control_plane_addresses = described.control_plane_addresses(&subnets);
    state.addons = addons;
    state.opinions = insights.map(Insights::opinions).unwrap_or_default();
    if let Some(versions) = versions {
        state.support = versions.support();
        state.offered = Some(state.support.keys().copied().collect());
    }
    Some(state)
}

fn place(entry: &KubeconfigEntry, cluster: &EksCluster) -> Vec<String> {
    let in_environment = entry.environment.get("AWS_PROFILE").map(String::as_str);
    let profile = entry.flag("--profile").or(in_environment);
    let flags = [("--region", cluster.region.as_deref()), ("--profile", profile)];
    let known = flags.into_iter().filter_map(|(name, value)| Some([name, value?]));
    known.flatten().map(String::from).collect()
}

/// `aws` with the profile and the role that the credential plugin uses.
async fn signed_in(
    asker: &Asker,
    entry: &KubeconfigEntry,
    cluster: &EksCluster,
) -> Option<CloudProgram> {
    let mut program = CloudProgram {
        name: "aws",
        path: entry.command.clone(),
        flags: vec![Flag::new("--output", "json")],
        environment: entry.environment.clone(),
        settings: &[("AWS_PAGER", ""), ("AWS_CLI_AUTO_PROMPT", "off")],
        refusal_signs: &["AccessDenied", "UnauthorizedOperation", "is not authorized to perform"],
    };
    program.flags.extend(cluster.region.iter().map(|region| Flag::new("--region", region)));
    let profile = entry.flag("--profile");
    let mut as_profile = program.clone();
    as_profile.flags.extend(profile.map(|profile| Flag::new("--profile", profile)));
    let Some(role) = entry.flag("--role-arn").or(entry.flag("--role")) else {
        return Some(as_profile);
    };

    // Only `get-token` has a flag for a role, so it is assumed here, for as short as can be.
    let flags = [
        Flag::new("--role-arn", role),
        Flag::new("--role-session-name", "upgate"),
        Flag::new("--duration-seconds", "900"),
    ];
    let assumed: AssumedRole = asker.ask(&as_profile, &ASSUME_ROLE, &flags).await?;
    // Credentials in the environment win over AWS_PROFILE, but would lose to `--profile`.
    program.environment.extend(profile.map(|profile| ("AWS_PROFILE".into(), profile.into())));
    program.environment.extend(assumed.environment());
    Some(program)
}

struct Eks<'a> {
    asker: &'a Asker,
    program: &'a CloudProgram,
    cluster: &'a str,
}

impl Eks<'_> {
    fn of_cluster(&self) -> Flag {
        Flag::new("--cluster-name", self.cluster)
    }

    async fn node_groups(&self) -> Vec<NodeGroup> {
        let flags = [self.of_cluster()];
        let names: Option<NodeGroupNames> =
            self.asker.ask(self.program, &LIST_NODE_GROUPS, &flags).await;
        let names = names.map(|names| names.nodegroups).unwrap_or_default();
        let groups = join_all(names.iter().map(|name| self.node_group(name))).await;
        groups.into_iter().flatten().collect()
    }

    async fn node_group(&self, name: &str) -> Option<NodeGroup> {
        let flags = [self.of_cluster(), Flag::new("--nodegroup-name", name)];
        let answer: NodeGroupAnswer =
            self.asker.ask(self.program, &DESCRIBE_NODE_GROUP, &flags).await?;
        Some(answer.nodegroup)
    }

    async fn subnets(&self, ids: BTreeSet<&String>) -> Vec<Subnet> {
        if ids.is_empty() {
            return Vec::new();
        }
        // With `--subnet-ids`, one subnet that has been deleted would fail the whole call.
        let ids = Vec::from_iter(ids.into_iter().map(String::as_str)).join(",");
        let flags = [Flag::new("--filters", format!("Name=subnet-id,Values={ids}"))];
        let answer: Option<Subnets> = self.asker.ask(self.program, &DESCRIBE_SUBNETS, &flags).await;
        answer.map(|answer| answer.subnets).unwrap_or_default()
    }

    async fn addons(&self) -> Vec<ManagedAddon> {
        let flags = [self.of_cluster()];
        let names: Option<AddonNames> = self.asker.ask(self.program, &LIST_ADDONS, &flags).await;
        let names = names.map(|names| names.addons).unwrap_or_default();
        let addons = join_all(names.iter().map(|name| self.addon(name))).await;
        addons.into_iter().flatten().collect()
    }

    /// The versions for every release are asked for, so that a saved file serves any target.
    async fn addon(&self, name: &str) -> Option<ManagedAddon> {
        let named = [Flag::new("--addon-name", name)];
        let installed = [self.of_cluster(), Flag::new("--addon-name", name)];
        let (installed, versions) = join!(
            self.asker.ask::<AddonAnswer>(self.program, &DESCRIBE_ADDON, &installed),
            self.asker.ask::<AddonVersionsAnswer>(self.program, &DESCRIBE_ADDON_VERSIONS, &named),
        );
        Some(installed?.addon.among(&versions.unwrap_or_default()))
    }
}
