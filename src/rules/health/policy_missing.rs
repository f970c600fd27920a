use crate::{
    analysis::fault::Fault,
    finding::{
        Severity,
        fix::{Command, Fix},
    },
    k8s::identity::ObjectRef,
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
    snapshot::health::{Inert, InertBindings},
};

pub static RULE: Rule = Rule {
    name: "policy-missing",
    severity: Severity::Warning,
    summary: "One of upgate's policy bindings has no policy, or no effect",
    what: "A ValidatingAdmissionPolicyBinding of upgate's whose ValidatingAdmissionPolicy does not \
           exist, or which was edited so that it neither denies nor warns, or covers less.",
    why: "The API server silently ignores such a binding, so webhook configurations are not being \
          gated although the install looks complete.",
    example: Example::Cluster {
        bad: "The chart is installed, but `upgate serve` has never started.",
        good: "Both policies exist, or upgate is not installed.",
    },
    check: Check::Live(check),
};

fn check(context: &RuleContext<'_>) -> Vec<Fault> {
    let Some(bindings) = context.view.observed::<InertBindings>() else { return Vec::new() };
    bindings.0.iter().map(|(binding, inert)| fault(binding, inert)).collect()
}

fn fault(binding: &ObjectRef, inert: &Inert) -> Fault {
    match inert {
        Inert::Edited(flaw) => {
            let message = format!("{binding} {flaw}, so webhooks that it should stop get through.");
            let fix = Fix::new("Apply upgate's chart or install file again.");
            Fault::new(binding, "is edited", message, fix)
        }
        Inert::NoPolicy => {
            let message = format!("{binding} has no policy, so it gates nothing.");
            let fix = Fix::new(
                "Get `upgate serve` running; its log says why it cannot apply the policy. If \
                 upgate is gone, run ",
            );
            Fault::new(binding, "is inert", message, fix.run(Command::delete(binding)).say("."))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        k8s::identity::Kind,
        testing::{assert_reports, audit, observing, snapshot},
    };

    #[test]
    fn example() {
        let binding = ObjectRef::global(Kind::POLICY_BINDING, "upgate-deny");
        let [bad, good] = [vec![(binding, Inert::NoPolicy)], Vec::new()]
            .map(|inert| audit(&observing(snapshot(""), InertBindings(inert))));
        assert_reports(&RULE, &bad, &good);
    }
}
