//! Fills a snapshot from a cluster. Whatever cannot be read becomes a gap, never a clean result.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use http::StatusCode;
use jiff::Timestamp;

use super::{
    api::{Api, ApiError, found},
    list,
    reader::{Access, Progress, Reader, Source},
    sources,
};
use crate::{
    k8s::{
        identity::{Kept, Kind},
        known,
        version::KubeVersion,
    },
    snapshot::{
        Snapshot,
        inputs::{Gap, GapCause, Input},
    },
};

const LISTS_AT_ONCE: usize = 4;

/// Which inputs to read.
#[derive(Clone, Debug, Default)]
pub struct Needs {
    /// An input that is left out on purpose has the words that say how to add it.
    inputs: BTreeMap<Input, Result<(), &'static str>>,
    /// For reads that depend on it. Without one, the next minor release.
    pub target: Option<KubeVersion>,
}

impl Needs {
    pub fn only(inputs: impl IntoIterator<Item = Input>) -> Self {
        Self { inputs: inputs.into_iter().map(|input| (input, Ok(()))).collect(), target: None }
    }

    /// What a change is checked against.
    pub fn objects() -> Self {
        let kinds = known::kinds().filter(|kind| kind.kept() != Kept::Never);
        Self::only(kinds.cloned().map(Input::Objects).chain([Input::Version]))
    }

    /// Everything but what must be opted into.
    pub fn audit(target: Option<KubeVersion>) -> Self {
        let mut needs = Self { target, ..Self::objects() };
        for source in sources::all() {
            let choice =
                if source.access == Access::OptIn { Err("it was not asked for") } else { Ok(()) };
            needs.inputs.insert(source.input.clone(), choice);
        }
        needs
    }

    /// Reads `input`, or lists it as unchecked with `how` to add it.
    pub fn choosing(mut self, input: Input, is_chosen: bool, how: &'static str) -> Self {
        self.inputs.insert(input, if is_chosen { Ok(()) } else { Err(how) });
        self
    }

    /// Parts those that `is_split_off` from the rest.
    pub fn split_off(&mut self, is_split_off: impl Fn(&Input) -> bool) -> Self {
        let inputs = self.inputs.extract_if(.., |input, _| is_split_off(input)).collect();
        Self { inputs, target: self.target }
    }

    pub fn inputs(&self) -> impl Iterator<Item = &Input> {
        self.inputs.iter().filter(|(_, choice)| choice.is_ok()).map(|(input, _)| input)
    }

    fn includes(&self, input: &Input) -> bool {
        self.inputs.get(input).is_some_and(Result::is_ok)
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
        if let Err(how) = choice {
            snapshot.add_gap(input, Gap::of(input, GapCause::NotAsked, *how));
        }
    }
    let mut reader = Reader::new(api, progress, needs.target, snapshot);
    if needs.includes(&Input::Version) {
        version(&mut reader).await?;
    }
    let sources = sources::all().filter(|source| needs.includes(&source.input));
    let (early, late): (Vec<&Source>, Vec<&Source>) =
        sources.partition(|source| source.precedes_objects);
    observe(&mut reader, early).await;
    objects(&mut reader, needs).await;
    observe(&mut reader, late).await;
    Ok(reader.snapshot)
}

async fn version(reader: &mut Reader<'_>) -> Result<(), ApiError> {
    reader.begin(Input::Version, Access::Required, Timestamp::now());
    match reader.api.version().await {
        Ok((release, git_version)) => {
            reader.snapshot.release = Some(release);
            reader.snapshot.git_version = Some(git_version.into());
        }
        Err(error) if error.status().is_none_or(|code| code == StatusCode::UNAUTHORIZED) => {
            return Err(error);
        }
        Err(error) => reader.fail(&error),
    }
    Ok(())
}

async fn observe(reader: &mut Reader<'_>, sources: Vec<&Source>) {
    for source in sources {
        reader.begin(source.input.clone(), source.access, Timestamp::now());
        if let Err(error) = (source.read)(reader).await {
            reader.fail(&error);
        }
    }
}

async fn objects(reader: &mut Reader<'_>, needs: &Needs) {
    let (api, progress, started_at) = (reader.api, reader.progress, Timestamp::now());
    let kinds = known::kinds().filter(|kind| kind.kept() != Kept::Never);
    let kinds: Vec<Kind> =
        kinds.filter(|&kind| needs.includes(&Input::Objects(kind.clone()))).cloned().collect();
    let known = &reader.snapshot.clone();
    let lists = stream::iter(kinds).map(|kind| async move {
        progress(&kind.resource());
        (list::objects(api, &kind, known.clone()).await, kind)
    });
    for (outcome, kind) in lists.buffered(LISTS_AT_ONCE).collect::<Vec<_>>().await {
        // A kind that only some clusters serve has no objects on the others.
        let outcome = if kind.kept() == Kept::Watched { outcome.map(Some) } else { found(outcome) };
        reader.begin(Input::Objects(kind.clone()), Access::Required, started_at);
        match outcome {
            Ok(listed) => {
                let objects = listed.map(|listed| reader.state_of(listed)).unwrap_or_default();
                reader.snapshot.replace(&kind, &objects);
            }
            Err(error) => reader.fail(&error),
        }
    }
}
