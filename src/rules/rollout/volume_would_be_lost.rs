use super::drain_words::if_drained;
use super::volume_fix;
use crate::{
    analysis::{
        fault::Fault,
        rollout::lost_volumes::{EndangeredVolume, VolumeDanger, endangered_volumes},
    },
    finding::{
        Caveat, Severity,
        fix::{Command, Effect, Fix, Patch},
    },
    k8s::{
        identity::{Kind, ObjectRef},
        volume::ReclaimPolicy,
    },
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
    text::list,
};

pub static RULE: Rule = Rule {
    name: "volume-would-be-lost",
    severity: Severity::Error,
    summary: "A drain would destroy a persistent volume's data",
    what: "A claim that has been deleted while a pod still uses it, and whose volume has the \
           reclaim policy Delete or Recycle. With Retain it is a risk if a StatefulSet would come \
           back on a new, empty claim. On a node that is replaced, a `hostPath` volume is a risk \
           too, and so is a local volume that no pod uses, or whose node is reimaged.",
    why: "Only the running pod keeps such a claim. The drain ends that pod, Kubernetes then \
          deletes the claim and the data, and a StatefulSet starts again as if nothing had \
          happened.",
    example: Example::Cluster {
        bad: "someone ran `kubectl delete pvc` under a running database, and the claim has been \
              Terminating ever since.",
        good: "the claim has not been deleted.",
    },
    check: Check::Live(check),
};

fn check(context: &RuleContext<'_>) -> Vec<Fault> {
    let Some(summary) = context.pod_summary() else { return Vec::new() };
    let volumes = endangered_volumes(context, summary);
    volumes.iter().map(|volume| if_drained(context, fault(volume))).collect()
}

fn fault(volume: &EndangeredVolume<'_>) -> Fault {
    let EndangeredVolume { id, claim, danger, users } = volume;
    let state = match danger {
        VolumeDanger::Reclaimed(_) | VolumeDanger::MayBeReclaimed => "goes with its claim",
        VolumeDanger::Abandoned => "loses its claim",
        VolumeDanger::HostPath { .. }
        | VolumeDanger::IdleOnNode { .. }
        | VolumeDanger::Reimaged { .. } => "goes with its node",
    };
    let mut fault = Fault::new(id, state, message(volume), fix(id, danger))
        .hurting(users.iter().chain([*claim]).cloned());
    // An exemption on the workload counts, since users seldom edit a volume.
    if let [only_user] = Vec::from_iter(users)[..] {
        fault = fault.against(only_user);
    }
    match risk(volume) {
        Some(risk) => fault.only_a_warning(risk),
        None => fault,
    }
}

fn message(EndangeredVolume { id, claim, danger, users }: &EndangeredVolume<'_>) -> String {
    let users = list(users, 3);
    let deleted = format!("{claim} has been deleted, and is kept only while {users} uses it.");
    match danger {
        VolumeDanger::Reclaimed(policy) => format!(
            "{deleted} A drain ends that use, and then destroys the data on {id}, whose reclaim \
             policy is {policy:?}."
        ),
        VolumeDanger::MayBeReclaimed => {
            format!("{deleted} A drain ends that use, and may then destroy the data on {id}.")
        }
        VolumeDanger::Abandoned => format!(
            "{deleted} After a drain the data stays on {id}, but the pod starts on a new, empty \
             claim."
        ),
        VolumeDanger::HostPath { node } => format!(
            "{id} keeps the data of {claim} in a directory of Node {node}, which the upgrade \
             replaces. {users} then starts on an empty directory."
        ),
        VolumeDanger::IdleOnNode { node } => format!(
            "{id} keeps the data of {claim} on Node {node}, which the upgrade replaces. The data \
             goes with that node."
        ),
        VolumeDanger::Reimaged { node } => format!(
            "{id} keeps the data of {claim} on Node {node}, which the upgrade reimages. {users} \
             then comes back to that node, and finds no data."
        ),
    }
}

fn fix(volume: &ObjectRef, danger: &VolumeDanger) -> Fix {
    let keep_first = |present: ReclaimPolicy| {
        Fix::new("First set the reclaim policy to Retain: ")
            .run(volume_fix::retain(volume, present))
            .say(". ")
            .then(bind_again(volume))
    };
    match danger {
        VolumeDanger::Reclaimed(policy) => keep_first(*policy),
        // The patch tests the policy, so it changes nothing if that is Retain already.
        VolumeDanger::MayBeReclaimed => keep_first(ReclaimPolicy::Delete),
        VolumeDanger::Abandoned => bind_again(volume),
        VolumeDanger::HostPath { .. }
        | VolumeDanger::IdleOnNode { .. }
        | VolumeDanger::Reimaged { .. } => Fix::new(
            "Copy the data to a volume that outlasts the node, or upgrade that node in place.",
        ),
    }
}

/// A deletion cannot be taken back. But a volume that names a claim without its UID waits for the
/// next claim of that name.
fn bind_again(volume: &ObjectRef) -> Fix {
    let forget_uid = serde_json::json!({"spec": {"claimRef": {"uid": null}}});
    Fix::new(
        "To give the data a new claim, stop the pods that use it, wait until the claim is gone, \
         and run ",
    )
    .run(Command::patch(volume, Patch::Merge(forget_uid)).having(Effect::NeedsDecision))
    .say(". Then create the claim again, as a StatefulSet does by itself, and start the pods.")
}

fn risk(EndangeredVolume { danger, users, .. }: &EndangeredVolume<'_>) -> Option<Caveat> {
    Some(match danger {
        VolumeDanger::Reclaimed(_) if users.iter().all(|user| user.kind == Kind::JOB) => {
            Caveat::risk("the Job may be done with the data by then", "let the Job finish first")
        }
        VolumeDanger::Reclaimed(_) => return None,
        VolumeDanger::MayBeReclaimed => Caveat::risk(
            "the saved cluster does not have the volume's reclaim policy",
            "audit the running cluster",
        ),
        VolumeDanger::Abandoned => Caveat::risk(
            "the workload may need that data",
            "give the data a new claim before the upgrade",
        ),
        VolumeDanger::HostPath { .. } => Caveat::risk(
            "that directory may be a mount that all nodes share",
            "look at the directory on the node",
        ),
        VolumeDanger::Reimaged { .. } => Caveat::risk(
            "the data may be on an attached disk, which a reimage keeps",
            "look at which disk the volume is on",
        ),
        VolumeDanger::IdleOnNode { .. } => Caveat::risk(
            "no pod uses the volume now, so its data may be left over",
            "delete the claim if nobody needs it",
        ),
    })
}
