//! Flags and feature gates.

use std::collections::BTreeMap;

use super::components::components;
use crate::{
    analysis::context::Context,
    k8s::{
        identity::{Kind, ObjectRef},
        version::KubeVersion,
    },
    knowledge::{platforms::Author, releases::dropped::Dropped},
    snapshot::releases::Kubelets,
};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct LostOptions {
    pub component: &'static str,
    /// Each option that the way to the target drops, with the first release that refuses it.
    pub options: BTreeMap<LostOption, KubeVersion>,
    /// A provider or an installer writes them anew for each release.
    pub is_vendors: bool,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum LostOption {
    Flag(&'static str),
    Gate(&'static str),
}

/// Each with the pod or the node that has them.
pub fn lost_options(context: &Context<'_>) -> Vec<(LostOptions, ObjectRef)> {
    let path = context.path();
    let Some((running, target)) = path.running.zip(path.target) else { return Vec::new() };
    let mut causes: Vec<(LostOptions, ObjectRef)> = Vec::new();
    for component in components(&context.view) {
        let ahead = Dropped::between(component.release.unwrap_or(running), target);
        let lost = ahead.filter(|&(_, lost)| component.uses(lost));
        let author = if component.is_vendors_build {
            Author::Vendor
        } else {
            component.node.and_then(|name| context.view.node(name)).map_or(Author::User, Author::of)
        };
        let options = by_author(component.name, lost, author);
        causes.extend(options.map(|options| (options, component.pod.clone())));
    }
    for (name, kubelet) in context.view.consult::<Kubelets>().iter().flat_map(|all| &all.settings) {
        let Some(node) = context.view.node(name) else { continue };
        let is_set = |(_, lost): &(KubeVersion, Dropped)| {
            kubelet.gates.iter().any(|(gate, &is_on)| lost.refuses_gate(gate, is_on))
        };
        let lost = Dropped::between(node.kubelet().unwrap_or(running), target).filter(is_set);
        causes.extend(
            by_author("kubelet", lost, Author::of(node))
                .map(|options| (options, ObjectRef::global(Kind::NODE, name))),
        );
    }
    causes.retain(|(cause, _)| !cause.options.is_empty());
    causes
}

/// The options that a vendor writes, and those that the user did.
fn by_author(
    component: &'static str,
    lost: impl Iterator<Item = (KubeVersion, Dropped)>,
    author: Author,
) -> impl Iterator<Item = LostOptions> {
    let is_for_the_cloud = |dropped: Dropped| match dropped {
        Dropped::Flag { name, .. } => name.starts_with("--cloud-"),
        Dropped::Gate { name, .. } => {
            name.starts_with("InTreePlugin") || name.starts_with("CSIMigration")
        }
        _ => false,
    };
    let (vendors, users): (Vec<_>, Vec<_>) = lost.partition(|&(_, dropped)| {
        author == Author::Vendor || (author == Author::Both && is_for_the_cloud(dropped))
    });
    [(vendors, true), (users, false)].into_iter().map(move |(lost, is_vendors)| LostOptions {
        component,
        options: first_refusals(lost.into_iter()),
        is_vendors,
    })
}

fn first_refusals(
    lost: impl Iterator<Item = (KubeVersion, Dropped)>,
) -> BTreeMap<LostOption, KubeVersion> {
    let mut options = BTreeMap::new();
    for (release, dropped) in lost {
        let option = match dropped {
            Dropped::Flag { name, .. } => LostOption::Flag(name),
            Dropped::Gate { name, .. } => LostOption::Gate(name),
            _ => continue,
        };
        options.entry(option).or_insert(release);
    }
    options
}
