//! For `installer-blocked`: the words for a platform's own pods that cannot run.

use serde_json::json;

use crate::{
    analysis::{
        fault::Fault,
        installer_pods::{BlockedInstaller, InstallerObstacle},
    },
    finding::{
        Caveat,
        fix::{Command, Effect, FieldEdit, Fix, ManifestEdit, Patch, kubectl},
    },
    k8s::{
        identity::{Kind, ObjectRef},
        placement::Taint,
        pod_security::SecurityStandard,
    },
    snapshot::node_tools::PlanJobs,
    text::list,
};

pub fn fault(BlockedInstaller { owner, obstacle }: BlockedInstaller<'_>) -> Fault {
    match obstacle {
        InstallerObstacle::PodSecurity { standard, may_be_exempt } => {
            insecure(owner, standard, may_be_exempt)
        }
        InstallerObstacle::Repelled { jobs, nodes, taints } => repelled(jobs, &nodes, &taints),
        InstallerObstacle::NoNode { nearest } => without_a_node(owner, nearest),
        InstallerObstacle::Absent { nodes } => absent(owner, &nodes),
        InstallerObstacle::ScaledToZero => scaled_to_zero(owner),
    }
}

pub fn allow_privileged_pods(namespace: &str) -> Command {
    let label = "pod-security.kubernetes.io/enforce=privileged";
    Command::new(
        Effect::Destroys,
        ["kubectl", "label", "namespace", namespace, label, "--overwrite"],
    )
}

pub fn lift_taint(node: &ObjectRef, key: &str) -> Command {
    let words = ["kubectl", "taint", "node", &node.name, &format!("{key}-")];
    Command::new(Effect::NeedsDecision, words)
}

fn names_of(nodes: &[&ObjectRef]) -> String {
    list(nodes.iter().map(|node| &node.name), 3)
}

fn insecure(owner: &ObjectRef, standard: SecurityStandard, may_be_exempt: bool) -> Fault {
    let namespace = ObjectRef::global(Kind::NAMESPACE, owner.namespace());
    let message = format!(
        "{owner} upgrades a node by a privileged pod, and {namespace} enforces the Pod Security \
         standard {standard}. That pod is refused, so no node is upgraded."
    );
    let fix = Fix::new("Such a pod meets no other level: ")
        .run(allow_privileged_pods(&namespace.name))
        .say(".");
    let exempt = Caveat::risk(
        "the API server's own configuration may exempt that namespace",
        "add --rehearse",
    );
    let fault = Fault::new(owner, "has pods that Pod Security refuses", message, fix);
    fault.against(&namespace).only_a_warning_if(may_be_exempt, exempt)
}

fn repelled(jobs: &PlanJobs, nodes: &[&ObjectRef], taints: &[&Taint]) -> Fault {
    let plan = &jobs.plan;
    let message = format!(
        "{plan} upgrades each node by a pod on that node, and does not tolerate the taint {} of \
         Node {}. That pod stays Pending, and the Plan stops there.",
        list(taints.iter().map(|taint| &taint.key), 3),
        names_of(nodes)
    );
    let added = taints.iter().map(|taint| json!({"key": taint.key, "operator": "Exists"}));
    let added = Vec::from_iter(added);
    let appended = |toleration| FieldEdit::add("/spec/tolerations/-", toleration);
    let edits = Vec::from_iter(added.iter().map(appended));
    let patch = if jobs.tolerations.is_empty() {
        Patch::Merge(json!({"spec": {"tolerations": added}}))
    } else {
        Patch::Edits(edits.clone())
    };
    let fix = Fix::new("Add to the Plan's tolerations: ").run(Command::patch(plan, patch)).say(".");
    let fix = fix.editing(ManifestEdit::new(plan, edits, Effect::Changes));
    let fault = Fault::new(plan, "does not tolerate its nodes", message, fix);
    fault.hurting(nodes.iter().copied().cloned())
}

fn without_a_node(owner: &ObjectRef, nearest: Option<(&ObjectRef, &Taint)>) -> Fault {
    let (why, fix) = match nearest {
        Some((node, Taint { key, .. })) => (
            format!("each that it selects has a taint that it does not tolerate, such as {key}"),
            Fix::new("Lift that taint from some of them: ").run(lift_taint(node, key)).say("."),
        ),
        None => (
            "none has the labels that it selects".into(),
            Fix::new("Give a node those labels. They are in ")
                .run(Command::describe(owner))
                .say("."),
        ),
    };
    let message = format!(
        "{owner} carries out the upgrade, and its next pod has no node: {why}. The upgrade stops \
         when that pod is made anew."
    );
    Fault::new(owner, "has no node for its next pod", message, fix)
}

fn absent(owner: &ObjectRef, nodes: &[&ObjectRef]) -> Fault {
    let message = format!(
        "{owner} upgrades each node by its pod there, and has none on Node {}.",
        names_of(nodes)
    );
    let fix = Fix::new("Mend what keeps that pod away. Its Events are in ")
        .run(Command::describe(owner))
        .say(".");
    let fault = Fault::new(owner, "has no pod on some nodes", message, fix);
    fault.hurting(nodes.iter().copied().cloned())
}

fn scaled_to_zero(owner: &ObjectRef) -> Fault {
    let message = format!("{owner} carries out the upgrade, and is scaled to zero.");
    let mut scale = kubectl("scale", owner);
    scale.push("--replicas=1".into());
    let fix = Fix::new("Find out why it was stopped, and start it again: ")
        .run(Command::new(Effect::NeedsDecision, scale))
        .say(".");
    Fault::new(owner, "is scaled to zero", message, fix)
}
