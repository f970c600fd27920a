use crate::{
    analysis::fault::Fault,
    finding::{Severity, fix::Fix},
    k8s::object::Object,
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
};

pub static RULE: Rule = Rule {
    name: "duplicate-object",
    severity: Severity::Warning,
    summary: "One install has different objects of one name",
    what: "Two or more objects in one install with the same kind, namespace and name, and with \
           different contents. Each of them is judged. Hooks and exact copies do not count.",
    why: "Only the one that is applied last takes effect, so the order of files decides what the \
          cluster gets. Often they belong to different environments, and were checked as one.",
    example: Example::Manifests {
        config: "",
        existing: "",
        bad: "\
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: shop}
data: {tier: production}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: shop}
data: {tier: staging}
",
        good: "\
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: shop}
data: {tier: production}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: shop-staging}
data: {tier: staging}
",
    },
    check: Check::Install { object: check, live: None },
};

/// The incoming objects that have the name of `subject` and come before it.
pub fn earlier_copies<'a>(context: &RuleContext<'a>, subject: &Object) -> Vec<&'a Object> {
    let mut copies = context.incoming_named(&subject.id);
    copies.truncate(copies.iter().position(|&copy| std::ptr::eq(copy, subject)).unwrap_or(0));
    copies
}

fn check(context: &RuleContext<'_>, subject: &Object) -> Vec<Fault> {
    let copies = context.incoming_named(&subject.id);
    let [_, .., last] = copies[..] else { return Vec::new() };
    if !std::ptr::eq(last, subject) {
        return Vec::new();
    }
    let message = format!(
        "{} is defined {} times with different contents, and only the last one applied counts.",
        subject.id,
        copies.len(),
    );
    let fix = Fix::new(
        "Keep one, or rename the others. If they are for different clusters, give each its own \
         folder and check those with --each.",
    );
    vec![Fault::new(&subject.id, "defined more than once", message, fix)]
}
