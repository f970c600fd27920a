use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::faults::{self, refused_steps};
use super::installer_pods::{self, allow_privileged_pods, lift_taint};
use crate::{
    analysis::{
        fault::Fault,
        installer,
        installer_pods::blocked,
        refusers,
        webhooks::{
            remedy::{Remedy, sparing_the_writer_of},
            webhook_rule::WebhookRule,
        },
    },
    finding::fix::{Command, Effect, FieldEdit, Fix, ManifestEdit, Patch},
    k8s::{
        admission_policy::AdmissionPolicy,
        identity::{Kind, ObjectRef},
        refusal::RefusalCause,
    },
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
    snapshot::rehearsal::{InstallerStep, RefusedStep},
};

pub static RULE: Rule = Rule {
    name: WebhookRule::Installer.name(),
    severity: WebhookRule::Installer.severity(),
    summary: "The installer cannot finish its upgrade",
    what: "On a cluster that kubeadm upgrades: a policy, webhook, quota, limit range or Pod \
           Security level that refuses one of kubeadm's writes, the pod of its health check or of \
           an add-on, or a mirror pod of the control plane. Only `--rehearse` finds those. Every \
           audit finds a mirror pod that is missing, and taints that keep the health check off \
           every node. On k3s and RKE2: a Plan whose pods Pod Security refuses, or that does not \
           tolerate a taint of its nodes; `--rehearse` tries such a pod too. The controller that \
           carries out the upgrade, as for Plans, Karpenter or OpenShift, is scaled to zero or has \
           no node for its next pod. OpenShift's machine-config daemon is refused, or is missing \
           from a node.",
    why: "`kubeadm upgrade apply` fails in its preflight checks, rolls back after five minutes, \
          or stops with the control plane already upgraded. Other installers wait at the node \
          on which their pod does not run.",
    example: Example::Cluster {
        bad: "a policy wants an `owner` label on every DaemonSet. kubeadm writes kube-proxy anew, \
              without the label that you gave it.",
        good: "a match condition spares kubeadm's user in `kube-system`.",
    },
    check: Check::Live(check),
};

fn check(context: &RuleContext<'_>) -> Vec<Fault> {
    let view = &context.view;
    let mut by_refuser: BTreeMap<ObjectRef, Vec<&RefusedStep>> = BTreeMap::new();
    for step in refused_steps::all(context) {
        let cause = &step.refusal.cause;
        let refuser = cause.policy().or_else(|| refusers::refuser(view, cause, &step.namespace));
        let unnamed = if step.step == InstallerStep::PlanPod { "admission" } else { "kubeadm" };
        let refuser = refuser.unwrap_or_else(|| ObjectRef::global(Kind::CLUSTER, unnamed));
        by_refuser.entry(refuser).or_default().push(step);
    }
    let mut faults = Vec::new();
    for (refuser, steps) in by_refuser {
        match view.get(&refuser).filter(|object| !object.webhooks().is_empty()) {
            Some(object) => faults.extend(faults::of_rule(context, object, WebhookRule::Installer)),
            None => faults.extend(refused_steps::fault(
                &refuser,
                &steps,
                fix(context, &refuser, &steps),
            )),
        }
    }
    faults.extend(installer::missing_mirrors(view).into_iter().map(missing_mirrors));
    faults.extend(installer::taint_against_health_check(view).map(tainted));
    faults.extend(blocked(context).into_iter().map(installer_pods::fault));
    faults
}

/// An installer's objects cannot be edited, so it is always the refuser that gives way.
fn fix(context: &RuleContext<'_>, refuser: &ObjectRef, steps: &[&RefusedStep]) -> Fix {
    match steps[0].refusal.cause {
        RefusalCause::Policy { .. } => spare_writers(context, refuser, steps),
        RefusalCause::PodSecurity => Fix::new("The installer's pods meet no other level: ")
            .run(allow_privileged_pods(&refuser.name))
            .say("."),
        RefusalCause::Missing(_) => {
            Fix::new("Create it, or name another in the installer's settings.")
        }
        _ if refuser.namespace.is_some() => Fix::new("Set it aside until the upgrade has ended: ")
            .run(Command::set_aside(refuser, format!("{}.yaml", refuser.name)))
            .say("."),
        _ => Fix::new("Lift what the refusal names until the upgrade has ended."),
    }
}

fn spare_writers(context: &RuleContext<'_>, id: &ObjectRef, steps: &[&RefusedStep]) -> Fix {
    let added = BTreeSet::from_iter(steps.iter().map(|step| sparing_the_writer_of(step)));
    let fix = Fix::new("In the policy's spec, ").then(Remedy::adding(added.clone()).edits());
    match context.view.get(id).and_then(|object| object.body::<AdmissionPolicy>()) {
        Some(AdmissionPolicy { keeper: Some(keeper), .. }) => {
            fix.say(format!(". {keeper} keeps this policy, so do that in its settings."))
        }
        Some(AdmissionPolicy { match_conditions, .. }) => {
            let all = Vec::from_iter(match_conditions.iter().chain(&added));
            let patch = Patch::Merge(json!({"spec": {"matchConditions": all}}));
            let appended = |condition| FieldEdit::add("/spec/matchConditions/-", condition);
            let edit = ManifestEdit::new(id, added.iter().map(appended).collect(), Effect::Changes);
            fix.say(": ").run(Command::patch(id, patch)).say(".").editing(edit)
        }
        None => fix.say("."),
    }
}

fn missing_mirrors((node, components): (&ObjectRef, Vec<&str>)) -> Fault {
    let message = format!(
        "{node} has no mirror pod of {}. kubeadm upgrade reads that pod, and fails without it.",
        components.join(", ")
    );
    let fix = Fix::new(
        "Search that node's kubelet log for \"mirror pod\", which names what refuses it. The \
         kubelet creates the pod once that is mended. If the static pod's file is gone from \
         /etc/kubernetes/manifests, put it back.",
    );
    Fault::new(node, "lacks a mirror pod", message, fix)
}

fn tainted((node, key): (&ObjectRef, &str)) -> Fault {
    let message = format!(
        "Every node that is not cordoned has a taint that kubeadm's health check does not \
         tolerate, such as {key} on {node}. kubeadm upgrade fails its preflight checks."
    );
    let fix = Fix::new("Give kubeadm --ignore-preflight-errors=CreateJob, or lift one taint: ")
        .run(lift_taint(node, key))
        .say(".");
    Fault::new(node, "repels kubeadm's health check", message, fix)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        k8s::refusal::Refusal,
        snapshot::{
            Snapshot,
            node_tools::{KubeadmSettings, NodeTools},
            rehearsal::{DryRunDoubt, InstallerDryRuns, Rehearsal},
        },
        testing::{assert_reports, audit, check, live, observing, verdicts},
    };

    const POLICY: &str = "
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: owners}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [apps], apiVersions: [v1], resources: [daemonsets], operations: [UPDATE]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: owners}
spec: {policyName: owners, validationActions: [Deny]}
";
    const WEBHOOK: &str = "
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: jobs}
webhooks:
- name: jobs.example.com
  clientConfig: {url: 'https://example.com'}
  rules: [{apiGroups: [batch], apiVersions: ['*'], resources: [jobs], operations: [CREATE]}]
";
    const ALL: [&str; 3] = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"];

    fn cluster(objects: &str, mirrors: &[&str], taint: &str, addon: &str) -> Snapshot {
        let mut yaml = format!(
            "{objects}
---
apiVersion: v1
kind: Node
metadata: {{name: a, labels: {{node-role.kubernetes.io/control-plane: ''}}}}
spec: {{taints: [{{key: {taint}, effect: NoSchedule}}]}}
status: {{nodeInfo: {{kubeletVersion: v1.34.3}}, conditions: [{{type: Ready, status: 'True'}}]}}"
        );
        for name in mirrors {
            yaml += &format!(
                "
---
apiVersion: v1
kind: Pod
metadata:
  namespace: kube-system
  name: {name}-a
  labels: {{tier: control-plane, component: {name}}}
  annotations: {{kubernetes.io/config.mirror: x}}
spec: {{nodeName: a}}"
            );
        }
        let settings = KubeadmSettings {
            image_repository: "r".into(),
            addons: vec![addon.into()],
            certificates_dir: String::new(),
        };
        observing(live(&yaml), NodeTools { kubeadm: Some(settings), ..NodeTools::default() })
    }

    fn usual(objects: &str) -> Snapshot {
        cluster(objects, &ALL, "node-role.kubernetes.io/control-plane", "kube-proxy")
    }

    fn rehearsed(
        objects: &str,
        refusals: &[(InstallerStep, &str, Option<DryRunDoubt>)],
    ) -> Snapshot {
        let refused = refusals.iter().map(|&(step, message, doubt)| RefusedStep {
            write: "UPDATE DaemonSet kube-system/kube-proxy".into(),
            step,
            namespace: "kube-system".into(),
            refusal: Refusal::read(message),
            doubt,
        });
        let installer = InstallerDryRuns { is_whole: true, refused: refused.collect() };
        observing(usual(objects), Rehearsal { installer, ..Rehearsal::default() })
    }

    fn untried(snapshot: &Snapshot) -> Option<String> {
        let mut entries = audit(snapshot).unchecked.into_iter();
        entries.find(|entry| entry.subject == "kubeadm's writes").map(|entry| entry.reason)
    }

    const DENIAL: &str = "ValidatingAdmissionPolicy 'owners' with binding 'owners' denied request";

    #[test]
    fn example() {
        let bad = rehearsed(POLICY, &[(InstallerStep::Rewrite, DENIAL, None)]);
        assert_reports(&RULE, &audit(&bad), &audit(&rehearsed(POLICY, &[])));
    }

    #[test]
    fn a_refusal_that_proves_nothing_is_a_warning() {
        let doubted = (InstallerStep::Rewrite, DENIAL, Some(DryRunDoubt::OtherWriter));
        for refusal in [doubted, (InstallerStep::NodeAnnotation, DENIAL, None)] {
            let report = audit(&rehearsed(POLICY, &[refusal]));
            assert_eq!(verdicts(&report), ["installer-blocked=warning"]);
        }
    }

    #[test]
    fn without_a_rehearsal_the_report_names_what_could_refuse() {
        assert!(untried(&usual(POLICY)).unwrap().contains("ValidatingAdmissionPolicy owners"));
        assert!(untried(&usual(WEBHOOK)).unwrap().contains("Configuration jobs"));
        assert_eq!(untried(&rehearsed(POLICY, &[])), None);
        assert_eq!(untried(&usual(&POLICY.replace("Deny", "Warn"))), None);
        let without_proxy =
            cluster(POLICY, &ALL, "node-role.kubernetes.io/control-plane", "coredns");
        assert_eq!(untried(&without_proxy), None);
    }

    #[test]
    fn a_webhook_on_jobs_counts_only_where_kubeadm_upgrades_and_its_fix_spares_kubeadm() {
        let report = audit(&usual(WEBHOOK));
        assert_eq!(verdicts(&report), ["webhook-on-system-objects=warning"]);
        assert!(report.findings[0].fix.to_string().contains("!= 'kubernetes-admin'"));
        assert!(check("", "", WEBHOOK).findings.is_empty());
    }

    #[test]
    fn reading_finds_a_missing_mirror_pod_and_a_health_check_without_a_node() {
        let missing = cluster("", &ALL[1..], "node-role.kubernetes.io/control-plane", "coredns");
        let tainted = cluster("", &ALL, "dedicated", "coredns");
        for (snapshot, words) in
            [(missing, "no mirror pod of kube-apiserver."), (tainted, "dedicated")]
        {
            let report = audit(&snapshot);
            assert_eq!(verdicts(&report), ["installer-blocked=error"]);
            assert!(report.findings[0].message.contains(words), "{}", report.findings[0]);
        }
    }
}
