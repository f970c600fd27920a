//! Builds a copy of the repository with the edits in it, and compares each object.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, HashMap, HashSet, VecDeque},
    hash::Hash,
    path::PathBuf,
};

use serde_json::Value;

use super::{
    blame::{Difference, Suspects},
    rewrite::Rewriter,
    route::EditRoute,
    wish::Wish,
};
use crate::{
    finding::source_patch::ChangedFile,
    manifest::{
        fields::path::differences,
        origins::catalog::{Catalog, ObjectAt},
        repository::{self, draft::Draft, install::Install, workers::BuildProgress},
    },
    text::with_causes,
};

pub struct Trials<'a> {
    named: Comparison<'a>,
    rewriter: &'a Rewriter<'a>,
    progress: BuildProgress<'a>,
    draft: OnceCell<Result<Draft, String>>,
    /// The installs of the whole repository. They are built only if a route edits a file that is
    /// outside the named paths, such as a base, which other overlays may share.
    everything: OnceCell<Result<Vec<Install>, String>>,
    noise_in_everything: OnceCell<HashSet<Difference>>,
    noise_in_named: OnceCell<HashSet<Difference>>,
}

/// The installs that were built from some paths before any edit.
#[derive(Clone, Copy)]
struct Comparison<'a> {
    before: &'a Catalog<'a>,
    path_groups: &'a [&'a [PathBuf]],
}

impl<'a> Trials<'a> {
    pub fn new(
        catalog: &'a Catalog<'a>,
        path_groups: &'a [&'a [PathBuf]],
        rewriter: &'a Rewriter<'a>,
        progress: BuildProgress<'a>,
    ) -> Self {
        Self {
            named: Comparison { before: catalog, path_groups },
            rewriter,
            progress,
            draft: OnceCell::new(),
            everything: OnceCell::new(),
            noise_in_everything: OnceCell::new(),
            noise_in_named: OnceCell::new(),
        }
    }

    /// The positions of those that failed, each with the reason. An error means that there can be
    /// no trial at all.
    pub fn failures(
        &self,
        tried: &[(&Wish, &EditRoute)],
    ) -> Result<BTreeMap<usize, String>, String> {
        if tried.is_empty() {
            return Ok(BTreeMap::new());
        }
        let files = self.rewriter.rewrite(tried.iter().map(|(_, route)| *route));
        let wanted = tried.iter().map(|(wish, _)| (wish.at, wish.wanted())).collect();
        let suspects = Suspects::new(self.named.before, tried);
        let surprises = self.surprises(self.named, &self.noise_in_named, &files, &wanted)?;
        let mut failures = suspects.for_named(&surprises);

        let outsiders = suspects.editing_outside(&self.named.path_groups.concat());
        if !outsiders.is_empty() {
            let root = [self.rewriter.root.to_owned()];
            let everything = Catalog::new(self.everything(&root)?, self.named.before.options);
            let comparison = Comparison { before: &everything, path_groups: &[&root] };
            let surprises =
                self.surprises(comparison, &self.noise_in_everything, &files, &HashMap::new())?;
            for (index, reason) in suspects.for_bystanders(&everything, &surprises, &outsiders) {
                failures.entry(index).or_insert(reason);
            }
        }
        Ok(failures)
    }

    fn everything(&self, root: &[PathBuf]) -> Result<&[Install], String> {
        let build = || match repository::build(root, self.named.before.options, self.progress) {
            Ok(repository) => Ok(repository.installs),
            Err(error) => Err(no_trial(&error)),
        };
        self.everything.get_or_init(build).as_deref().map_err(String::clone)
    }

    /// `noise` is what differs without any edit, such as a certificate that a chart generates.
    fn surprises(
        &self,
        comparison: Comparison<'_>,
        noise: &OnceCell<HashSet<Difference>>,
        files: &[ChangedFile],
        wanted: &HashMap<ObjectAt, Value>,
    ) -> Result<Vec<Difference>, String> {
        let mut surprises = self.compare(comparison, files, wanted)?;
        if surprises.is_empty() {
            return Ok(surprises);
        }
        let noise = match noise.get() {
            Some(known) => known,
            None => {
                let unedited = self.compare(comparison, &[], &HashMap::new())?;
                noise.get_or_init(|| unedited.into_iter().collect())
            }
        };
        // A wish is never taken to have come true because its object or field is unsteady.
        let is_wished = |difference: &Difference| match difference {
            Difference::Field { at, pointer } => wanted.get(at).is_some_and(|wanted| {
                let before = comparison.before.json(*at).unwrap_or_default();
                pointer.is_empty() || before.pointer(pointer) != wanted.pointer(pointer)
            }),
            _ => false,
        };
        surprises.retain(|difference| !noise.contains(difference) || is_wished(difference));
        Ok(surprises)
    }

    fn draft(&self) -> Result<&Draft, String> {
        let Comparison { before, path_groups } = self.named;
        let create =
            || Draft::of(&path_groups.concat(), before.installs).map_err(|error| no_trial(&error));
        self.draft.get_or_init(create).as_ref().map_err(String::clone)
    }

    fn compare(
        &self,
        Comparison { before, path_groups }: Comparison<'_>,
        files: &[ChangedFile],
        wanted: &HashMap<ObjectAt, Value>,
    ) -> Result<Vec<Difference>, String> {
        let draft = self.draft()?;
        let edits = files.iter().map(|file| (self.rewriter.root.join(&file.path), &*file.after));
        draft.edit(edits).map_err(|error| no_trial(&error))?;
        let options = draft.adapt(before.options);
        let mut rebuilt = Vec::new();
        for paths in path_groups {
            let originals = paths.iter().filter_map(|path| path.canonicalize().ok());
            let copies = Vec::from_iter(originals.map(|original| draft.copy_of(&original)));
            let built = repository::build(&copies, &options, self.progress);
            rebuilt.extend(built.map_err(|error| no_trial(&error))?.installs);
        }
        let after = Catalog::new(&rebuilt, before.options);

        let key_before = |install: &Install| install_key(install, |folder| draft.copy_of(folder));
        let key_after = |install: &Install| install_key(install, PathBuf::clone);
        let installs = Pairing::of(
            before.installs.iter().map(key_before),
            after.installs.iter().map(key_after),
        );
        let new_installs = installs.only_after.iter().map(|&install| &after.installs[install]);
        let mut found = Vec::from_iter(new_installs.filter(|new| !new.is_empty()).map(|new| {
            Difference::NewInstall(new.deployer.as_ref().map(|deployer| deployer.title()))
        }));
        for (install, twin) in installs.twins.into_iter().enumerate() {
            found.extend(compare_install(before, install, &after, twin, wanted));
        }
        Ok(found)
    }
}

fn no_trial(error: &dyn std::error::Error) -> String {
    format!("upgate could not try it on a copy of the repository: {}", with_causes(error))
}

/// Its name will not do, as that has its path in it.
fn install_key(
    install: &Install,
    in_draft: impl Fn(&PathBuf) -> PathBuf,
) -> (Option<PathBuf>, Option<String>) {
    (install.folder().map(in_draft), install.deployer.as_ref().map(|deployer| deployer.title()))
}

fn compare_install(
    before: &Catalog<'_>,
    install: usize,
    after: &Catalog<'_>,
    twin: Option<usize>,
    wanted: &HashMap<ObjectAt, Value>,
) -> Vec<Difference> {
    let old = Vec::from_iter(before.objects_of(install));
    let new = Vec::from_iter(twin.into_iter().flat_map(|twin| after.objects_of(twin)));
    let objects = Pairing::of(
        old.iter().map(|at| before.kept(*at).identity()),
        new.iter().map(|at| after.kept(*at).identity()),
    );
    let mut found = Vec::new();
    for index in objects.only_after {
        found.push(Difference::NewObject { install, kind: after.kind_of(new[index]).into() });
    }
    for (at, twin) in old.into_iter().zip(objects.twins) {
        let twin = twin.map(|index| new[index]);
        let is_unchanged = twin.is_some_and(|twin| after.kept(twin).hash == before.kept(at).hash);
        if is_unchanged && !wanted.contains_key(&at) {
            continue;
        }
        let expected = wanted.get(&at).cloned().or_else(|| before.json(at));
        let pointers = match (expected, twin.and_then(|twin| after.json(twin))) {
            (Some(expected), Some(built)) => differences(&expected, &built),
            _ => vec![String::new()],
        };
        found.extend(pointers.into_iter().map(|pointer| Difference::Field { at, pointer }));
    }
    found
}

/// Pairs off the items of two lists by their keys. Those of one key go by their order.
struct Pairing {
    /// For each item before, the position of its twin after.
    twins: Vec<Option<usize>>,
    only_after: Vec<usize>,
}

impl Pairing {
    fn of<K: Eq + Hash>(before: impl Iterator<Item = K>, after: impl Iterator<Item = K>) -> Self {
        let mut waiting: HashMap<K, VecDeque<usize>> = HashMap::new();
        for (index, key) in after.enumerate() {
            waiting.entry(key).or_default().push_back(index);
        }
        let twins = before.map(|key| waiting.get_mut(&key)?.pop_front()).collect();
        let mut only_after = Vec::from_iter(waiting.into_values().flatten());
        only_after.sort_unstable();
        Self { twins, only_after }
    }
}
