//! What a rule reports, before the verdict gives it a severity.

use crate::model::{identity::ObjectRef, webhook::Webhook};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Weight {
    Normal,
    /// Unproved or tolerable: a warning whatever the config says.
    Lowered,
    /// An error although the rule is a warning by default.
    Raised,
}

#[derive(Clone, Debug)]
pub struct Fault {
    pub object: ObjectRef,
    /// The webhook meant, within a configuration.
    pub part: Option<String>,
    /// One name for each harm done, the same whichever object it is seen from. A change
    /// introduces the fault if a name occurs more often after it than before.
    pub harms: Vec<String>,
    pub message: String,
    pub fix: String,
    pub weight: Weight,
    /// The other sides of a clash. Exempting one of them exempts the fault.
    pub counterparts: Vec<ObjectRef>,
    /// Objects that suffer from it.
    pub victims: Vec<ObjectRef>,
}

impl Fault {
    pub fn new(object: &ObjectRef, harm: String, message: String, fix: String) -> Self {
        Self {
            object: object.clone(),
            part: None,
            harms: vec![harm],
            message,
            fix,
            weight: Weight::Normal,
            counterparts: Vec::new(),
            victims: Vec::new(),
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

    pub fn of_webhook(self, webhook: &Webhook) -> Self {
        Self { part: Some(webhook.name.clone()), ..self }
    }

    pub fn lowered_if(self, condition: bool) -> Self {
        if condition { Self { weight: Weight::Lowered, ..self } } else { self }
    }

    /// Lowers the fault to a warning, and says why.
    pub fn only_a_warning(self, because: &str) -> Self {
        let message = format!("{} Only a warning, because {because}.", self.message);
        Self { message, weight: Weight::Lowered, ..self }
    }

    pub fn related(&self) -> impl Iterator<Item = &ObjectRef> {
        self.counterparts.iter().chain(&self.victims)
    }
}
