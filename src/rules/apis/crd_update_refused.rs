use serde_json::json;

use crate::{
    analysis::fault::Fault,
    finding::{
        Severity,
        fix::{Command, Culprit, Effect, Fix, Patch},
    },
    k8s::{crd::Crd, object::Object, version::KubeVersion},
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
};

pub static RULE: Rule = Rule {
    name: "crd-update-refused",
    severity: Severity::Error,
    summary: "The API server will refuse a CRD over the one that is installed",
    what: "A CRD that changes the `scope` or the kind of the installed one; that puts a \
           placeholder in its conversion webhook's `caBundle`, from 1.31; that turns \
           `preserveUnknownFields` on; or that has defaults or a conversion webhook while the \
           installed one still has `preserveUnknownFields: true`.",
    why: "The API server rejects the update itself, but by then part of the add-on has been \
          upgraded. `upgate check` says so before anything is written.",
    example: Example::Manifests {
        config: "",
        existing: "\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: queues.mq.example.com}
spec: {group: mq.example.com, names: {plural: queues, kind: Queue}, scope: Namespaced}
",
        bad: "\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: queues.mq.example.com}
spec: {group: mq.example.com, names: {plural: queues, kind: Queue}, scope: Cluster}
",
        good: "\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: clusterqueues.mq.example.com}
spec: {group: mq.example.com, names: {plural: clusterqueues, kind: ClusterQueue}, scope: Cluster}
",
    },
    // Admission sees only the updates that the API server has found valid.
    check: Check::Install { object: check, live: None },
};

/// The first release that reads a conversion webhook's `caBundle` as it is written.
const VALIDATES_CA: KubeVersion = KubeVersion(31);

fn check(context: &RuleContext<'_>, subject: &Object) -> Vec<Fault> {
    let Some(new) = subject.crd() else { return Vec::new() };
    let Some(old) = context.before(&subject.id).and_then(Object::crd) else { return Vec::new() };
    let refused = |change: String, fix: Fix| {
        let message = format!("{subject} {change}. The API server will reject the update.");
        Fault::new(&subject.id, change, message, fix)
    };
    let mut faults = Vec::new();
    if let Some((change, fix)) = unknown_fields(subject, old, new) {
        faults.push(refused(change, fix.blaming(Culprit::field("/spec/preserveUnknownFields"))));
    }

    // The other limits hold only once the CRD is established. A file has no status, and stands for
    // one that is.
    if old.accepted_names.is_some() && old.established_at.is_none() {
        return faults;
    }
    let keep = |what: &str, field: &str| {
        Fix::new(format!(
            "Keep the {what}, or give the new CRD another name and move the objects to it. \
             Deleting the old one first would destroy them."
        ))
        .blaming(Culprit::field(field))
    };
    if let Some((from, to)) = old.scope.zip(new.scope).filter(|(from, to)| from != to) {
        faults.push(refused(
            format!("changes its scope from {from:?} to {to:?}"),
            keep("scope", "/spec/scope"),
        ));
    }
    let from = &old.names.kind;
    let to = &new.names.kind;
    if from != to {
        faults.push(refused(
            format!("changes its kind from {from} to {to}"),
            keep("kind", "/spec/names/kind"),
        ));
    }
    if new.has_placeholder_ca && !old.has_placeholder_ca {
        let path = context.path();
        if path.target.max(path.running).is_none_or(|release| release >= VALIDATES_CA) {
            let fix = Fix::new("Leave caBundle out of the manifest, for whatever injects it.")
                .blaming(Culprit::field("/spec/conversion/webhook/clientConfig/caBundle"));
            let change = "has a conversion caBundle that holds no certificate".into();
            faults.push(refused(change, fix).biting_in(VALIDATES_CA));
        }
    }
    faults
}

/// CRDs that were first written before 1.22 keep `preserveUnknownFields` until told otherwise.
fn unknown_fields(subject: &Object, old: &Crd, new: &Crd) -> Option<(String, Fix)> {
    let was_on = old.preserves_unknown_fields == Some(true);
    if !new.preserves_unknown_fields.unwrap_or(was_on) {
        return None;
    }
    if !was_on {
        let fix = "Set x-kubernetes-preserve-unknown-fields in its schema instead.";
        return Some(("turns preserveUnknownFields on".into(), Fix::new(fix)));
    }
    let feature = match new {
        Crd { has_defaults: true, .. } => "defaults",
        Crd { conversion: Some(_), .. } => "a conversion webhook",
        _ => return None,
    };
    let patch = Patch::Merge(json!({"spec": {"preserveUnknownFields": false}}));
    let fix = Fix::new("Set spec.preserveUnknownFields: false in the manifest, or first run ")
        .run(Command::patch(&subject.id, patch).having(Effect::NeedsDecision))
        .say(". Fields that the schema does not name are then pruned from its objects.");
    Some((format!("has {feature} while preserveUnknownFields is still true"), fix))
}

#[cfg(test)]
mod tests {
    use crate::testing::check;

    fn crd(kind: &str, more: &str) -> String {
        format!(
            "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n\
             metadata: {{name: cats.pets.test}}\n\
             spec: {{group: pets.test, names: {{plural: cats, kind: {kind}}}, {more}}}\n"
        )
    }

    fn is_refused(old: &str, new: &str) -> bool {
        check("", old, new).findings.iter().any(|finding| finding.rule == super::RULE.name)
    }

    #[test]
    fn names_may_change_until_the_crd_is_established() {
        assert!(is_refused(&crd("Cat", ""), &crd("Lion", "")));
        let waiting = crd("Cat", "") + "status: {acceptedNames: {plural: cats}}";
        assert!(!is_refused(&waiting, &crd("Lion", "")));
        assert!(!is_refused("", &crd("Lion", "")));
    }

    #[test]
    fn a_placeholder_may_only_replace_a_placeholder() {
        let with = |bundle: &str| {
            let webhook = format!("{{clientConfig: {{caBundle: '{bundle}'}}}}");
            crd("Cat", &format!("conversion: {{strategy: Webhook, webhook: {webhook}}}"))
        };
        assert!(is_refused(&with(""), &with("Cg==")));
        assert!(!is_refused(&with("Cg=="), &with("Cg==")) && !is_refused(&with(""), &with("")));
    }

    #[test]
    fn only_real_defaults_need_pruning() {
        let legacy = crd("Cat", "preserveUnknownFields: true");
        let with = |properties: &str| {
            let schema = format!("{{openAPIV3Schema: {{properties: {{{properties}}}}}}}");
            crd("Cat", &format!("versions: [{{name: v1, schema: {schema}}}]"))
        };
        for real in ["a: {default: 1}", "a: {default: {}}", "a: {default: {type: Rolling}}"] {
            assert!(is_refused(&legacy, &with(real)), "{real}");
            assert!(!is_refused(&crd("Cat", ""), &with(real)), "{real}");
        }
        for other in ["default: {type: string}", r#"a: {enum: [default], title: '"default": 1'}"#] {
            assert!(!is_refused(&legacy, &with(other)), "{other}");
        }
    }
}
