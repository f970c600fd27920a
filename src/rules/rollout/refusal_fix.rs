//! How to end the API server's refusal of a new pod.

use crate::{
    analysis::rollout::pod_groups::{PodGroup, pod_groups},
    finding::fix::{Command, Effect, Fix},
    k8s::{
        identity::ObjectRef,
        pod_security::{ENFORCE_LABEL, refusal_meets_baseline},
        pod_template::{Dependency, Reference},
        refusal::{Refusal, RefusalCause},
    },
    rules::rule_context::RuleContext,
};

/// The same as [`fix`], for a caller that knows only the workload.
pub fn of_workload(
    context: &RuleContext<'_>,
    workload: &ObjectRef,
    refuser: &ObjectRef,
    refusal: &Refusal,
) -> Fix {
    let groups = context.pod_summary().map(|summary| pod_groups(&context.view, summary));
    let groups = groups.unwrap_or_default();
    fix(refusal, refuser, groups.values().find(|group| group.workload == *workload))
}

/// `group` has the pods that the refused one would replace.
pub fn fix(refusal: &Refusal, refuser: &ObjectRef, group: Option<&PodGroup>) -> Fix {
    let words = match &refusal.cause {
        RefusalCause::PodSecurity => {
            return lower_pod_security(&refuser.name, refusal_meets_baseline(&refusal.message));
        }
        RefusalCause::Missing(reference) => return restore(reference, refuser, group),
        RefusalCause::QuotaFull { .. } => "Raise the quota, or remove pods that it counts.".into(),
        RefusalCause::QuotaUnspecified { .. } => {
            "Set those resources in the pod template, or give them defaults in a LimitRange.".into()
        }
        RefusalCause::LimitRange => {
            "Bring the pod template's resources within the LimitRange, or widen that.".into()
        }
        RefusalCause::Policy { policy, .. } if refusal.message.contains("failed to configure") => {
            format!("Restore the parameters of the policy {policy}, or remove its binding.")
        }
        RefusalCause::Policy { policy, .. } => format!(
            "Make the pod template satisfy the policy {policy}, or leave the workload out of its \
             binding's matchResources."
        ),
        RefusalCause::WebhookDenied { webhook } => {
            format!("Make the pod template satisfy {webhook}, or exempt the workload there.")
        }
        RefusalCause::WebhookFailed { webhook } => {
            format!("Repair the backend of {webhook}, or remove the webhook if it is left over.")
        }
        RefusalCause::Other => "Change the pod template as the refusal says.".into(),
    };
    Fix::new(words)
}

/// Lowers the level no further than the pod needs.
pub fn lower_pod_security(namespace: &str, meets_baseline: bool) -> Fix {
    let level = if meets_baseline { "baseline" } else { "privileged" };
    let label = format!("{ENFORCE_LABEL}={level}");
    let command = ["kubectl", "label", "namespace", namespace, &label, "--overwrite"];
    Fix::new("Make the pod template meet that level. Failing that, lower it for the upgrade: ")
        .run(Command::new(Effect::Destroys, command))
        .say(".")
}

fn restore(reference: &Reference, missing: &ObjectRef, group: Option<&PodGroup>) -> Fix {
    match creation_command(reference, missing, group) {
        Some(words) => Fix::new("Take its name out of the pod template, or create it again: ")
            .run(Command::create(missing, words))
            .say("."),
        None => Fix::new("Create it again, or take its name out of the pod template."),
    }
}

/// `None` if too little is known of the missing object to create it again.
fn creation_command(
    reference: &Reference,
    missing: &ObjectRef,
    group: Option<&PodGroup>,
) -> Option<Vec<String>> {
    let name = &*missing.name;
    match reference.dependency {
        Dependency::ServiceAccount => {
            let words = ["kubectl", "create", "serviceaccount", name, "-n", missing.namespace()];
            Some(words.map(String::from).into())
        }
        Dependency::PriorityClass => {
            // A running pod remembers the value of its class.
            let running = &group?.template;
            if !running.references.contains(reference) {
                return None;
            }
            let value = format!("--value={}", running.priority?);
            let mut words = vec!["kubectl", "create", "priorityclass", name, &value];
            if running.never_preempts {
                words.push("--preemption-policy=Never");
            }
            Some(words.into_iter().map(String::from).collect())
        }
        Dependency::RuntimeClass => None,
    }
}
