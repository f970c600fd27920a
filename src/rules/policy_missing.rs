use super::{Check, Context, Example, Fault, Rule};
use crate::model::{
    finding::Severity,
    identity::ObjectRef,
    observations::{Input, Observations},
};

pub static RULE: Rule = Rule {
    name: "policy-missing",
    severity: Severity::Warning,
    summary: "One of upgate's policy bindings has no policy",
    what: "A ValidatingAdmissionPolicyBinding of upgate's whose ValidatingAdmissionPolicy does not exist.",
    why: "The API server silently ignores such a binding, so webhook configurations are not being gated although \
          the install looks complete.",
    example: Example::Cluster {
        bad: "The chart is installed, but `upgate serve` has never started.",
        good: "Both policies exist, or upgate is not installed.",
    },
    needs: &[Input::Policies],
    check: Check::Live(check),
};

fn check(_: &Context<'_>, observed: &Observations) -> Vec<Fault> {
    let fault = |binding: &ObjectRef| {
        let message = format!("{binding} has no policy, so it gates nothing.");
        let fix = format!(
            "Get `upgate serve` running; its log says why it cannot apply the policy. If upgate is gone, run `{}`.",
            binding.kubectl("delete")
        );
        Fault::new(binding, format!("{binding} is inert"), message, fix)
    };
    observed.bindings_without_policy.iter().map(fault).collect()
}
