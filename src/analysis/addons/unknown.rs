//! The operators and node agents that have no row, and that the user has to look up.

use std::collections::BTreeSet;

use super::{
    InstalledAddon,
    programs::{self, Program},
};
use crate::{
    analysis::context::Context,
    k8s::{
        component,
        identity::{Kind, ObjectRef},
        image::Image,
    },
    knowledge::{addons::index::AddonIndex, bundled},
};

/// An operator has one of these words in its name, or in its image's.
const OPERATOR_WORDS: [&str; 3] = ["operator", "controller", "webhook"];

pub fn all(context: &Context<'_>, installed: &[InstalledAddon]) -> BTreeSet<ObjectRef> {
    let index = AddonIndex::new(context.config.addons());
    let is_accounted_for = |program: &Program<'_>| {
        let mut neighbours =
            installed.iter().filter(|addon| addon.object.namespace() == program.pods.namespace);
        program.images().any(|image| index.find(image, program.pods.labels).is_some())
            || neighbours.any(|addon| program.images().any(|image| is_part_of(addon, image)))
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

/// `image` runs in the add-on's namespace.
fn is_part_of(addon: &InstalledAddon, image: Image<'_>) -> bool {
    let folder = |image: Image<'_>| Some(image.repository.rsplit_once('/')?.0.to_owned());
    // Unrelated programs share kube-system, and often a registry's folder too.
    let is_from_the_same_makers = addon.object.namespace() != "kube-system"
        && folder(image).is_some()
        && folder(image) == folder(Image::parse(&addon.image));
    is_from_the_same_makers || addon.row.has_part(image)
}

fn is_part_of_kubernetes(program: &Program<'_>) -> bool {
    let mut containers = program.containers();
    containers.any(|container| component::named(&container.name, &container.image).is_some())
}
