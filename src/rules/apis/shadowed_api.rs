use super::clash_fault::{self, ClashNames, stop_serving};
use crate::{
    analysis::{
        apis::{built_in::built_into, clash::clashes},
        fault::Fault,
    },
    finding::{
        Severity,
        fix::{Effect, Fix},
    },
    k8s::{
        identity::{Kind, group_of},
        object::Object,
    },
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
};

pub static RULE: Rule = Rule {
    name: "shadowed-api",
    severity: Severity::Error,
    summary: "A CRD that the API server will never serve",
    what: "A served CRD in a group that Kubernetes has built in, now or in the target release, \
           whatever its version. Also a CRD under a Service-backed APIService, where `/openapi/v2` \
           shows that the backend publishes other resources only.",
    why: "Its requests go elsewhere, so the CRD's objects answer 404 although the CRD is \
          Established. An upgrade causes this when the new release adds the group.",
    example: Example::Manifests {
        config: "",
        existing: "",
        bad: "\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: pools.resource.k8s.io}
spec:
  group: resource.k8s.io
  names: {plural: pools, kind: Pool}
  versions: [{name: v1, served: true, storage: true}]
",
        good: "\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: pools.resource.example.com}
spec:
  group: resource.example.com
  names: {plural: pools, kind: Pool}
  versions: [{name: v1, served: true, storage: true}]
",
    },
    check: Check::Object(&[Kind::CRD, Kind::API_SERVICE], check),
};

fn check(context: &RuleContext<'_>, subject: &Object) -> Vec<Fault> {
    let mut faults = by_backends(context, subject);
    faults.extend(by_built_in_api(context, subject));
    faults
}

/// A clash that also breaks the OpenAPI document is another rule's.
fn by_backends(context: &RuleContext<'_>, subject: &Object) -> Vec<Fault> {
    let mut faults = Vec::new();
    for clash in clashes(context, subject).iter().filter(|clash| clash.spares_openapi(context)) {
        let ClashNames { crd, api, backend } = ClashNames::of(context, clash);
        let message = format!(
            "{crd} is hidden by {api}: requests for {} go to {backend}, which answers 404.",
            clash.path(),
        );
        faults.push(clash_fault::fault(clash, subject, message));
    }
    faults
}

fn by_built_in_api(context: &RuleContext<'_>, subject: &Object) -> Vec<Fault> {
    let Some(crd) = subject.crd() else { return Vec::new() };
    let Some(release) = built_into(context, |built_in| group_of(built_in) == crd.group) else {
        return Vec::new();
    };
    // Until it is hidden, the CRD has clients that would lose it.
    let is_hidden_now = context.path().running.is_some_and(|running| release <= running);
    let effect = if is_hidden_now { Effect::Changes } else { Effect::Destroys };
    let mut faults = Vec::new();
    for version in crd.served() {
        let api_version = crd.api_version(&version.name);
        let message = format!(
            "{subject} is hidden on Kubernetes {release}, which has its group built in: requests \
             for /apis/{api_version}/{} never reach the CRD.",
            crd.names.plural,
        );
        let fix = Fix::new("Move the CRD and its objects to a group of your own. ")
            .then(stop_serving(subject, crd, &version.name, effect));
        let fault = Fault::new(&subject.id, format!("hidden in {api_version}"), message, fix);
        faults.push(fault.biting_in(release));
    }
    faults
}
