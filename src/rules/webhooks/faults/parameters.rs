//! Admission policies that take their parameters from a CRD, which a starting API server does not
//! serve yet. Until it does, such a policy fails whatever its bindings and match conditions say.

use serde_json::json;

use crate::{
    analysis::{
        context::Context,
        fault::Fault,
        requests::request::Impact,
        webhooks::admission_policies::{bindings, may_cover},
    },
    finding::{
        Caveat,
        fix::{Command, Effect, Fix, Patch},
    },
    k8s::{
        admission_policy::AdmissionPolicy, identity::group_of, object::Object,
        version::KubeVersion, webhook::FailurePolicy,
    },
    text,
};

pub fn fault(context: &Context<'_>, subject: &Object) -> Option<Fault> {
    let policy = subject.body::<AdmissionPolicy>()?;
    let parameters = policy.param_kind.as_ref()?;
    let mut built_in = KubeVersion::known().flat_map(KubeVersion::built_in);
    let is_built_in = built_in.any(|(api, _)| group_of(api) == group_of(&parameters.api_version));
    if is_built_in || policy.failure_policy != FailurePolicy::Fail {
        return None;
    }
    let (binding, _) = bindings(&context.view, subject).next()?;
    let requests = context.requests();
    let covered = |impact| {
        let of_impact = requests.iter().filter(move |request| request.impact == impact);
        of_impact.filter(|request| may_cover(&policy.match_constraints, request))
    };
    let mut hits = covered(Impact::Startup).chain(covered(Impact::ControlPlane)).peekable();
    hits.peek()?;
    let message = format!(
        "{subject} fails closed on {}, and takes its parameters from the custom resource {}. A \
         starting API server refuses those writes until it has found that kind.",
        text::list(hits, 2),
        parameters.kind,
    );
    let mut fix = Fix::new(
        "Take its parameters from a ConfigMap, or leave those writes out of its matchConstraints.",
    );
    if context.is_audit() {
        let open = Patch::Merge(json!({"spec": {"failurePolicy": "Ignore"}}));
        let command = Command::patch(&subject.id, open).having(Effect::NeedsDecision);
        fix = fix.say(" Or let it fail open for the upgrade: ").run(command);
    }
    let fault = Fault::new(&subject.id, "needs a CRD to admit the control plane", message, fix);
    let caveat = Caveat::risk(
        "the server may find the kind in time",
        "restart an API server of a test cluster under this policy",
    );
    Some(fault.resting_on([binding.clone()]).only_a_warning(caveat))
}
