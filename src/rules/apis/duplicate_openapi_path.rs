use super::clash_fault::{self, ClashNames};
use crate::{
    analysis::{apis::clash::clashes, fault::Fault},
    finding::Severity,
    k8s::{identity::Kind, object::Object},
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
};

pub static RULE: Rule = Rule {
    name: "duplicate-openapi-path",
    severity: Severity::Error,
    summary: "A CRD and an APIService serve the same API",
    what: "A served CRD version and a Service-backed APIService for one group and version, \
           whichever comes second. A Terminating CRD counts, because it keeps publishing its \
           paths. The three CRDs that OpenShift keeps inside its aggregated APIs do not.",
    why: "The API server cannot merge two sources of one path. It hides the failure by serving its \
          last good `/openapi/v2`, until it restarts for an upgrade. Then it answers 503, and \
          clients such as Argo CD stop working. The CRD's objects are unreachable from the \
          start.",
    example: Example::Manifests {
        config: "",
        existing: "\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: scans.audit.example.com}
spec:
  group: audit.example.com
  names: {plural: scans, kind: Scan}
  versions: [{name: v1, served: true, storage: true}]
",
        bad: "\
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.audit.example.com}
spec: {group: audit.example.com, version: v1, service: {namespace: audit, name: api}}
",
        good: "\
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v2.audit.example.com}
spec: {group: audit.example.com, version: v2, service: {namespace: audit, name: api}}
",
    },
    check: Check::Object(&[Kind::CRD, Kind::API_SERVICE], check),
};

fn check(context: &RuleContext<'_>, subject: &Object) -> Vec<Fault> {
    let clashes =
        clashes(context, subject).into_iter().filter(|clash| !clash.spares_openapi(context));
    clashes
        .map(|clash| {
            let terminating = if clash.crd.terminating {
                " The CRD is Terminating, and publishes its paths until its objects' finalizers \
                 are gone."
            } else {
                ""
            };
            let ClashNames { crd, api, backend } = ClashNames::of(context, &clash);
            let message = format!(
                "{crd} and {api}, backed by {backend}, both serve {}. /openapi/v2 stops updating, \
                 and answers 503 (duplicated path) once the API server restarts.{terminating}",
                clash.path(),
            );
            clash_fault::fault(&clash, subject, message)
        })
        .collect()
}
