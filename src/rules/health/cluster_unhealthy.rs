use std::collections::BTreeMap;

use jiff::SignedDuration;

use crate::{
    analysis::{
        fault::Fault,
        node_services::{DownService, down_for},
        workloads,
    },
    finding::{
        Caveat, Severity,
        fix::{Command, Fix},
    },
    rules::{
        group,
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
    text::list,
};

const GRACE: SignedDuration = SignedDuration::from_mins(5);

pub static RULE: Rule = Rule {
    name: "cluster-unhealthy",
    severity: Severity::Error,
    summary: "The CNI, kube-proxy or DNS is down, or a node is under pressure",
    what: "A pod of the CNI, of kube-proxy or of a node's DNS cache has not been ready for five \
           minutes, on a node whose kubelet reports; or no pod of the cluster's DNS has. A node \
           under memory, disk or PID pressure is a warning.",
    why: "The roll moves pods onto that node, where they get no address or reach no Service. Their \
          budgets then stall the next drain.",
    example: Example::Cluster {
        bad: "kube-proxy crashes on one node.",
        good: "it is ready again, or has only just been restarted.",
    },
    check: Check::Live(check),
};

fn check(context: &RuleContext<'_>) -> Vec<Fault> {
    let mut faults = down_services(context);
    faults.extend(nodes_under_pressure(context));
    faults
}

/// One fault for each workload, whatever the number of its nodes.
fn down_services(context: &RuleContext<'_>) -> Vec<Fault> {
    let mut by_workload: BTreeMap<_, Vec<DownService<'_>>> = BTreeMap::new();
    for down in down_for(context, GRACE) {
        let workload = workloads::of_pod(&context.view, down.set, down.pod);
        by_workload.entry(workload).or_default().push(down);
    }
    let faults = by_workload.iter().filter_map(|(workload, down_pods)| {
        let DownService { service, set, pod } = down_pods.first()?;
        let cause = pod.waits_for().map(|words| format!(": \"{words}\"")).unwrap_or_default();
        let nodes = list(down_pods.iter().map(|down| down.pod.node().unwrap_or("no node")), 3);
        let message =
            format!("{workload}, which is {}, is not ready on {nodes}{cause}.", service.name());
        let fix = Fix::new("Mend it first; start with ").run(Command::describe(&set.id_of(pod)));
        Some(Fault::new(workload, "is down", message, fix.say(".")))
    });
    faults.collect()
}

/// One fault for each sort of pressure.
fn nodes_under_pressure(context: &RuleContext<'_>) -> Vec<Fault> {
    let nodes_by_pressure = context.view.nodes().flat_map(|(id, node)| {
        let pressures = node.trouble.iter().flat_map(|trouble| &trouble.pressures);
        pressures.map(|pressure| (pressure, id.clone()))
    });
    let faults = group::by_cause(context, RULE.name, nodes_by_pressure).map(|(pressure, nodes)| {
        let message = format!("{pressure} keeps evicted pods off {nodes}.");
        let fix = Fix::new("Free that resource; start with ").run(Command::describe(nodes.first()));
        let fault = nodes.fault(format!("has {pressure}"), message, fix.say("."));
        fault.only_a_warning(Caveat::Advisory)
    });
    faults.collect()
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::{
        finding::report::Report,
        testing::{assert_reports, audit, live, verdicts},
    };

    const PROXY: &str = "k8s-app: kube-proxy}, ownerReferences: [{apiVersion: apps/v1, kind: \
                         DaemonSet, name: kube-proxy, controller: true}]";
    const DNS: &str = "k8s-app: kube-dns}, ownerReferences: [{apiVersion: apps/v1, kind: \
                       ReplicaSet, name: dns, controller: true}]";

    /// Each pod has been unready for so many minutes, or is ready.
    fn cluster(conditions: &str, pods: &[(&str, Option<i64>)]) -> Report {
        let mut yaml = format!(
            "apiVersion: v1
kind: Node
metadata: {{name: a}}
status: {{nodeInfo: {{kubeletVersion: v1.34.3}}, conditions: [{conditions}]}}"
        );
        for (nth, (labels, minutes)) in pods.iter().enumerate() {
            let since = Timestamp::now() - SignedDuration::from_mins(minutes.unwrap_or(0));
            let ready = if minutes.is_some() { "False" } else { "True" };
            yaml += &format!(
                "
---
apiVersion: v1
kind: Pod
metadata: {{namespace: kube-system, name: p{nth}, labels: {{{labels}}}
spec: {{nodeName: a, containers: [{{name: main, image: 'kube-proxy:v1.34.3'}}]}}
status:
  conditions: [{{type: Ready, status: '{ready}', lastTransitionTime: '{since}'}}]
  containerStatuses: [{{name: main, state: {{waiting: {{reason: CrashLoopBackOff}}}}}}]"
            );
        }
        let mut report = audit(&live(&yaml));
        report.findings.retain(|finding| finding.rule == RULE.name);
        report
    }

    const READY: &str = "{type: Ready, status: 'True'}";

    #[test]
    fn example() {
        assert_reports(
            &RULE,
            &cluster(READY, &[(PROXY, Some(9))]),
            &cluster(READY, &[(PROXY, Some(1))]),
        );
    }

    #[test]
    fn a_dead_node_and_one_of_two_dns_pods_are_no_error() {
        assert!(cluster("{type: Ready, status: Unknown}", &[(PROXY, Some(9))]).findings.is_empty());
        assert!(cluster(READY, &[(DNS, Some(9)), (DNS, None)]).findings.is_empty());
        assert_eq!(
            verdicts(&cluster(READY, &[(DNS, Some(9)), (DNS, Some(9))])),
            ["cluster-unhealthy=error"]
        );
        let pressed = format!("{READY}, {{type: DiskPressure, status: 'True'}}");
        assert_eq!(verdicts(&cluster(&pressed, &[])), ["cluster-unhealthy=warning"]);
    }
}
