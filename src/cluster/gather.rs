//! Fills a snapshot from a cluster. Whatever cannot be read becomes a gap, never a clean result.

use std::collections::BTreeMap;

use futures::{FutureExt, StreamExt, stream};
use http::StatusCode;

use super::{
    api::{Api, ApiError, Connection},
    cloud::{self, CloudDepth, CloudQuestion},
    failed_jobs,
    reader::{AT_ONCE, Progress, Reader},
    sources,
};
use crate::{
    k8s::{
        identity::{Kept, Kind},
        version::KubeVersion,
    },
    snapshot::{
        Snapshot,
        inputs::{Gap, GapCause, Input},
    },
};

/// Which inputs to read.
#[derive(Clone, Debug, Default)]
pub struct Needs {
    inputs: BTreeMap<Input, Choice>,
    /// For reads that depend on it. Without one, the next minor release.
    pub target: Option<KubeVersion>,
    /// Whether the list of Jobs keeps those that have failed, in place of those that run.
    pub wants_failed_jobs: bool,
    /// Without one, no cloud's program is run.
    cloud: Option<CloudQuestion>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Choice {
    Read,
    /// The report lists it as not checked, with these words.
    LeaveOut {
        how_to_add: &'static str,
    },
}

impl Needs {
    pub fn only(inputs: impl IntoIterator<Item = Input>) -> Self {
        Self {
            inputs: inputs.into_iter().map(|input| (input, Choice::Read)).collect(),
            ..Self::default()
        }
    }

    /// What a change is checked against.
    pub fn objects() -> Self {
        let kinds =
            Kind::all_known().filter(|kind| matches!(kind.kept(), Kept::Watched | Kept::Listed));
        Self::only(kinds.cloned().map(Input::Objects).chain([Input::Version]))
    }

    /// Everything but the installed gate's config, and the cloud.
    pub fn audit(target: Option<KubeVersion>) -> Self {
        let all = sources::rounds().into_iter().flatten().chain([Input::Version]);
        let inputs = all.filter(|input| !matches!(input, Input::GateConfig | Input::Cloud));
        Self { target, ..Self::only(inputs) }
    }

    pub fn and(mut self, more: impl IntoIterator<Item = Input>) -> Self {
        self.inputs.extend(Self::only(more).inputs);
        self
    }

    /// Reads `input`, or lists it as unchecked with `how` to add it.
    pub fn choosing(mut self, input: Input, is_chosen: bool, how: &'static str) -> Self {
        let choice = if is_chosen { Choice::Read } else { Choice::LeaveOut { how_to_add: how } };
        self.inputs.insert(input, choice);
        self
    }

    /// Also asks the cloud whose program wrote the kubeconfig's entry, if any did.
    pub fn asking_cloud(self, connection: &Connection, depth: CloudDepth, is_chosen: bool) -> Self {
        match connection.entry().and_then(|entry| CloudQuestion::about(entry, depth)) {
            Some(question) => Self { cloud: Some(question), ..self }.choosing(
                Input::Cloud,
                is_chosen,
                "drop --skip-cloud",
            ),
            None => self,
        }
    }

    /// Moves the inputs for which `is_split_off` holds into a `Needs` of their own.
    pub fn split_off(&mut self, is_split_off: impl Fn(&Input) -> bool) -> Self {
        let inputs = self.inputs.extract_if(.., |input, _| is_split_off(input)).collect();
        Self { inputs, cloud: self.cloud.clone(), ..*self }
    }

    pub fn inputs(&self) -> impl Iterator<Item = &Input> {
        self.inputs.iter().filter(|(_, choice)| **choice == Choice::Read).map(|(input, _)| input)
    }

    fn includes(&self, input: &Input) -> bool {
        self.inputs.get(input) == Some(&Choice::Read)
    }
}

/// Adds to `snapshot`. Fails only if the API server cannot be reached or does not know the caller.
pub async fn gather(
    api: &Api,
    needs: &Needs,
    progress: Progress<'_>,
    mut snapshot: Snapshot,
) -> Result<Snapshot, ApiError> {
    for (input, choice) in &needs.inputs {
        if let Choice::LeaveOut { how_to_add } = choice {
            snapshot.add_gap(input, Gap::of(input, GapCause::NotAsked, *how_to_add));
        }
    }
    // The version comes first and alone. If that read gets no answer, or the credentials are
    // wrong, so would all the others.
    if needs.includes(&Input::Version) {
        let (found, error) = read(api, needs, progress, &snapshot, Input::Version).await;
        match error {
            Some(error) if error.status().is_none_or(|code| code == StatusCode::UNAUTHORIZED) => {
                return Err(error);
            }
            _ => snapshot.extend(found),
        }
    }
    for mut round in sources::rounds() {
        round.retain(|input| needs.includes(input));
        let known = snapshot.clone();
        let reads = stream::iter(round).map(|input| read(api, needs, progress, &known, input));
        let mut reads = reads.buffer_unordered(AT_ONCE);
        while let Some((found, _)) = reads.next().await {
            snapshot.extend(found);
        }
    }
    Ok(snapshot)
}

/// The error, if there is one, is also among the gaps of what was found.
async fn read(
    api: &Api,
    needs: &Needs,
    progress: Progress<'_>,
    known: &Snapshot,
    input: Input,
) -> (Snapshot, Option<ApiError>) {
    let mut reader = Reader {
        api,
        progress,
        known,
        found: Snapshot::default(),
        target: needs.target,
        with_writers: needs.includes(&Input::Writers),
        input,
    };
    reader.begin();
    let error = if needs.wants_failed_jobs && reader.input == Input::Objects(Kind::JOB) {
        failed_jobs::read(&mut reader).await.err()
    } else if let (Input::Cloud, Some(question)) = (&reader.input, &needs.cloud) {
        cloud::read(&mut reader, question).boxed().await;
        None
    } else {
        sources::read(&mut reader).await.err()
    };
    if let Some(error) = &error {
        reader.fail(reader.input.to_string(), error);
    }
    (reader.found, error)
}
