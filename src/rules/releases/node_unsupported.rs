use crate::{
    analysis::fault::Fault,
    finding::{
        Caveat, Severity,
        fix::{Command, Effect, Fix},
    },
    k8s::{
        karpenter::ImageChoice,
        node::Node,
        version::{KubeVersion, Version},
    },
    knowledge::{last_images::LastImage, platforms::keeps_cgroup_v1, releases::dropped::Dropped},
    rules::{
        group::{self, Group},
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
    snapshot::{
        cloud::CloudState,
        karpenter::KarpenterState,
        releases::{Kubelet, Kubelets},
        view::View,
    },
};

pub static RULE: Rule = Rule {
    name: "node-unsupported",
    severity: Severity::Error,
    summary: "A node is out of service, or cannot run the target's kubelet",
    what: "A node on cgroup v1, for a target of 1.35 or later; this takes `--read-kubelets`. A \
           node image that ends before the target. Two things are risks: Docker on the way to \
           1.24, and a container runtime whose support is planned to end with the target. A node \
           that is not Ready or is cordoned is a warning.",
    why: "The upgraded kubelet exits, so the node is drained and never comes back. A node that is \
          out of service already leaves less room for the pods of the others.",
    example: Example::Cluster {
        bad: "The cluster goes from 1.34 to 1.35, and its nodes boot with cgroup v1.",
        good: "They were replaced by nodes with cgroup v2.",
    },
    check: Check::Live(check),
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum NodeProblem {
    Dockershim(KubeVersion),
    CgroupV1(KubeVersion),
    Runtime { release: KubeVersion, name: &'static str, least: &'static Version },
    Image(&'static LastImage),
    NotReady,
    Cordoned,
}

fn check(context: &RuleContext<'_>) -> Vec<Fault> {
    let Some(target) = context.path().target else { return Vec::new() };
    let kubelets = context.view.consult::<Kubelets>();
    let nodes = context.view.nodes().filter(|(_, node)| !node.is_virtual());
    let causes = nodes.flat_map(|(id, node)| {
        let kubelet = kubelets.and_then(|kubelets| kubelets.settings.get(&*id.name));
        let image = ending_image(&context.view, node, target).map(NodeProblem::Image);
        causes(node, kubelet, target).into_iter().chain(image).map(|cause| (cause, id.clone()))
    });
    let may_keep_v1 = kubelets.is_some_and(|kubelets| kubelets.may_keep_cgroup_v1);
    let groups = group::by_cause(context, RULE.name, causes);
    groups.map(|(cause, nodes)| fault(cause, nodes, may_keep_v1)).collect()
}

fn causes(node: &Node, kubelet: Option<&Kubelet>, target: KubeVersion) -> Vec<NodeProblem> {
    let is_on_v1 = kubelet.is_some_and(|kubelet| kubelet.is_on_cgroup_v1 == Some(true));
    let is_older = |name: &str, least: &Version| {
        node.runtime().is_some_and(|(runtime, version)| runtime == name && version < *least)
    };
    let is_on_docker = node.runtime().is_some_and(|(runtime, _)| runtime == "docker");
    // A kubelet that is past a release already has been made to work there.
    let ahead = Dropped::between(node.kubelet().unwrap_or(target), target);
    let refusals = ahead.filter_map(|(release, dropped)| match dropped {
        Dropped::Dockershim if is_on_docker => Some(NodeProblem::Dockershim(release)),
        Dropped::CgroupV1 if is_on_v1 && !keeps_cgroup_v1(node) => {
            Some(NodeProblem::CgroupV1(release))
        }
        Dropped::Runtime { name, least } if is_older(name, least) => {
            Some(NodeProblem::Runtime { release, name, least })
        }
        _ => None,
    });
    let out_of_service = if !node.is_ready {
        Some(NodeProblem::NotReady)
    } else {
        node.is_cordoned.then_some(NodeProblem::Cordoned)
    };
    refusals.chain(out_of_service).collect()
}

/// A pool's definition says what the next node runs, so it comes before what this one does.
fn ending_image(view: &View<'_>, node: &Node, target: KubeVersion) -> Option<&'static LastImage> {
    let of_pool =
        view.consult::<CloudState>().and_then(|cloud| cloud.pool_of(node)?.image.as_ref());
    let last = match of_pool {
        Some(image) => LastImage::of_pool(image)?,
        None => LastImage::of_node(node)?,
    };
    let karpenter = view.consult::<KarpenterState>();
    let class = karpenter.and_then(|state| state.class_of(state.pool_of(node)?));
    // `pool-will-not-roll` judges an alias.
    let has_alias = class.is_some_and(|class| matches!(class.image, ImageChoice::Alias { .. }));
    (!has_alias && last.ends_between(node.kubelet()?, target)).then_some(last)
}

fn fault(cause: NodeProblem, nodes: Group, may_keep_v1: bool) -> Fault {
    match cause {
        NodeProblem::Dockershim(release) => {
            let message = format!(
                "Kubernetes {release} removes dockershim, through which a kubelet uses Docker. \
                 Docker runs the containers on {nodes}."
            );
            let fix = Fix::new("Move those nodes to containerd, CRI-O or cri-dockerd first.");
            let caveat = Caveat::risk(
                "a node that uses cri-dockerd reports the same runtime, and goes on working",
                "see whether the kubelet's --container-runtime-endpoint names cri-dockerd",
            );
            nodes.fault("is on dockershim", message, fix).biting_in(release).only_a_warning(caveat)
        }
        NodeProblem::CgroupV1(release) => {
            let message = format!("A kubelet of {release} exits on cgroup v1, as on {nodes}.");
            let fix = Fix::new(
                "Move to a node image with cgroup v2. To put that off, set failCgroupV1: false in \
                 the kubelets' configuration; unless kubeadm keeps that, exempt those nodes too.",
            );
            let caveat = Caveat::tolerable("kube-system/kubelet-config sets failCgroupV1: false");
            let fault = nodes.fault("is on cgroup v1", message, fix);
            fault.biting_in(release).only_a_warning_if(may_keep_v1, caveat)
        }
        NodeProblem::Runtime { release, name, least } => {
            let message = format!(
                "A kubelet of {release} is to need {name} {least} or later, unlike that on {nodes}."
            );
            let fix = Fix::new(format!("Upgrade {name} there first."));
            let caveat = Caveat::risk(
                "that is only planned, and has been put off before",
                "read that release's notes",
            );
            let fault = nodes.fault(format!("runs {name} before {least}"), message, fix);
            fault.biting_in(release).only_a_warning(caveat)
        }
        NodeProblem::Image(LastImage { name, gone_from, successor, .. }) => {
            let message = format!("There is no {name} image of {gone_from}, to roll {nodes} to.");
            let fix = Fix::new(format!("Move those nodes to {successor} first."));
            nodes.fault("has an image that ends", message, fix).biting_in(*gone_from)
        }
        NodeProblem::NotReady => {
            let message = format!("Not Ready: {nodes}. A drain waits for ever on pods there.");
            let fix = Fix::new("Mend or remove each such node. ")
                .run(Command::describe(nodes.first()))
                .say(" says why it is not Ready.");
            nodes.fault("is not Ready", message, fix).only_a_warning(Caveat::Advisory)
        }
        NodeProblem::Cordoned => {
            let message = format!("Cordoned already: {nodes}. Evicted pods cannot go there.");
            let uncordon = ["kubectl", "uncordon", &nodes.first().name];
            let fix = Fix::new("Finish the work on each such node, and run ")
                .run(Command::new(Effect::NeedsDecision, uncordon))
                .say(".");
            nodes.fault("is cordoned", message, fix).only_a_warning(Caveat::Advisory)
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        finding::report::{Report, Verdict},
        rules::releases::testing::{cluster, lines, node},
        snapshot::releases::Kubelet,
        testing::{assert_reports, audit, audit_to, merged, observing},
    };

    fn on_cgroups(minor: u32, is_v1: bool, may_keep_cgroup_v1: bool) -> Report {
        let nodes = ["a", "b"].map(|name| node(name, &format!("v1.{minor}.0")));
        let kubelet = Kubelet { is_on_cgroup_v1: Some(is_v1), ..Kubelet::default() };
        let settings = ["a", "b"].map(|name| (name.into(), kubelet.clone())).into();
        audit(&observing(cluster(minor, &nodes, &[]), Kubelets { settings, may_keep_cgroup_v1 }))
    }

    #[test]
    fn example() {
        assert_reports(&RULE, &on_cgroups(34, true, false), &on_cgroups(34, false, false));
    }

    #[test]
    fn cgroup_v1_counts_on_the_hop_to_1_35_alone_and_can_be_opted_into() {
        assert_eq!(lines(&on_cgroups(33, true, false)), [""; 0]);
        assert_eq!(lines(&on_cgroups(35, true, false)), [""; 0]);
        assert_eq!(lines(&on_cgroups(34, true, true)), ["warning Node a 1.35"]);
    }

    #[test]
    fn a_node_image_that_ends_counts_from_its_first_missing_release() {
        let on = |image: &str, minor| {
            let fields = json!({
                "metadata": {"labels": {"eks.amazonaws.com/nodegroup": "a"}},
                "status": {"nodeInfo": {"osImage": image}},
            });
            let node = merged(node("a", &format!("v1.{minor}.0")), fields);
            lines(&audit(&cluster(minor, &[node], &[])))
        };
        assert_eq!(on("Amazon Linux 2", 32), ["error Node a 1.33"]);
        assert!(on("Amazon Linux 2", 31).is_empty() && on("Amazon Linux 2023.6", 32).is_empty());
    }

    #[test]
    fn an_image_ends_under_whatever_rolls_the_node_and_only_on_its_own_platform() {
        let gone_from = |label: (&str, &str), suffix: &str, image: &str| {
            let fields = json!({
                "metadata": {"labels": {label.0: label.1}},
                "status": {"nodeInfo": {"osImage": image}},
            });
            let node = merged(node("a", &format!("v1.32.0{suffix}")), fields);
            let report = audit_to(&cluster(32, &[node], &[]), KubeVersion(39));
            let mut findings = report.findings.into_iter();
            let ending = findings.find(|finding| finding.rule == RULE.name && finding.is_error());
            ending.map(|finding| finding.release.unwrap().0)
        };
        let on_aks = ("kubernetes.azure.com/agentpool", "a");
        let sku = |name| ("kubernetes.azure.com/os-sku-requested", name);
        for (label, suffix, image, expected) in [
            (("karpenter.sh/nodepool", "a"), "-eks-113cf36", "Amazon Linux 2", Some(33)),
            (("kops.k8s.io/instancegroup", "a"), "", "Amazon Linux 2", None),
            (on_aks, "", "Windows Server 2019 Datacenter", Some(33)),
            (on_aks, "", "Windows Server 2022 Datacenter", Some(37)),
            (("kubernetes.io/os", "windows"), "", "Windows Server 2019 Datacenter", None),
            (sku("Ubuntu2204"), "", "Ubuntu 22.04.5 LTS", Some(37)),
            (sku("AzureLinux3"), "", "Microsoft Azure Linux 3.0", Some(37)),
            (sku("Ubuntu2404"), "", "Ubuntu 24.04.2 LTS", Some(39)),
            (sku("Ubuntu"), "", "Ubuntu 22.04.5 LTS", None),
        ] {
            assert_eq!(gone_from(label, suffix, image), expected, "{label:?} {image}");
        }
    }

    #[test]
    fn a_planned_end_of_a_runtime_is_a_warning() {
        let on = |name: &str, major, target| {
            let status =
                json!({"nodeInfo": {"containerRuntimeVersion": format!("{name}://{major}.7.0")}});
            let snapshot =
                cluster(37, &[merged(node("a", "v1.37.0"), json!({"status": status}))], &[]);
            lines(&audit_to(&snapshot, KubeVersion(target)))
        };
        assert_eq!(on("containerd", 1, 38), ["warning Node a 1.38"]);
        let others = [on("containerd", 1, 37), on("containerd", 2, 38), on("cri-o", 1, 38)];
        assert_eq!(others.concat(), [""; 0]);
    }

    #[test]
    fn dockershim_is_named_on_the_hop_to_1_24_which_lies_before_the_tables() {
        let on = |runtime: &str, minor| {
            let status = json!({"nodeInfo": {"containerRuntimeVersion": runtime}});
            let node = merged(node("a", &format!("v1.{minor}.5")), json!({"status": status}));
            audit(&cluster(minor, &[node], &[]))
        };
        let report = on("docker://20.10.5", 23);
        assert_eq!(lines(&report), ["warning Node a 1.24"]);
        assert!(report.findings[0].message.contains("removes dockershim"));
        for report in [on("containerd://1.6.4", 23), on("docker://20.10.5", 28)] {
            assert_eq!((lines(&report), report.verdict()), (vec![], Verdict::CannotTell));
        }
        assert_eq!(on("docker://20.10.5", 29).verdict(), Verdict::Safe);
    }

    #[test]
    fn nodes_out_of_service_are_warnings() {
        let cordoned =
            |name| merged(node(name, "v1.34.0"), json!({"spec": {"unschedulable": true}}));
        let nodes =
            [merged(cordoned("down"), json!({"status": {"conditions": []}})), cordoned("parked")];
        assert_eq!(
            lines(&audit(&cluster(34, &nodes, &[]))),
            ["warning Node down", "warning Node parked"]
        );
    }
}
