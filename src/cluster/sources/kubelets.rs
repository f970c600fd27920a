//! What each kubelet says of itself, through the API server's proxy.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use http::StatusCode;
use serde::Deserialize;

use crate::{
    cluster::{
        api::{Api, ApiError},
        body,
        metrics::samples,
        path,
        reader::Reader,
    },
    input::small_yaml,
    k8s::identity::{Kind, ObjectRef},
    snapshot::{
        inputs::GapCause,
        releases::{Kubelet, Kubelets},
        view::View,
    },
    text::list,
};

const AT_ONCE: usize = 16;
const KUBEADM_CONFIG: &str = "/api/v1/namespaces/kube-system/configmaps/kubelet-config";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Configuration {
    feature_gates: BTreeMap<String, bool>,
    fail_cgroup_v1: Option<bool>,
}

#[derive(Deserialize)]
struct Configz {
    kubeletconfig: Configuration,
}

/// A node whose kubelet is asked.
struct AskedNode {
    id: ObjectRef,
    is_windows: bool,
}

pub async fn read(reader: &mut Reader<'_>) -> Result<(), ApiError> {
    let subject = reader.input.to_string();
    if !View::new(reader.known).has_listed(&Kind::NODE) {
        reader.gap(subject, GapCause::NotGranted, "the nodes could not be listed");
        return Ok(());
    }
    let mut ready = Vec::new();
    let mut unready = Vec::new();
    for (id, node) in View::new(reader.known).nodes().filter(|(_, node)| !node.is_virtual()) {
        if node.is_ready {
            ready.push(AskedNode { id: id.clone(), is_windows: node.is_windows() });
        } else {
            unready.push(&id.name);
        }
    }

    let Answers { mut kubelets, failures, too_old } = ask_all(reader.api, ready).await?;
    if let Some((_, first_error)) = failures.first() {
        let names = list(failures.iter().map(|(node, _)| node), 5);
        let reason = format!("the kubelets of {names} could not be read: {first_error}");
        reader.gap(&subject, GapCause::Failed, reason);
    }
    if !unready.is_empty() {
        reader.gap(&subject, GapCause::Unknowable, format!("not ready: {}", list(unready, 5)));
    }
    if !too_old.is_empty() {
        let reason = format!("kubelets report it from 1.31, and not on {}", list(too_old, 5));
        reader.gap("cgroup versions", GapCause::Unknowable, reason);
    }
    if kubelets.settings.values().any(|kubelet| kubelet.is_on_cgroup_v1 == Some(true)) {
        kubelets.may_keep_cgroup_v1 = kubeadm_setting(reader.api).await == Some(false);
    }
    reader.found.observe(kubelets);
    Ok(())
}

#[derive(Default)]
struct Answers {
    kubelets: Kubelets,
    /// With the name of each node.
    failures: Vec<(String, ApiError)>,
    /// The Linux nodes whose kubelet does not report its cgroup version.
    too_old: Vec<String>,
}

/// Gives up at the first refusal, since the other kubelets would refuse too.
async fn ask_all(api: &Api, nodes: Vec<AskedNode>) -> Result<Answers, ApiError> {
    let mut answers = Answers::default();
    let mut replies =
        stream::iter(nodes).map(|node| async { (ask(api, &node).await, node) }).buffered(AT_ONCE);
    while let Some((reply, node)) = replies.next().await {
        let name = node.id.name.to_string();
        match reply {
            Ok(kubelet) => {
                if kubelet.is_on_cgroup_v1.is_none() && !node.is_windows {
                    answers.too_old.push(name.clone());
                }
                answers.kubelets.settings.insert(name, kubelet);
            }
            Err(error) if error.status() == Some(StatusCode::FORBIDDEN) => return Err(error),
            Err(error) => answers.failures.push((name, error)),
        }
    }
    Ok(answers)
}

async fn ask(api: &Api, node: &AskedNode) -> Result<Kubelet, ApiError> {
    let proxy = format!("{}/proxy", path::object(&node.id));
    let Configz { kubeletconfig } = api.get(&format!("{proxy}/configz")).parsed().await?;
    let pick = |response| body::stream(response, |page| samples(page, &["kubelet_cgroup_version"]));
    let cgroup_version = api.get(&format!("{proxy}/metrics")).compressed().run(pick).await?.pop();
    // Windows has no cgroups, whatever its kubelet reports.
    let is_on_cgroup_v1 = match cgroup_version {
        Some(version) if !node.is_windows => Some(version.value == 1.0),
        _ => None,
    };
    Ok(Kubelet { is_on_cgroup_v1, gates: kubeletconfig.feature_gates })
}

/// `failCgroupV1` as kubeadm will write it on each node that it upgrades.
async fn kubeadm_setting(api: &Api) -> Option<bool> {
    let config_map = api.get(KUBEADM_CONFIG).json().await.ok()?;
    let yaml = config_map["data"]["kubelet"].as_str()?;
    small_yaml::<Configuration>(yaml)?.fail_cgroup_v1
}
