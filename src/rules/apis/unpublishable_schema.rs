use crate::{
    analysis::fault::Fault,
    finding::{
        Caveat, Severity,
        fix::{Command, Effect, FieldEdit, Fix, ManifestEdit, Patch},
    },
    k8s::{crd::Crd, identity::Kind, object::Object, schema::SchemaFlaw},
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
    text,
};

pub static RULE: Rule = Rule {
    name: "unpublishable-schema",
    severity: Severity::Error,
    summary: "A CRD's schema breaks the protobuf form of /openapi/v2",
    what: "In the published part of a served schema: the characters U+007F to U+009F (except \
           U+0085), U+FFFE and U+FFFF; a property name of over 1,022 characters as JSON; and \
           U+0085, U+2028 or U+2029 in a property name or before `--- `. Defaults, examples, \
           `anyOf` and its kin, and the children of nullable or \
           `x-kubernetes-preserve-unknown-fields` nodes are not published, and may hold \
           anything.",
    why: "The API server makes the protobuf form by parsing the JSON as YAML, which forbids these. \
          One such CRD turns that form into a 503 at once for the whole cluster, while the JSON \
          form stays 200. Argo CD asks for protobuf.",
    example: Example::Manifests {
        config: "",
        existing: "",
        bad: r#"apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: carts.shop.example.com}
spec:
  group: shop.example.com
  names: {plural: carts, kind: Cart}
  versions:
  - {name: v1, served: true, schema: {openAPIV3Schema: {description: "A buyer\x92s cart"}}}
"#,
        good: r#"apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: carts.shop.example.com}
spec:
  group: shop.example.com
  names: {plural: carts, kind: Cart}
  versions:
  - {name: v1, served: true, schema: {openAPIV3Schema: {description: "A buyer’s cart"}}}
"#,
    },
    check: Check::Object(&[Kind::CRD], check),
};

fn check(context: &RuleContext<'_>, subject: &Object) -> Vec<Fault> {
    let versions = || subject.crd().into_iter().flat_map(|crd| &crd.versions);
    let faults = || {
        versions()
            .flat_map(|version| version.schema_faults.iter().map(move |fault| (version, fault)))
    };
    if faults().next().is_none() {
        return Vec::new();
    }
    let places = faults().map(|(version, fault)| format!("{fault} of version {}", version.name));
    let message = format!(
        "{subject} has {}. That makes GET /openapi/v2 answer 503 to every client that asks for \
         protobuf.",
        text::list(places, 3),
    );
    let fix = "Remove or replace that text. U+0080 to U+009F are usually Windows-1252 punctuation \
               read as Latin-1: U+0092 stands for ’, U+0093 and U+0094 for “ and ”.";
    let mut fix = Fix::new(fix);
    let repairs = subject.crd().map(repairs).unwrap_or_default();
    if !repairs.is_empty() {
        fix = fix.editing(ManifestEdit::new(&subject.id, repairs.clone(), Effect::Changes));
    }
    if context.is_audit() && !repairs.is_empty() {
        let command = Command::patch(&subject.id, Patch::Edits(repairs));
        fix = fix.say(" For its descriptions and titles: ").run(command).say(".");
    }
    // One harm for the whole CRD, so that a partial repair passes.
    let fault = Fault::new(&subject.id, "is unpublishable", message, fix);
    let is_unproved = faults().all(|(_, fault)| fault.cause == SchemaFlaw::TooDeep);
    vec![fault.only_a_warning_if(is_unproved, Caveat::Advisory)]
}

fn repairs(crd: &Crd) -> Vec<FieldEdit> {
    let mut edits = Vec::new();
    for (index, version) in crd.versions.iter().enumerate() {
        for repair in version.schema_faults.iter().filter_map(|fault| fault.repair.as_ref()) {
            let path = format!("/spec/versions/{index}/schema{}", repair.pointer);
            edits.push(FieldEdit::replace(path, &repair.text));
        }
    }
    edits
}
