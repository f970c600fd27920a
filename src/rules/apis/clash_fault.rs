//! The words and the fix that the rules on a clash share.

use crate::{
    analysis::{apis::clash::Clash, context::Context, fault::Fault, harm::Harm},
    finding::fix::{Command, Culprit, Effect, FieldEdit, Fix, Patch},
    k8s::{crd::Crd, object::Object},
};

/// The sides of a clash, as far as they may be named.
pub struct ClashNames {
    pub crd: String,
    pub api: String,
    pub backend: String,
}

impl ClashNames {
    pub fn of(context: &Context<'_>, clash: &Clash<'_>) -> Self {
        let backend = if context.may_name(&clash.api_object.id) {
            format!("Service {}", clash.backend)
        } else {
            "a Service".into()
        };
        Self {
            crd: context.name_of(clash.crd_object),
            api: context.name_of(clash.api_object),
            backend,
        }
    }
}

/// The backend gets every request for that version, so no client loses anything.
pub fn fix(clash: &Clash<'_>) -> Fix {
    stop_serving(clash.crd_object, clash.crd, clash.version, Effect::Changes)
        .say(" Or leave out the APIService (")
        .run(Command::delete(&clash.api_object.id))
        .say("), which takes its backend out of use. ")
        .say("Deleting the CRD works too, but destroys all of its objects.")
}

pub fn fault(clash: &Clash<'_>, subject: &Object, message: String) -> Fault {
    let crd = &clash.crd_object.id;
    let api = &clash.api_object.id;
    let harm = Harm::Clash { crd: crd.clone(), api_service: api.clone() };
    let counterpart = if subject.id == *crd { api } else { crd };
    let mut fix = fix(clash);
    if subject.id == *api {
        fix = fix.blaming(Culprit::field("/spec/service"));
    }
    Fault::doing(&subject.id, vec![harm], message, fix).against(counterpart)
}

pub fn stop_serving(object: &Object, crd: &Crd, version: &str, effect: Effect) -> Fix {
    let index = crd.versions.iter().position(|other| other.name == version).unwrap_or_default();
    let patch = Patch::Edits(vec![
        FieldEdit::test(format!("/spec/versions/{index}/name"), version),
        FieldEdit::replace(format!("/spec/versions/{index}/served"), false),
    ]);
    Fix::new(format!("Set served: false on the CRD's version {version}; on a live CRD: "))
        .run_or_edit(&object.id, patch, effect)
        .say(".")
}
