//! Helm's revisions, from Secrets and from ConfigMaps.

use super::exempting;
use crate::{
    cluster::{
        api::ApiError,
        helm::Driver,
        list::Paging,
        path,
        reader::{Access, Reader, Source},
    },
    snapshot::{
        helm::{HelmReleases, SELECTOR, kind_of},
        inputs::{GapCause, Observation},
    },
};

pub static SOURCE: Source = Source {
    input: HelmReleases::INPUT,
    access: Access::Optional,
    precedes_objects: false,
    read: |reader| Box::pin(read(reader)),
};

/// A revision can take 1 MiB.
const PAGING: Paging = Paging { size: 20, metadata_only: false };

async fn read(reader: &mut Reader<'_>) -> Result<(), ApiError> {
    let mut releases = HelmReleases::default();
    releases.is_whole = true;
    for driver in [Driver::Secret, Driver::ConfigMap] {
        let kind = kind_of(driver);
        let collection = path::with_query(&path::all(&kind), "labelSelector", SELECTOR);
        let add = move |releases: &mut HelmReleases, json: &str| releases.add(driver, json);
        match exempting::fold(reader, &kind, &collection, PAGING, add).await {
            Ok(found) => releases.extend(found),
            Err(error) => {
                releases.is_whole = false;
                reader.fail_part(format!("Helm releases in {}s", kind.name()), &error);
            }
        }
    }
    for revision in releases.revisions() {
        if let Err(error) = &revision.removed {
            let subject = format!("Helm release {}/{}", revision.id.namespace(), revision.release);
            reader.gap(subject, GapCause::Unreadable, format!("{}: {error}", revision.id));
        }
    }
    reader.snapshot.observe(releases);
    Ok(())
}
