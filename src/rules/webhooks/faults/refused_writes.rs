//! The part of `webhook-blocks-control-plane` that only a rehearsal can find.

use crate::{
    analysis::{context::Context, fault::Fault},
    finding::{Caveat, fix::Fix},
    k8s::{object::Object, refusal::RefusalCause},
    rules::dry_run_doubt,
    snapshot::rehearsal::{RefusedWrite, Rehearsal},
    text,
};

const MOST_REQUESTS_NAMED: usize = 3;
const LONGEST_QUOTE: usize = 600;

/// If `subject`, a webhook configuration or a policy, denied a starting API server's write.
pub fn fault(context: &Context<'_>, subject: &Object) -> Option<Fault> {
    if !context.is_audit() {
        return None;
    }
    let rehearsal = context.view.consult::<Rehearsal>()?;
    let refuser = &subject.id;
    let is_by_the_subject = |write: &&RefusedWrite| match &write.refusal.cause {
        RefusalCause::WebhookDenied { webhook } => {
            subject.webhooks().iter().any(|candidate| candidate.name == *webhook)
        }
        cause => cause.policy().as_ref() == Some(refuser),
    };
    // A saved rehearsal may have been for a later target.
    let is_due = |write: &&RefusedWrite| {
        rehearsal.target.is_none() || write.release <= context.path().target
    };
    let writes =
        Vec::from_iter(rehearsal.refused_writes.iter().filter(is_by_the_subject).filter(is_due));
    let worst = writes
        .iter()
        .min_by_key(|write| (!write.stops_the_server, write.doubt, write.guess.is_some()))?;
    let mut requests: Vec<&str> = writes.iter().map(|write| write.request.as_str()).collect();
    requests.dedup();
    let message = format!(
        "{refuser} denied a dry run of {}, which a new API server makes as it starts: \"{}\".{}",
        text::list(requests, MOST_REQUESTS_NAMED),
        text::shorten(&worst.refusal.message, LONGEST_QUOTE),
        if worst.stops_the_server { " That server would not become ready." } else { "" },
    );
    let fix = Fix::new(
        "Spare the API server, with the match condition \
         request.userInfo.username != 'system:apiserver'.",
    );
    let fault = Fault::new(refuser, "denies a starting API server", message, fix);
    let fault = Fault { release: worst.release, ..fault };
    if !worst.stops_the_server {
        return Some(
            fault.only_a_warning(Caveat::tolerable("the server starts without that write")),
        );
    }
    let guess = worst.guess.as_ref().map(|guess| Caveat::risk(guess, "apply the fix"));
    Some(match worst.doubt.map(dry_run_doubt::caveat).or(guess) {
        Some(caveat) => fault.only_a_warning(caveat),
        None => fault,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        analysis::{context::Moment, fault::Weight},
        k8s::{identity::Kind, refusal::Refusal},
        snapshot::rehearsal::DryRunDoubt,
        testing::{observing, settings, snapshot},
    };

    #[test]
    fn a_denial_is_an_error_only_if_it_is_sure_to_stop_the_server() {
        let kind = Kind::written("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy");
        let policy =
            Object::from_json(&kind, r#"{"metadata": {"name": "p"}, "spec": {}}"#).unwrap();
        for (name, stops_the_server, doubt, guess, is_error) in [
            ("p", true, None, None, Some(true)),
            ("p", false, None, None, Some(false)),
            ("p", true, Some(DryRunDoubt::OtherWriter), None, Some(false)),
            ("p", true, None, Some("unseen".into()), Some(false)),
            ("other", true, None, None, None),
        ] {
            let refusal = Refusal::read(&format!("ValidatingAdmissionPolicy '{name}' denied"));
            let request = "CREATE clusterroles".into();
            let write =
                RefusedWrite { request, release: None, stops_the_server, guess, refusal, doubt };
            let rehearsal = Rehearsal { refused_writes: vec![write], ..Rehearsal::default() };
            let snapshot = observing(snapshot(""), rehearsal);
            let config = settings("");
            let fault = fault(&Context::new(&snapshot, &config, None, Moment::Audit), &policy);
            assert_eq!(fault.map(|fault| fault.weight == Weight::Normal), is_error);
        }
    }
}
