//! Helm's revisions, from Secrets and from ConfigMaps.

use crate::{
    cluster::{
        api::ApiError,
        helm::{
            decode::Driver,
            revisions::{LatestRevisions, SELECTOR, kind_of},
        },
        list::Paging,
        path,
        reader::Reader,
    },
    snapshot::{helm::HelmReleases, inputs::GapCause},
};

/// A revision can take 1 MiB.
const PAGING: Paging = Paging { size: 20, metadata_only: false };

pub async fn read(reader: &mut Reader<'_>) -> Result<(), ApiError> {
    let mut releases = HelmReleases { revisions: Vec::new(), is_whole: true };
    for driver in [Driver::Secret, Driver::ConfigMap] {
        let kind = kind_of(driver);
        let collection = path::with_query(&path::all(&kind), "labelSelector", SELECTOR);
        let add = move |latest: &mut LatestRevisions, json: &str| latest.add(driver, json);
        let latest = reader.fold_keeping_exemptions(&kind, (&collection, PAGING), add).await;
        let latest = latest.unwrap_or_else(|error| {
            releases.is_whole = false;
            reader.fail(format!("Helm releases in {}s", kind.name()), &error);
            LatestRevisions::default()
        });
        for (revision, error) in latest.finish() {
            if let Some(error) = error {
                let subject =
                    format!("Helm release {}/{}", revision.id.namespace(), revision.release);
                reader.gap(subject, GapCause::Unreadable, format!("{}: {error}", revision.id));
            }
            releases.revisions.push(revision);
        }
    }
    reader.found.observe(releases);
    Ok(())
}
