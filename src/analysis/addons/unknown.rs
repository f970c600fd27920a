//! The operators and node agents that have no row, and that the user has to look up.

use std::collections::BTreeSet;

use super::{
    InstalledAddon,
    membership::Membership,
    programs::{self, Program},
};
use crate::{
    analysis::context::Context,
    k8s::{
        component,
        identity::{Kind, ObjectRef},
    },
    knowledge::bundled,
};

/// An operator has one of these words in its name, or in its image's.
const OPERATOR_WORDS: [&str; 3] = ["operator", "controller", "webhook"];

pub fn all(context: &Context<'_>, installed: &[InstalledAddon]) -> BTreeSet<ObjectRef> {
    let membership = Membership::new(context, installed);
    let is_accounted_for = |program: &Program<'_>| {
        membership.addon_of(program.pods).is_some()
            || bundled::platform_of(program.pods, context.view.git_version()).is_some()
            || is_part_of_kubernetes(program)
    };
    let unknown = programs::all(context)
        .into_iter()
        .filter(|program| is_operator_or_agent(program) && !is_accounted_for(program));
    unknown.map(|program| program.id.into_owned()).collect()
}

fn is_operator_or_agent(program: &Program<'_>) -> bool {
    let has_a_word = |name: &str| name.split('-').any(|word| OPERATOR_WORDS.contains(&word));
    program.id.kind == Kind::DAEMON_SET
        || has_a_word(&program.id.name)
        || program.images().take(1).any(|image| has_a_word(image.name()))
}

fn is_part_of_kubernetes(program: &Program<'_>) -> bool {
    let mut containers = program.containers();
    containers.any(|container| component::named(&container.name, &container.image).is_some())
}
