use crate::{
    analysis::{
        fault::Fault,
        releases::components::{components, etcd_members},
    },
    finding::{Caveat, Severity, fix::Fix},
    k8s::{
        identity::ObjectRef,
        version::{KubeVersion, Version},
    },
    knowledge::{
        providers::Provider,
        releases::{
            dropped::Dropped,
            skew::{is_on_every_node, newest_server_for},
        },
    },
    rules::{
        group::{self, Group},
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
};

pub static RULE: Rule = Rule {
    name: "version-skew",
    severity: Severity::Error,
    summary: "A component is too far from the next API server",
    what: "A kubelet or kube-proxy more than three minor releases behind the next hop, or on GKE \
           two; a controller manager, scheduler or other API server more than one behind; or any \
           of them ahead of it. A kubelet or kube-proxy that only a later hop leaves behind is a \
           warning, and so is an etcd that needs a patch release before the target's default one.",
    why: "Kubernetes supports and tests no wider skew, and kubeadm refuses to begin such an \
          upgrade.",
    example: Example::Cluster {
        bad: "The cluster goes from 1.34 to 1.35, and a node pool still runs 1.31.",
        good: "That pool was upgraded to 1.32 or later first.",
    },
    check: Check::Live(check),
};

fn check(context: &RuleContext<'_>) -> Vec<Fault> {
    let path = context.path();
    let Some((running, target)) = path.running.zip(path.target) else { return Vec::new() };
    let target = target.max(running);
    let next = path.hops().first().copied().unwrap_or(running);
    // The providers that allow less than Kubernetes does show in the server's version alone.
    let provider = Provider::of(context.view.git_version(), &[]);
    let nodes = context.view.nodes();
    let kubelets = nodes.filter_map(|(id, node)| Some((("kubelet", node.kubelet()?), id.clone())));
    let others = components(&context.view)
        .filter_map(|component| Some(((component.name, component.release?), component.pod)));
    let is_skewed = |((name, release), _): &((&str, KubeVersion), ObjectRef)| {
        // Each hop upgrades the whole control plane, but may leave the nodes.
        let last = if is_on_every_node(name) { target } else { next };
        *release > next || newest_server_for(name, *release, provider) < last
    };
    let groups = group::by_cause(context, RULE.name, kubelets.chain(others).filter(is_skewed));
    let mut faults: Vec<Fault> = groups
        .map(|((name, release), group)| skew(name, release, group, provider, running, next))
        .collect();
    faults.extend(etcd(context, running, target));
    faults
}

fn skew(
    name: &str,
    release: KubeVersion,
    group: Group,
    provider: &Provider,
    running: KubeVersion,
    next: KubeVersion,
) -> Fault {
    let state = format!("runs {name} {release}");
    if release > next {
        let message =
            format!("On {group}, {name} is {release}: newer than an API server of {next}.");
        let fix = Fix::new(format!("Take {name} back to {running} there."));
        return group.fault(state, message, fix).biting_in(next);
    }
    let newest = newest_server_for(name, release, provider);
    let on_provider = match provider.most_node_lag {
        Some(_) => format!(" on {}", provider.name),
        None => String::new(),
    };
    let bites_in = KubeVersion(newest.0.saturating_add(1)).max(next);
    let message = format!(
        "On {group}, {name} is {release}. That is supported{on_provider} with API servers up to \
         {newest}, and not with {bites_in}."
    );
    let fix = if bites_in == next {
        format!("Upgrade {name} there to {running} before the API server.")
    } else {
        format!("Upgrade {name} there on the way, before the API server gets {bites_in}.")
    };
    let caveat = Caveat::tolerable("an earlier hop can upgrade it");
    let fault = group.fault(state, message, Fix::new(fix));
    fault.biting_in(bites_in).only_a_warning_if(bites_in > next, caveat)
}

fn etcd(context: &RuleContext<'_>, from: KubeVersion, to: KubeVersion) -> Vec<Fault> {
    let steps = Dropped::between(from, to).filter_map(|(release, dropped)| match dropped {
        Dropped::Etcd { least, next } => Some((release, least, next)),
        _ => None,
    });
    let all = etcd_members(&context.view);
    let members = steps.flat_map(|step @ (_, least, _)| {
        let too_old = Version::new(least.major, least.minor, 0)..least.clone();
        let members = all.iter().filter(move |(_, version)| too_old.contains(version));
        members.map(move |(id, _)| (step, id.clone()))
    });
    let fault = |((release, least, next), group): ((KubeVersion, &Version, &str), Group)| {
        let message = format!(
            "Kubernetes {release} comes with etcd {next}, which is reached from {least} or later. \
             On {group}, etcd is older."
        );
        let fix = Fix::new(format!("Upgrade etcd to {least} or a later patch release first."));
        let caveat = Caveat::risk(
            "the installer decides when etcd is upgraded",
            "see which etcd your installer's release brings",
        );
        let fault = group.fault(format!("runs etcd before {least}"), message, fix);
        fault.biting_in(release).only_a_warning(caveat)
    };
    group::by_cause(context, RULE.name, members).map(fault).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        rules::releases::testing::{apart_from_lag, cluster, lines, node, running},
        testing::{assert_reports, audit, audit_to, merged, settings},
        verdict::Judge,
    };

    #[test]
    fn example() {
        let pool = |version| Vec::from_iter(["a", "b", "c", "d"].map(|name| node(name, version)));
        let report = |version| apart_from_lag(audit(&cluster(34, &pool(version), &[])));
        assert_reports(&RULE, &report("v1.31.4-eks-113cf36"), &report("v1.32.0"));
    }

    #[test]
    fn each_component_has_its_own_limit() {
        for (name, oldest) in [
            ("kube-proxy", 31),
            ("kube-scheduler", 33),
            ("kube-controller-manager", 33),
            ("kube-apiserver", 33),
        ] {
            let found = |minor: u32| {
                let pods = [running(&format!("{name}:v1.{minor}.0"), &[])];
                lines(&audit(&cluster(33, &[], &pods)))
            };
            let error = ["error Pod own 1.34"];
            assert_eq!(
                (found(oldest - 1), found(35)),
                (error.map(Into::into).into(), found(oldest - 1))
            );
            assert!(found(oldest).is_empty() && found(34).is_empty(), "{name}");
        }
    }

    #[test]
    fn gke_lets_a_node_lag_by_two_releases_and_eks_by_three() {
        let found = |server: &str, kubelet| {
            let mut snapshot = cluster(33, &[node("a", kubelet)], &[]);
            snapshot.git_version = Some(server.into());
            apart_from_lag(audit(&snapshot))
        };
        let report = found("v1.33.5-gke.100", "v1.31.9-gke.100");
        assert_eq!(lines(&report), ["error Node a 1.34"]);
        let message = &report.findings[0].message;
        assert!(message.contains("supported on GKE with API servers up to 1.33"), "{message}");
        assert_eq!(lines(&found("v1.33.5-gke.100", "v1.32.9-gke.100")), [""; 0]);
        assert_eq!(lines(&found("v1.33.5-eks-113cf36", "v1.31.9-eks-113cf36")), [""; 0]);
    }

    #[test]
    fn a_virtual_node_has_no_kubelet_to_lag() {
        let labelled = json!({"metadata": {"labels": {"type": "virtual-kubelet"}}});
        let nodes = [
            node("real", "v1.34.0"),
            node("aci", "v1.25.0-vk-azure-aci-1.6.2"),
            merged(node("other", "v1.15.2"), labelled),
        ];
        let report = audit(&cluster(34, &nodes, &[]));
        assert!(report.findings.is_empty(), "{:?}", report.findings);
        assert!(report.is_complete(), "{:?}", report.unchecked);
    }

    #[test]
    fn a_later_hop_warns_of_nodes_and_not_of_the_control_plane() {
        let pods = [running("kube-scheduler:v1.30.0", &[])];
        let snapshot = cluster(30, &[node("a", "v1.29.0"), node("b", "v1.27.0")], &pods);
        let to = |minor| lines(&audit_to(&snapshot, KubeVersion(minor)));
        assert_eq!(to(33), ["error Node b 1.31", "warning Node a 1.33"]);
        assert_eq!(to(30), [""; 0]);
    }

    #[test]
    fn hosted_and_finished_control_planes_are_not_this_clusters() {
        let old = || running("kube-apiserver:v1.20.0", &[]);
        let hosted = merged(old(), json!({"metadata": {"namespace": "tenant"}}));
        let finished = merged(old(), json!({"status": {"phase": "Failed"}}));
        assert_eq!(lines(&audit(&cluster(34, &[], &[hosted, finished]))), [""; 0]);
    }

    #[test]
    fn etcd_needs_its_last_patches_before_the_next_minor() {
        let found =
            |tag: &str| lines(&audit(&cluster(33, &[], &[running(&format!("etcd:{tag}"), &[])])));
        assert_eq!(found("3.5.21-0"), ["warning Pod own 1.34"]);
        assert!(found("3.5.32-0").is_empty() && found("3.6.4-0").is_empty());
    }

    #[test]
    fn exempting_the_first_node_does_not_hide_the_others() {
        let config = settings("exemptions: [{rule: version-skew, name: a, reason: retiring}]");
        let snapshot = cluster(34, &["a", "b"].map(|name| node(name, "v1.30.0")), &[]);
        let report = Judge::new(&config).audit(&snapshot);
        assert_eq!((lines(&report), report.exempted.len()), (vec!["error Node b 1.35".into()], 1));
    }
}
