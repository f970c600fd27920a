//! All that is learnt from a running cluster beyond its objects.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    cloud::CloudState,
    counters::ServerCounters,
    health::{
        Certificates, DeadBackends, FailingConversions, GateConfig, InertBindings, OpenApiProtobuf,
        OpenApiV2, OpenApiV3, Readyz,
    },
    helm::HelmReleases,
    inputs::Input,
    karpenter::KarpenterState,
    node_tools::NodeTools,
    openshift::OpenShiftState,
    platform::PlatformState,
    pods::Pods,
    rehearsal::Rehearsal,
    releases::{DeprecatedRequests, Kubelets},
    replacements::{
        ExemptControllers, FailedCreations, LostClaims, MissingData, MissingObjects, OperatorState,
        PodEvents,
    },
};

pub trait Fact: Sized {
    /// Facts that come from one source share it.
    const INPUT: Input;

    fn within(facts: &Facts) -> Option<&Self>;
    fn store(self, facts: &mut Facts);
}

macro_rules! register {
    ($($field:ident: $fact:ident from $input:ident,)*) => {
        /// Each is `None` until it has been read.
        #[derive(Clone, Debug, Default, Serialize, Deserialize)]
        #[serde(rename_all = "camelCase")]
        pub struct Facts {
            $($field: Option<Arc<$fact>>,)*
        }

        impl Facts {
            pub fn extend(&mut self, newer: Self) {
                $(self.$field = newer.$field.or(self.$field.take());)*
            }
        }

        $(impl Fact for $fact {
            const INPUT: Input = Input::$input;

            fn within(facts: &Facts) -> Option<&Self> {
                facts.$field.as_deref()
            }

            fn store(self, facts: &mut Facts) {
                facts.$field = Some(Arc::new(self));
            }
        })*
    };
}

register! {
    readyz: Readyz from Readyz,
    openapi_v2: OpenApiV2 from OpenApiV2,
    openapi_protobuf: OpenApiProtobuf from OpenApiProtobuf,
    openapi_v3: OpenApiV3 from OpenApiV3,
    dead_backends: DeadBackends from Endpoints,
    inert_bindings: InertBindings from OwnPolicies,
    gate_config: GateConfig from GateConfig,
    pods: Pods from PODS,
    failed_creations: FailedCreations from Replacements,
    missing_objects: MissingObjects from Replacements,
    operator_state: OperatorState from Replacements,
    lost_claims: LostClaims from Replacements,
    exempt_controllers: ExemptControllers from Replacements,
    missing_data: MissingData from PodData,
    node_tools: NodeTools from NodeTools,
    platform: PlatformState from Platform,
    cloud: CloudState from Cloud,
    karpenter: KarpenterState from Pools,
    openshift: OpenShiftState from Pools,
    certificates: Certificates from Certificates,
    pod_events: PodEvents from PodEvents,
    rehearsal: Rehearsal from Rehearsal,
    helm_releases: HelmReleases from HelmReleases,
    kubelets: Kubelets from Kubelets,
    deprecated_requests: DeprecatedRequests from DeprecatedRequests,
    server_counters: ServerCounters from DeprecatedRequests,
    failing_conversions: FailingConversions from Conversions,
}
