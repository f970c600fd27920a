//! What a rule reports, before the verdict gives it a severity.

use std::borrow::Cow;

use super::harm::Harm;
use crate::{
    finding::{
        Caveat, Severity,
        fix::{Fix, VictimFix},
    },
    k8s::{identity::ObjectRef, version::KubeVersion, webhook::Webhook},
};

#[derive(Clone, Debug, PartialEq)]
pub enum Weight {
    Normal,
    /// A warning whatever the config says.
    Lowered(Caveat),
    /// An error although the rule is a warning by default.
    Raised,
}

impl Weight {
    /// From the rule's `default`, and the severity that the config gives the rule.
    pub fn severity(&self, default: Severity, configured: Option<Severity>) -> Severity {
        match (self, configured) {
            (Self::Lowered(_), _) => Severity::Warning,
            (_, Some(configured)) => configured,
            (Self::Raised, None) => Severity::Error,
            (Self::Normal, None) => default,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Fault {
    pub object: ObjectRef,
    /// The webhook meant, within a configuration.
    pub part: Option<String>,
    /// A change introduces the fault if one of these occurs more often after it than before.
    pub harms: Vec<Harm>,
    pub message: String,
    pub fix: Fix,
    pub weight: Weight,
    /// The release that it bites in, if that is a particular one.
    pub release: Option<KubeVersion>,
    /// The other sides of a clash. Exempting one of them exempts the fault.
    pub counterparts: Vec<ObjectRef>,
    /// Objects that suffer from it.
    pub victims: Vec<ObjectRef>,
    /// The fix in parts, where each victim can be mended alone. A team is told only its own.
    pub victim_fixes: Vec<VictimFix>,
    /// Objects that it rests on, such as a Namespace with its labels. One is named only when a
    /// change to it brings the fault about.
    pub premises: Vec<ObjectRef>,
}

impl Fault {
    /// A fault whose one harm is that `object` is in this `state`.
    pub fn new(
        object: &ObjectRef,
        state: impl Into<Cow<'static, str>>,
        message: String,
        fix: Fix,
    ) -> Self {
        Self::doing(object, vec![Harm::state(object, state)], message, fix)
    }

    pub fn doing(object: &ObjectRef, harms: Vec<Harm>, message: String, fix: Fix) -> Self {
        Self {
            object: object.clone(),
            part: None,
            harms,
            message,
            fix,
            weight: Weight::Normal,
            release: None,
            counterparts: Vec::new(),
            victims: Vec::new(),
            victim_fixes: Vec::new(),
            premises: Vec::new(),
        }
    }

    pub fn against(mut self, counterpart: &ObjectRef) -> Self {
        self.counterparts.push(counterpart.clone());
        self
    }

    pub fn hurting(mut self, victims: impl IntoIterator<Item = ObjectRef>) -> Self {
        self.victims.extend(victims);
        self.victims.sort();
        self.victims.dedup();
        self
    }

    pub fn resting_on(mut self, premises: impl IntoIterator<Item = ObjectRef>) -> Self {
        self.premises.extend(premises);
        self
    }

    pub fn of_webhook(self, webhook: &Webhook) -> Self {
        Self { part: Some(webhook.name.clone()), ..self }
    }

    pub fn biting_in(self, release: KubeVersion) -> Self {
        Self { release: Some(release), ..self }
    }

    /// Advice stays advice: a doubt does not make a risk of what would be harmless anyway.
    pub fn only_a_warning(self, caveat: Caveat) -> Self {
        let is_advice = matches!(&self.weight, Weight::Lowered(known) if !known.is_risk());
        if is_advice && caveat.is_risk() {
            return self;
        }
        Self { weight: Weight::Lowered(caveat), ..self }
    }

    pub fn only_a_warning_if(self, condition: bool, caveat: Caveat) -> Self {
        if condition { self.only_a_warning(caveat) } else { self }
    }

    pub fn related(&self) -> impl Iterator<Item = &ObjectRef> {
        let victims = self.victims.iter().filter(|id| !self.counterparts.contains(id));
        self.counterparts.iter().chain(victims)
    }
}
