mod clients;
mod helm;
mod renaming;
mod webhooks;
mod words;

use self::words::successor_words;
use super::timing::weigh;
use crate::{
    analysis::{
        fault::Fault,
        releases::{
            clients::{outdated_writes, requested_apis},
            helm::outdated_revisions,
            judged::JudgedReleases,
            successors::{self, move_to},
        },
    },
    finding::{
        Severity,
        fix::{Culprit, Fix},
    },
    k8s::{object::Object, owner::Owner},
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
};

pub static RULE: Rule = Rule {
    name: "removed-api",
    severity: Severity::Error,
    summary: "Something is written in an API version that the target does not serve",
    what: "A manifest, or the deployed revision of a Helm release, with a built-in kind in an API \
           version that the target has removed. Without a target, a manifest is an error if the \
           cluster's release has removed it, or offline 1.30, and otherwise a warning. Traces of \
           other writers are warnings: a last-applied annotation, `managedFields`, and the API \
           server's count of deprecated requests. Each client is one finding, and so are the \
           manifests of `kubectl apply`. A webhook rule that will stop matching is a warning too.",
    why: "Stored objects are converted, but their writers are not. The API server refuses the \
          manifest, and Helm refuses to upgrade the release even to a mended chart. A webhook \
          that names only removed versions is no longer called, and nothing says so.",
    example: Example::Manifests {
        config: "",
        existing: "",
        bad: "\
apiVersion: batch/v1beta1
kind: CronJob
metadata: {name: backup, namespace: shop}
",
        good: "\
apiVersion: batch/v1
kind: CronJob
metadata: {name: backup, namespace: shop}
",
    },
    check: Check::Install { object: check_manifest, live: Some(check_cluster) },
};

fn check_manifest(context: &RuleContext<'_>, subject: &Object) -> Vec<Fault> {
    let kind = &subject.id.kind;
    let removed = successors::removed(context, kind.api_version(), kind.name());
    let judged = JudgedReleases::of(context);
    let Some(api) = removed else { return webhooks::faults(subject, judged) };
    if !judged.reaches(api.release) {
        return Vec::new();
    }
    let message = format!(
        "{subject} is in {}, which Kubernetes {} removed for this kind. The API server will \
         refuse it.",
        api.api_version, api.release
    );
    let mut fix = match move_to(api, judged) {
        Some(successor) => format!("Rewrite it in {}.", successor_words(successor, judged)),
        None => format!("Remove it: {} has no successor.", api.kind),
    };
    if matches!(subject.owner.as_deref(), Some(Owner::HelmRelease { .. })) {
        fix += " If the chart asks the cluster which version to use, give helm template \
                --kube-version and --api-versions, or --validate.";
    }
    let mut fix = Fix::new(fix).blaming(Culprit::field("/apiVersion"));
    if let Some(edit) = renaming::edit(subject, api, judged) {
        fix = fix.editing(edit);
    }
    let fault = Fault::new(&subject.id, format!("is in {}", api.api_version), message, fix);
    vec![weigh(fault, api.release, judged)]
}

fn check_cluster(context: &RuleContext<'_>) -> Vec<Fault> {
    let judged = JudgedReleases::of(context);
    let mut faults = Vec::new();
    for revision in outdated_revisions(context) {
        faults.extend(helm::fault(&revision, judged));
    }
    for writes in outdated_writes(context, RULE.name) {
        faults.extend(clients::of_writes(&writes, judged));
    }
    for api in requested_apis(context) {
        faults.push(clients::of_requests(api, judged));
    }
    for configuration in context.view.webhook_configurations() {
        faults.extend(webhooks::faults(configuration, judged));
    }
    faults
}

#[cfg(test)]
mod tests;
