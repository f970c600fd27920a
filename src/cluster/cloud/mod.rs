//! Asks a cloud's own program about the cluster: `aws`, `gcloud` or `az`.
//!
//! upgate links no cloud SDK, and never handles a sign-in. Where the kubeconfig's entry is one that
//! such a program wrote, that program is installed and signed in already. Each cloud has one
//! reader, which recognises its entries, makes its calls, and puts the answers into a `CloudState`.
//!
//! Names can be reused across accounts, so no answer is believed until the cloud has given the
//! cluster an endpoint that the entry leads to. Whatever goes wrong is a gap, never an error.

mod asker;
mod aws;
mod az;
mod gcloud;
#[cfg(test)]
mod tests;
mod values;

use std::sync::Arc;

use self::asker::Asker;
pub use self::asker::CloudDepth;
use super::{kubeconfig_entry::KubeconfigEntry, reader::Reader};
use crate::{program, snapshot::cloud::CloudState};

/// Which cloud to ask about which cluster.
#[derive(Clone, Debug)]
pub struct CloudQuestion {
    entry: KubeconfigEntry,
    cluster: CloudCluster,
    depth: CloudDepth,
}

#[derive(Clone, Debug)]
enum CloudCluster {
    Eks(aws::EksCluster),
    Gke(gcloud::GkeCluster),
    Aks,
}

impl CloudQuestion {
    /// `None` unless a cloud's program wrote the entry.
    pub fn about(entry: KubeconfigEntry, depth: CloudDepth) -> Option<Self> {
        let cluster = aws::recognise(&entry)
            .map(CloudCluster::Eks)
            .or_else(|| gcloud::recognise(&entry).map(CloudCluster::Gke))
            .or_else(|| az::recognises(&entry).then_some(CloudCluster::Aks))?;
        Some(Self { entry, cluster, depth })
    }

    async fn ask(&self, asker: &Asker, subscription: Option<&str>) -> Option<CloudState> {
        let Self { entry, depth, .. } = self;
        match &self.cluster {
            CloudCluster::Eks(cluster) => aws::read(asker, entry, cluster, *depth).await,
            CloudCluster::Gke(cluster) => gcloud::read(asker, entry, cluster, *depth).await,
            CloudCluster::Aks => az::read(asker, entry, subscription, *depth).await,
        }
    }
}

pub(super) async fn read(reader: &mut Reader<'_>, question: &CloudQuestion) {
    let subscription = match question.cluster {
        CloudCluster::Aks => az::subscription_of_nodes(reader.api).await,
        CloudCluster::Eks(_) | CloudCluster::Gke(_) => None,
    };
    let asker = Asker::new(Arc::new(program::output), reader.api.timeout);
    if let Some(state) = question.ask(&asker, subscription.as_deref()).await {
        reader.found.observe(state);
    }
    for gap in asker.into_gaps() {
        reader.gap(gap.subject, gap.cause, gap.reason);
    }
}
