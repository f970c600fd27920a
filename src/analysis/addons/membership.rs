//! Tells the workloads of add-ons from those of a cluster's teams.

use super::InstalledAddon;
use crate::{
    analysis::context::Context,
    k8s::image::Image,
    knowledge::{addons::index::AddonIndex, bundled::WorkloadPods},
};

pub struct Membership<'a> {
    index: AddonIndex<'a>,
    installed: &'a [InstalledAddon],
}

impl<'a> Membership<'a> {
    pub fn new(context: &Context<'a>, installed: &'a [InstalledAddon]) -> Self {
        Self { index: AddonIndex::new(context.config.addons()), installed }
    }

    /// The name of the add-on that these pods run, or that they are a part of.
    pub fn addon_of(&self, pods: WorkloadPods<'_>) -> Option<&'a str> {
        let containers = pods.template.containers.iter().filter(|container| !container.is_init);
        let mut images = containers.map(|container| Image::parse(&container.image));
        if let Some(row) = images.clone().find_map(|image| self.index.find(image, pods.labels)) {
            return Some(&row.name);
        }
        // A sidecar, such as a mesh's proxy, does not make a team's workload a part of the mesh.
        let main_image = images.next()?;
        let mut neighbours =
            self.installed.iter().filter(|addon| addon.object.namespace() == pods.namespace);
        Some(&neighbours.find(|addon| is_part_of(addon, main_image))?.row.name)
    }
}

/// `image` runs in the add-on's namespace. Makers name their images alike, as in
/// `jetstack/cert-manager-controller` and `jetstack/cert-manager-webhook`. The folder alone shows
/// nothing, since a mirror may have every image in one.
fn is_part_of(addon: &InstalledAddon, image: Image<'_>) -> bool {
    up_to_first_word(image) == up_to_first_word(Image::parse(&addon.image))
        || addon.row.has_part(image)
}

/// Such as `quay.io/jetstack/cert`, or `rancher/mirrored-cilium`.
fn up_to_first_word(image: Image<'_>) -> &str {
    let name = image.name().trim_start_matches("mirrored-");
    let other_words = name.find('-').map_or(0, |hyphen| name.len() - hyphen);
    &image.repository[..image.repository.len() - other_words]
}
