//! What `pod-cannot-return` says of each sort of refusal.

use super::refusal_fix;
use crate::{
    analysis::rollout::{
        insecure_pods::{SecurityDoubt, SecurityRefusal},
        quota_overruns::{ExceededResource, QuotaOverrun},
        refused_pods::{PodRefusal, RefusedPods, Reservation},
    },
    finding::{
        Caveat,
        fix::{Command, Effect, FieldEdit, Fix, Patch, pointer},
    },
    k8s::{
        pod_security::{ENFORCE_VERSION_LABEL, refusal_meets_baseline},
        refusal::{Refusal, RefusalCause},
        version::KubeVersion,
    },
    rules::dry_run_doubt,
    text::{list, shorten},
};

const LONGEST_QUOTE: usize = 600;

/// What is refused. Fingerprints are made from these words, so they must not change.
pub fn harm(refusal: &PodRefusal) -> &'static str {
    match refusal {
        PodRefusal::Eviction(_) | PodRefusal::Unmovable(_) => "evictions",
        PodRefusal::Insecure(_) => "insecure pods",
        PodRefusal::OverQuota(_) => "pods",
        PodRefusal::Creation(refusal) => match refusal.cause {
            RefusalCause::PodSecurity => "insecure pods",
            RefusalCause::LimitRange => "pods out of range",
            RefusalCause::QuotaUnspecified { .. } => "pods without resources",
            RefusalCause::WebhookFailed { .. } => "pods by failing",
            _ => "pods",
        },
    }
}

/// Whether Pod Security refuses the pod at every level but `privileged`.
pub fn needs_privileged(refusal: &PodRefusal) -> bool {
    match refusal {
        PodRefusal::Insecure(refusal) => !refusal.meets_baseline,
        PodRefusal::Creation(Refusal { cause: RefusalCause::PodSecurity, message }) => {
            !refusal_meets_baseline(message)
        }
        _ => false,
    }
}

/// The API server's words, or what upgate has read. `workloads` is how many the finding names.
pub fn reason(refused: &RefusedPods<'_>, workloads: usize) -> String {
    match &refused.refusal {
        PodRefusal::Creation(refusal) if refusal.message.is_empty() => "it does not exist".into(),
        PodRefusal::Creation(refusal)
        | PodRefusal::Eviction(refusal)
        | PodRefusal::Unmovable(Some(refusal)) => {
            format!("\"{}\"", shorten(&refusal.message, LONGEST_QUOTE))
        }
        PodRefusal::Unmovable(None) => {
            "its evictionStrategy is LiveMigrate, and it is not live-migratable".into()
        }
        PodRefusal::OverQuota(overrun) => {
            let amounts = overrun.resources.iter().map(|resource| {
                let ExceededResource { name, needed, limit, .. } = resource;
                format!("{name}={needed} against its limit of {limit}")
            });
            format!("exceeded quota, as the pods need {}", list(amounts, 4))
        }
        PodRefusal::Insecure(SecurityRefusal { standard, failed_checks, tightening, .. }) => {
            let when = match tightening {
                Some(tightening) => format!("from {} on, ", tightening.first_refusing),
                None => String::new(),
            };
            let pod = match workloads {
                1 => "the pod".into(),
                _ => format!("the pod of {}", refused.workload),
            };
            format!("{when}{pod} violates PodSecurity \"{standard}\" ({})", list(failed_checks, 6))
        }
    }
}

/// `example` is one of `all`, the workloads that share the finding.
pub fn fix(example: &RefusedPods<'_>, all: &[RefusedPods<'_>]) -> Fix {
    let RefusedPods { refuser, group, .. } = example;
    match &example.refusal {
        PodRefusal::Creation(refusal) => refusal_fix::fix(refusal, refuser, *group),
        PodRefusal::OverQuota(overrun) => raise_quota(overrun),
        PodRefusal::Insecure(refusal) => match release_that_admits(all) {
            Some(release) => pin_pod_security(&refuser.name, release),
            None => refusal_fix::lower_pod_security(&refuser.name, refusal.meets_baseline),
        },
        PodRefusal::Unmovable(_) => Fix::new(
            "Mend what the machine's LiveMigratable condition names. Or stop the machine for the \
             upgrade, which means downtime.",
        ),
        PodRefusal::Eviction(refusal) => {
            if matches!(refusal.cause, RefusalCause::WebhookFailed { .. }) {
                refusal_fix::fix(refusal, refuser, *group)
            } else if example.reservation == Some(Reservation::OperatorMovesPod) {
                Fix::new("Run the drain again once the operator has moved the pod.")
            } else {
                Fix::new("Meet its condition before the upgrade, or exempt the drain from it.")
            }
        }
    }
}

/// The running release, if its standard admits the pods of every one of these workloads.
fn release_that_admits(all: &[RefusedPods<'_>]) -> Option<KubeVersion> {
    let mut release = None;
    for refused in all {
        let PodRefusal::Insecure(refusal) = &refused.refusal else { return None };
        release = Some(refusal.tightening?.last_admitting);
    }
    release
}

fn pin_pod_security(namespace: &str, release: KubeVersion) -> Fix {
    let label = format!("{ENFORCE_VERSION_LABEL}=v{release}");
    let command = ["kubectl", "label", "namespace", namespace, &label, "--overwrite"];
    Fix::new("Make the pod template meet that standard. Failing that, keep the present one: ")
        .run(Command::new(Effect::NeedsDecision, command))
        .say(".")
}

fn raise_quota(overrun: &QuotaOverrun) -> Fix {
    let advice =
        Fix::new("Remove pods that it counts, or raise it, with room for a rollout's surge");
    let mut edits = Vec::new();
    for resource in &overrun.resources {
        // A quota has no generation, so the patch is safe only if it tests each limit it replaces.
        let Some(written_limit) = &resource.written_limit else { return advice.say(".") };
        let path = pointer("/spec/hard", &resource.name);
        edits.push(FieldEdit::test(&path, &**written_limit));
        edits.push(FieldEdit::replace(&path, resource.sufficient.to_string()));
    }
    advice.say(": ").run_or_edit(&overrun.quota, Patch::Edits(edits), Effect::Changes).say(".")
}

pub fn caveat(reservation: &Reservation) -> Caveat {
    match reservation {
        Reservation::DryRun(doubt) => dry_run_doubt::caveat(*doubt),
        Reservation::Security(doubt) => security_risk(doubt),
        Reservation::AdmittedForCaller => Caveat::risk(
            "the same pod was just admitted for you",
            "rehearse as a user who may impersonate its controller",
        ),
        Reservation::NamedByRunningPod => named_by_running_pod(),
        Reservation::OrderOfEvictions => {
            Caveat::risk("there is room once the other pods have gone", "raise the quota")
        }
        Reservation::DaemonMayRunOn => daemon_may_run_on(),
        Reservation::NoPodToLose => Caveat::tolerable("it has no pod that a drain would take"),
        Reservation::RoomOnceNodeIsGone => {
            Caveat::tolerable("there is room again once the old node is gone")
        }
        Reservation::EvictionFreesRoom => Caveat::tolerable("an evicted pod frees its share"),
        Reservation::OperatorMovesPod => Caveat::tolerable("the operator moves the pod itself"),
    }
}

pub fn named_by_running_pod() -> Caveat {
    Caveat::risk(
        "the live pod names it, and no template was read",
        "see whether its controller's template names it too",
    )
}

pub fn daemon_may_run_on() -> Caveat {
    Caveat::risk(
        "its pods may run on through an upgrade in place",
        "apply the fix, unless no node restarts",
    )
}

fn security_risk(doubt: &SecurityDoubt) -> Caveat {
    let unknown = match doubt {
        SecurityDoubt::NoTemplate => {
            "only the running pod was read, and the next may differ".into()
        }
        SecurityDoubt::MayBeMended(mutator) => format!("{mutator} may mend the new pod"),
        SecurityDoubt::MayBeInjected(mutator) => {
            format!(
                "the template passes, and {mutator} may add again what the running pod fails on"
            )
        }
        SecurityDoubt::MayBeDefaulted => {
            "the running pod passes, so the platform may fill in what the template lacks".into()
        }
        SecurityDoubt::MayBeExempt => {
            "the API server's admission configuration may exempt these pods".into()
        }
    };
    Caveat::risk(unknown, "audit with --rehearse, or replace one of these pods now")
}
