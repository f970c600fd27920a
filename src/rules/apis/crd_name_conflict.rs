use std::collections::BTreeMap;

use serde_json::json;

use crate::{
    analysis::{fault::Fault, harm::Harm},
    finding::{
        Caveat, Severity,
        fix::{Command, Culprit, Effect, FieldEdit, Fix, ManifestEdit, Patch},
    },
    k8s::{
        crd::{Crd, Name},
        identity::{Kind, ObjectRef},
        object::Object,
    },
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
    text,
};

pub static RULE: Rule = Rule {
    name: "crd-name-conflict",
    severity: Severity::Error,
    summary: "A CRD asks for a name that another CRD of its group holds",
    what: "A plural, singular, short name, kind or list kind that another CRD of the same group \
           holds. It is a warning if that CRD is being deleted, since the name then becomes \
           free.",
    why: "The API server accepts the CRD but never establishes it, so its objects cannot be \
          created and an install that waits for it hangs.",
    example: Example::Manifests {
        config: "",
        existing: "\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: backups.db.example.com}
spec: {group: db.example.com, names: {plural: backups, kind: Backup, shortNames: [bk]}}
",
        bad: "\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: buckets.db.example.com}
spec: {group: db.example.com, names: {plural: buckets, kind: Bucket, shortNames: [bk]}}
",
        good: "\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: buckets.db.example.com}
spec: {group: db.example.com, names: {plural: buckets, kind: Bucket, shortNames: [bkt]}}
",
    },
    check: Check::Object(&[Kind::CRD], check),
};

fn check(context: &RuleContext<'_>, subject: &Object) -> Vec<Fault> {
    let Some(crd) = subject.crd() else { return Vec::new() };
    let wanted: Vec<Name<'_>> = crd.names.iter().filter(|&name| !crd.was_granted(name)).collect();
    if wanted.is_empty() {
        return Vec::new();
    }
    let askers = context.name_askers(&crd.group);
    // One holder of each name is enough, so that findings grow with the CRDs and not their pairs.
    let holder_of = |&name: &Name<'_>| {
        let others = askers.get(name.text())?.iter().filter(|&id| *id != subject.id);
        let holders = || {
            let others = others.clone().filter_map(|id| context.view.get(id));
            others.filter(|other| other.crd().is_some_and(|other| other.holds(name)))
        };
        let stays = |holder: &&Object| holder.crd().is_some_and(|crd| !crd.terminating);
        holders().find(stays).or_else(|| holders().next()).map(|holder| (&holder.id, holder))
    };
    let holders: BTreeMap<&ObjectRef, &Object> = wanted.iter().filter_map(holder_of).collect();
    let holders = holders.into_values().take(MOST_HOLDERS_NAMED);
    holders.filter_map(|holder| conflict(context, subject, &wanted, holder)).collect()
}

const MOST_HOLDERS_NAMED: usize = 3;

/// A short name is only a convenience, so the smallest fix is to give up those that are taken.
fn without_taken_short_names(context: &RuleContext<'_>, subject: &Object, crd: &Crd) -> Patch {
    let is_taken = |name: &str| {
        let mut others =
            context.view.crds_of(&crd.group).filter(|(other, _)| other.id != subject.id);
        !crd.was_granted(Name::Resource(name))
            && others.any(|(_, other)| other.holds(Name::Resource(name)))
    };
    let free: Vec<&String> = crd.names.short_names.iter().filter(|name| !is_taken(name)).collect();
    Patch::Merge(json!({"spec": {"names": {"shortNames": free}}}))
}

fn conflict(
    context: &RuleContext<'_>,
    subject: &Object,
    wanted: &[Name<'_>],
    holder: &Object,
) -> Option<Fault> {
    let crd = subject.crd()?;
    let held = holder.crd()?;
    let describe = |name: &Name<'_>| match name {
        Name::Resource(name) => format!("the name \"{name}\""),
        Name::Kind(kind) => format!("the kind \"{kind}\""),
    };
    let taken: Vec<String> =
        wanted.iter().filter(|&&name| held.holds(name)).map(describe).collect();
    if taken.is_empty() {
        return None;
    }
    let message = format!(
        "{subject} asks for {}, which {} holds. The API server refuses the names, and does \
         not serve a new CRD at /apis/{}/*/{} until they are free.",
        text::list(&taken, 3),
        context.name_of(holder),
        crd.group,
        crd.names.plural,
    );
    let mut fix = Fix::new("Change spec.names in one of the two");
    let is_short =
        |name: &Name<'_>| crd.names.short_names.iter().any(|short| Name::Resource(short) == *name);
    if wanted.iter().filter(|&&name| held.holds(name)).all(is_short) {
        let patch = without_taken_short_names(context, subject, crd);
        let mut edits = vec![FieldEdit::test("/spec/names/shortNames", &crd.names.short_names)];
        edits.extend(patch.edits());
        fix = fix.editing(ManifestEdit::new(&subject.id, edits, Effect::Changes));
        if context.is_audit() {
            fix = fix.say(": ").run(Command::patch(&subject.id, patch));
        }
    } else {
        fix = fix.blaming(Culprit::field("/spec/names"));
    }
    let fix = fix
        .say(". If the other CRD is obsolete, ")
        .run(Command::delete(&holder.id))
        .say(" frees its names, and destroys all of its objects.");
    let harms = taken.into_iter().map(|name| Harm::same_name(&subject.id, &holder.id, name));
    let fault = Fault::doing(&subject.id, harms.collect(), message, fix).against(&holder.id);
    Some(
        fault.only_a_warning_if(held.terminating, Caveat::tolerable("the holder is being deleted")),
    )
}

#[cfg(test)]
mod tests {
    use crate::testing::check;

    #[test]
    fn findings_grow_with_the_crds_and_not_with_their_pairs() {
        let crd = |nth: usize| {
            format!(
                "---\n{{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, \
                 metadata: {{name: a{nth}s.b.test}}, spec: {{group: b.test, \
                 names: {{plural: a{nth}s, kind: A{nth}, shortNames: [x]}}}}}}\n"
            )
        };
        assert_eq!(check("", "", &String::from_iter((0..150).map(crd))).findings.len(), 149);
    }
}
