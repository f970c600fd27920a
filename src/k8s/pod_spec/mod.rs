//! The one parser of a pod's spec, whether that is a pod's own or a controller's template.

mod footprint;
mod pre_stop;
mod spec;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use internment::ArcIntern;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use smol_str::SmolStr;

pub use self::spec::PodSpec;
use self::{
    pre_stop::PreStopHook,
    spec::{ContainerSpec, Resources, VolumeSource},
};
use super::{
    component::{self, Options},
    metered,
    placement::Placement,
    pod_data::{self, DataSource},
    pod_security::{
        SecurityTraits,
        fields::{Handler, SecuredContainer, SecuredPod},
    },
    pod_template::{Container, DataReference, Dependency, PodTemplate, Reference},
    probe::{ContainerProbes, StartupProbes},
    shared::{SharedList, SharedText},
};

/// <https://github.com/kubernetes/kubernetes/blob/v1.34.1/plugin/pkg/admission/serviceaccount/admission.go>
const TOKEN_VOLUME_PREFIX: &str = "kube-api-access-";

/// A part that makes no sense counts as empty. Manifests often have placeholders in such parts.
fn parsed<T: DeserializeOwned + Default>(json: &RawValue) -> T {
    metered::from_str(json.get(), metered::POD).unwrap_or_default()
}

/// Distributions move these directories under their own prefixes, so the end of a path decides.
fn is_cni_directory(path: &str) -> bool {
    let parts: Vec<&str> = path.split('/').filter(|part| !part.is_empty()).collect();
    parts.windows(2).any(|pair| matches!(pair, ["cni", "net.d" | "bin"]))
        || matches!(parts[..], [.., "etc" | "opt", "cni"] | [.., "args", "cni-network"])
}

impl ContainerSpec<'_> {
    fn probes(&self) -> ContainerProbes {
        ContainerProbes {
            startup: self.startup_probe.map(parsed),
            readiness: self.readiness_probe.map(parsed),
            liveness: self.liveness_probe.map(parsed),
        }
    }

    fn secured(&self) -> SecuredContainer<'_> {
        let probes = [self.startup_probe, self.readiness_probe, self.liveness_probe];
        let hooks = [self.lifecycle.post_start, self.lifecycle.pre_stop];
        let mut handlers = probes.into_iter().chain(hooks).flatten();
        SecuredContainer {
            context: &self.security_context,
            has_host_port: self.ports.iter().any(|port| port.host_port > 0),
            calls_other_host: handlers.any(|json| parsed::<Handler>(json).names_a_host()),
        }
    }

    fn reduced(&self, is_init: bool) -> Container {
        let words =
            || [self.command, self.args].into_iter().flatten().flat_map(parsed::<Vec<String>>);
        let is_component = component::named(&self.name, &self.image).is_some();
        Container {
            is_init,
            is_told_the_version: self
                .env
                .iter()
                .any(|variable| variable.name.ends_with("_KUBERNETES_VERSION")),
            name: self.name.clone(),
            image: self.image.clone(),
            memory_limit: self.resources.limits.get("memory").copied(),
            options: is_component.then(|| Options::of(&Vec::from_iter(words())).into()),
        }
    }
}

impl PodSpec<'_> {
    fn sources(&self, volume_type: &str) -> impl Iterator<Item = VolumeSource> {
        self.volumes
            .iter()
            .filter_map(move |volume| volume.get(volume_type))
            .map(|json| parsed(json))
    }

    pub fn claims(&self) -> Box<[SmolStr]> {
        self.sources("persistentVolumeClaim").map(|claim| claim.claim_name).collect()
    }

    /// A DaemonSet gives each of its pods an affinity for that pod's own node.
    pub fn forget_node_affinity(&mut self) {
        self.affinity.node_affinity.terms = None;
    }

    pub fn into_template(mut self) -> ArcIntern<PodTemplate> {
        self.default_requests_to_limits();
        self.forget_what_every_pod_gets();
        let main = self.containers.iter().map(|container| container.reduced(false));
        let init = self.init_containers.iter().map(|container| container.reduced(true));
        let volume_types = self.volume_types();
        let grace_seconds = self.termination_grace_period_seconds.max(0);
        ArcIntern::new(PodTemplate {
            containers: main.chain(init).collect(),
            footprint: self.footprint().into(),
            references: self.references(),
            data: self.data().into_vec().into(),
            security: self.security_traits(&volume_types),
            probes: self.probes(),
            volume_types: volume_types.into_iter().collect(),
            priority: self.priority,
            never_preempts: self.preemption_policy == "Never",
            grace_seconds: grace_seconds.try_into().unwrap_or(u32::MAX),
            pre_stop_seconds: self.pre_stop_seconds(),
            host_network: self.host_network,
            mounts_cni: self.mounts_cni(),
            placement: self.into_placement().into(),
        })
    }

    /// The API server does this for a pod, and not for a template.
    fn default_requests_to_limits(&mut self) {
        for container in self.containers.iter_mut().chain(&mut self.init_containers) {
            let Resources { requests, limits } = &mut container.resources;
            for (name, &limit) in &*limits {
                requests.entry(name.clone()).or_insert(limit);
            }
        }
    }

    /// Admission gives every pod a token, two tolerations and a priority of zero. None of them has
    /// a say in a drain, and without them most pods share their controller's template.
    fn forget_what_every_pod_gets(&mut self) {
        let is_token = |name: &&RawValue| parsed::<SmolStr>(name).starts_with(TOKEN_VOLUME_PREFIX);
        self.volumes.retain(|volume| {
            !(volume.contains_key("projected") && volume.get("name").is_some_and(is_token))
        });
        self.tolerations.retain(|toleration| !toleration.is_default());
        if self.priority_class_name.is_empty() && self.priority == Some(0) {
            self.priority = None;
        }
    }

    fn volume_types(&self) -> BTreeSet<SmolStr> {
        let sources = self.volumes.iter().flatten().filter(|(_, json)| json.get().starts_with('{'));
        sources.map(|(volume_type, _)| volume_type.clone()).collect()
    }

    fn mounts_cni(&self) -> bool {
        self.sources("hostPath").any(|host| is_cni_directory(&host.path))
    }

    fn security_traits(&self, volume_types: &BTreeSet<SmolStr>) -> SecurityTraits {
        let containers = self.containers.iter().chain(&self.init_containers);
        let pod = SecuredPod {
            annotations: self.profile_annotations,
            context: &self.security_context,
            containers: containers.map(ContainerSpec::secured).collect(),
            volume_types,
            shares_host_namespace: self.host_network || self.host_pid || self.host_ipc,
            has_user_namespace: self.host_users == Some(false),
            is_windows: self.os.name == "windows",
        };
        pod.traits()
    }

    fn probes(&self) -> StartupProbes {
        let sidecars = self.init_containers.iter().filter(|container| container.is_sidecar());
        StartupProbes::of(self.containers.iter().chain(sidecars).map(ContainerSpec::probes))
    }

    /// The containers' hooks run side by side.
    fn pre_stop_seconds(&self) -> u16 {
        let hooks = self.containers.iter().filter_map(|container| container.lifecycle.pre_stop);
        hooks.filter_map(|json| parsed::<PreStopHook>(json).sleep_seconds()).max().unwrap_or(0)
    }

    fn references(&self) -> SharedList<Reference> {
        let named = [
            (Dependency::PriorityClass, &self.priority_class_name),
            (Dependency::ServiceAccount, &self.service_account_name),
            (Dependency::RuntimeClass, &self.runtime_class_name),
        ];
        named
            .into_iter()
            .filter(|(dependency, name)| !name.is_empty() && !dependency.is_built_in(name))
            .map(|(dependency, name)| Reference { dependency, name: name.clone() })
            .collect()
    }

    fn data(&self) -> Box<[DataReference]> {
        let containers = || self.containers.iter().chain(&self.init_containers);
        let mounts = containers().flat_map(|container| &container.volume_mounts);
        let mounted: BTreeSet<&SmolStr> = mounts.map(|mount| &mount.name).collect();
        let mut in_volumes = Vec::new();
        // The kubelet passes over a volume that no container mounts.
        for volume in &self.volumes {
            if volume.get("name").is_some_and(|name| mounted.contains(&parsed::<SmolStr>(name))) {
                let named = |field| volume.get(field).map(|json| parsed(json));
                in_volumes
                    .push(DataSource { secret: named("secret"), config_map: named("configMap") });
                let projected = volume.get("projected").into_iter();
                in_volumes.extend(projected.flat_map(|json| parsed::<VolumeSource>(json).sources));
            }
        }
        let in_environment = containers().flat_map(|container| {
            container
                .env
                .iter()
                .flat_map(|variable| &variable.value_from)
                .chain(&container.env_from)
        });
        pod_data::required(in_environment.chain(&in_volumes))
    }

    fn into_placement(mut self) -> Placement {
        // A fix patches a constraint by its position, so that is noted before any is dropped.
        for (position, spread) in self.topology_spread_constraints.iter_mut().enumerate() {
            spread.position = position;
        }
        self.topology_spread_constraints
            .retain(|spread| spread.when_unsatisfiable == "DoNotSchedule");
        let sidecars = self.init_containers.into_iter().filter(ContainerSpec::is_sidecar);
        let ports =
            self.containers.into_iter().chain(sidecars).flat_map(|container| container.ports);
        let is_default_scheduler = self.scheduler_name == "default-scheduler";
        Placement {
            node_name: SharedText::new(self.node_name),
            node_selector: self.node_selector,
            node_affinity: self.affinity.node_affinity.terms,
            tolerations: self.tolerations.into(),
            spread: self.topology_spread_constraints.into(),
            affinity: self.affinity.pod_affinity.terms.into(),
            anti_affinity: self.affinity.pod_anti_affinity.terms.into(),
            host_ports: ports.filter(|port| port.host_port > 0).collect(),
            scheduler: if is_default_scheduler {
                SharedText::default()
            } else {
                SharedText::new(self.scheduler_name)
            },
            has_resource_claims: !self.resource_claims.is_empty(),
        }
    }
}
