//! Node images that their makers do not build for newer releases: the rows of `last_images.yaml`.

use std::sync::LazyLock;

use serde::Deserialize;

use super::table;
use crate::k8s::{karpenter::ImageChoice, labels::LabelTest, node::Node, version::KubeVersion};

static ALL: LazyLock<Vec<LastImage>> =
    LazyLock::new(|| table::read(include_str!("last_images.yaml")));

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct LastImage {
    pub name: String,
    #[serde(rename = "source")]
    _source: table::SourceUrl,
    pub gone_from: KubeVersion,
    pub successor: String,
    /// How the cloud's own name for it begins, in a pool's definition.
    pool_image: String,
    /// Set if Karpenter's NodeClasses can name it.
    pub alias: Option<ImageAlias>,
    /// A node that shows any one of these runs it.
    nodes: Vec<NodeSigns>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ImageAlias {
    family: String,
    pub successor: String,
}

/// All that are given must hold.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct NodeSigns {
    os_image: Option<String>,
    label: Option<LabelTest>,
    kubelet_version_has: Option<String>,
}

impl NodeSigns {
    fn hold_for(&self, node: &Node) -> bool {
        let kubelet = &node.info.kubelet_version;
        self.os_image.as_ref().is_none_or(|image| node.info.os_image == *image)
            && self.label.as_ref().is_none_or(|label| label.holds(&node.labels))
            && self.kubelet_version_has.as_ref().is_none_or(|part| kubelet.contains(part))
    }
}

impl LastImage {
    pub fn of_node(node: &Node) -> Option<&'static Self> {
        ALL.iter().find(|image| image.nodes.iter().any(|signs| signs.hold_for(node)))
    }

    pub fn of_pool(image: &str) -> Option<&'static Self> {
        ALL.iter().find(|last| image.starts_with(&last.pool_image))
    }

    pub fn of_class(image: &ImageChoice) -> Option<&'static Self> {
        let ImageChoice::Alias { family, .. } = image else { return None };
        ALL.iter().find(|last| last.alias.as_ref().is_some_and(|alias| alias.family == *family))
    }

    /// A node that is past the end already has got its image from somewhere else.
    pub fn ends_between(&self, running: KubeVersion, target: KubeVersion) -> bool {
        running < self.gone_from && self.gone_from <= target
    }
}
