//! A platform's own conditions, and objects that are left from alpha APIs. Each list is made only
//! where the cluster serves its kind.

use serde::{Deserialize, de::IgnoredAny};

use super::operators::installed;
use crate::{
    cluster::{api::ApiError, list::Paging, path, reader::Reader},
    k8s::{
        apiservice::ApiService,
        identity::{Kind, ObjectRef, group_of},
        wire::{StatusConditions, Wire, id_in},
    },
    knowledge::platform_table::{PLATFORMS, RefusalRow, UndecodableRow},
    snapshot::platform::{OutdatedObjects, PlatformRefusal, PlatformState},
    text::shorten,
};

const LONGEST_MESSAGE: usize = 1000;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    conditions: StatusConditions,
}

pub async fn read(reader: &mut Reader<'_>) -> Result<(), ApiError> {
    let mut state = PlatformState::default();
    for row in &PLATFORMS.refusals {
        if let Some((refusals, progressing)) = conditions(reader, row).await {
            state.refusals.extend(refusals);
            state.progressing = progressing.or(state.progressing);
        }
    }
    for row in PLATFORMS.undecodable.iter().filter(|it| reader.known.release < Some(it.from)) {
        for kind in &row.kinds {
            state.outdated.extend(outdated(reader, row, kind).await);
        }
    }
    reader.found.observe(state);
    Ok(())
}

async fn conditions(
    reader: &mut Reader<'_>,
    row: &'static RefusalRow,
) -> Option<(Vec<PlatformRefusal>, Option<String>)> {
    let kind = installed(reader, &row.group, &row.kind)?;
    let own_kind = kind.clone();
    let add = move |(refusals, progressing): &mut (Vec<_>, Option<String>), json: &str| {
        let Wire { metadata, status, .. } =
            serde_json::from_str::<Wire<Option<IgnoredAny>, Status>>(json)?;
        let progress = row.progress_condition.as_ref().and_then(|it| status.conditions.get(it));
        if let Some(progress) = progress.filter(|it| it.holds()) {
            *progressing =
                Some(format!("{}: {}", row.platform, shorten(&progress.message, LONGEST_MESSAGE)));
        }
        let refusal = status.conditions.take(&row.condition).filter(|it| it.status == "False");
        refusals.extend(refusal.map(|mut condition| {
            condition.message = shorten(&condition.message, LONGEST_MESSAGE).into();
            PlatformRefusal {
                platform: row.platform.clone(),
                object: metadata.id(&own_kind),
                condition,
                is_of_another_cluster: row.is_of_another_cluster,
            }
        }));
        Ok(())
    };
    reader.fold(&kind, (&path::all(&kind), Paging::WHOLE), add).await
}

/// No API tells how an object is stored, so this goes by the versions that its writers used.
async fn outdated(
    reader: &mut Reader<'_>,
    row: &UndecodableRow,
    kind: &str,
) -> Option<OutdatedObjects> {
    let group = group_of(&row.stored_as);
    let is_served =
        |version: &&String| reader.known.get(&ApiService::id_for(group, version)).is_some();
    let served = format!("{group}/{}", row.served_as.iter().find(is_served)?);
    let (kind, is_only_version) = (Kind::new(&served, kind), served == row.stored_as);
    let (own_kind, quoted) = (kind.clone(), format!("\"{}\"", row.stored_as));
    let add = move |(first, count): &mut (Option<ObjectRef>, usize), json: &str| {
        if is_only_version || json.contains(&quoted) {
            first.get_or_insert(id_in(&own_kind, json)?);
            *count += 1;
        }
        Ok(())
    };
    let (first, count) = reader.fold(&kind, (&path::all(&kind), Paging::METADATA), add).await?;
    Some(OutdatedObjects {
        first: first?,
        count,
        written_as: row.stored_as.clone(),
        undecodable_from: row.from,
    })
}
