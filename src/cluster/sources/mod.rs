//! Where each input comes from.

mod certificates;
mod cluster_api;
mod cluster_autoscaler;
mod conversions;
mod counters;
mod custom_kinds;
mod documents;
mod endpoints;
pub mod events;
mod exemptions;
mod gate_config;
mod helm_releases;
mod karpenter;
mod kubeadm;
mod kubelets;
mod kubevirt;
mod longhorn;
mod node_tools;
mod objects;
mod openshift;
mod own_policies;
mod platform;
mod pod_data;
mod pools;
mod readyz;
mod replacements;
mod upgrade_plans;
mod writers;

use futures::{FutureExt, future::BoxFuture};

use super::{api::ApiError, reader::Reader, rehearsal};
use crate::{
    k8s::identity::{Kept, Kind},
    snapshot::inputs::Input,
};

/// The inputs of one round are read side by side. Each may use what earlier rounds have read.
pub fn rounds() -> [Vec<Input>; 5] {
    use Input::*;
    let kinds = Kind::all_known().filter(|kind| kind.kept() != Kept::Never).cloned().map(Objects);
    let slowest_lists =
        [Cloud, Input::PODS, Writers, HelmReleases, DeprecatedRequests, OwnPolicies];
    [
        // The documents are timed, so no list competes with them. They also precede the CRDs, so
        // that none of those was deleted before its document was made.
        vec![Readyz, OpenApiV2, OpenApiV3],
        vec![OpenApiProtobuf],
        slowest_lists.into_iter().chain(kinds).collect(),
        // These ask about things that the objects name.
        vec![
            Endpoints,
            Conversions,
            Replacements,
            PodData,
            NodeTools,
            Kubelets,
            GateConfig,
            Platform,
            Pools,
            Certificates,
            PodEvents,
        ],
        vec![Rehearsal],
    ]
}

/// Reads the reader's input. An error becomes a gap.
///
/// The future is boxed so that the binary holds each source once, and not once for each caller.
#[inline(never)]
pub fn read<'a>(reader: &'a mut Reader<'_>) -> BoxFuture<'a, Result<(), ApiError>> {
    read_input(reader).boxed()
}

async fn read_input(reader: &mut Reader<'_>) -> Result<(), ApiError> {
    match reader.input.clone() {
        Input::Version => objects::version(reader).await,
        Input::Dump => Ok(()),
        Input::Objects(kind) if kind == Kind::POD => objects::pods(reader).await,
        Input::Objects(kind) => objects::of_kind(reader, &kind).await,
        Input::Readyz => readyz::read(reader).await,
        Input::OpenApiV2 => documents::v2(reader).await,
        Input::OpenApiProtobuf => documents::protobuf(reader).await,
        Input::OpenApiV3 => documents::v3(reader).await,
        Input::HelmReleases => helm_releases::read(reader).await,
        Input::Kubelets => kubelets::read(reader).await,
        Input::Writers => writers::read(reader).await,
        Input::Rehearsal => rehearsal::read(reader).await,
        Input::Replacements => replacements::read(reader).await,
        Input::PodData => pod_data::read(reader).await,
        Input::NodeTools => node_tools::read(reader).await,
        Input::Platform => platform::read(reader).await,
        Input::Pools => pools::read(reader).await,
        Input::Certificates => certificates::read(reader).await,
        Input::PodEvents => events::of_pods(reader).await,
        Input::DeprecatedRequests => counters::read(reader).await,
        Input::Conversions => conversions::read(reader).await,
        Input::GateConfig => gate_config::read(reader).await,
        Input::Endpoints => endpoints::read(reader).await,
        // `gather` asks the cloud itself, and only with a question from `Needs::asking_cloud`.
        Input::Cloud => Ok(()),
        Input::OwnPolicies => own_policies::read(reader).await,
    }
}
