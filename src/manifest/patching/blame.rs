//! Works out which routes of a trial caused what went wrong in it. Too wide a guess only costs a
//! route that would have worked, and too narrow a one another trial.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
};

use super::{route::EditRoute, wish::Wish};
use crate::manifest::{
    origins::{
        catalog::{Catalog, ObjectAt},
        value_layers::ValueLayers,
    },
    repository::install::Install,
};

/// How a build differs from what was expected.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Difference {
    /// With an empty pointer, the whole object is missing.
    Field {
        at: ObjectAt,
        pointer: String,
    },
    NewObject {
        install: usize,
        kind: String,
    },
    /// With its deployer's title. Two deployers that built the same no longer do.
    NewInstall(Option<String>),
}

pub struct Suspects<'a> {
    catalog: &'a Catalog<'a>,
    all: Vec<Suspect<'a>>,
}

struct Suspect<'a> {
    wish: &'a Wish,
    route: &'a EditRoute,
    /// Canonical paths.
    files: Vec<PathBuf>,
}

impl<'a> Suspects<'a> {
    pub fn new(catalog: &'a Catalog<'a>, tried: &[(&'a Wish, &'a EditRoute)]) -> Self {
        let suspect = |&(wish, route): &(&'a Wish, &'a EditRoute)| Suspect {
            wish,
            route,
            files: route.files().map(|name| canonical(name)).collect(),
        };
        Self { catalog, all: tried.iter().map(suspect).collect() }
    }

    fn those(&self, among: &[usize], fits: impl Fn(&Suspect<'_>) -> bool) -> Vec<usize> {
        among.iter().copied().filter(|&index| fits(&self.all[index])).collect()
    }

    fn everyone(&self) -> Vec<usize> {
        (0..self.all.len()).collect()
    }

    pub fn editing_outside(&self, paths: &[PathBuf]) -> Vec<usize> {
        let named = Vec::from_iter(paths.iter().filter_map(|path| path.canonicalize().ok()));
        let is_inside = |file: &PathBuf| named.iter().any(|path| file.starts_with(path));
        self.those(&self.everyone(), |suspect| !suspect.files.iter().all(is_inside))
    }

    /// For the installs that were asked about. Every difference is somebody's fault.
    pub fn for_named(&self, differences: &[Difference]) -> BTreeMap<usize, String> {
        let catalog = self.catalog;
        let everyone = self.everyone();
        let mut users = HashMap::new();
        let mut failures = BTreeMap::new();
        for (install, at) in places(catalog, differences) {
            let editors = match install {
                Some(install) => users
                    .entry(install)
                    .or_insert_with(|| self.editing_inputs(catalog, install, &everyone)),
                None => &everyone,
            };
            let of_same_source = self.those(editors, |suspect| {
                at.is_some_and(|at| has_same_source(catalog, at, catalog, suspect.wish.at))
            });
            let own = self.those(&everyone, |suspect| Some(suspect.wish.at) == at);
            let guesses = [&of_same_source, &own, editors, &everyone];
            for &index in guesses.into_iter().find(|guess| !guess.is_empty()).unwrap_or(&everyone) {
                failures.entry(index).or_insert_with(|| self.reason(index, catalog, at, true));
            }
        }
        failures
    }

    /// For the rest of the repository. An edit inside the named paths is free to change that.
    pub fn for_bystanders(
        &self,
        everything: &Catalog<'_>,
        differences: &[Difference],
        outsiders: &[usize],
    ) -> BTreeMap<usize, String> {
        let mut users = HashMap::new();
        let mut failures = BTreeMap::new();
        for (install, at) in places(everything, differences) {
            let Some(install) = install else { continue };
            let editors = users.entry(install).or_insert_with(|| {
                let bystander = &everything.installs[install];
                if self.catalog.installs.iter().any(|named| is_same_install(named, bystander)) {
                    return Vec::new();
                }
                self.editing_inputs(everything, install, outsiders)
            });
            let of_same_source = self.those(editors, |suspect| {
                at.is_some_and(|at| has_same_source(everything, at, self.catalog, suspect.wish.at))
            });
            for &index in if of_same_source.is_empty() { &*editors } else { &of_same_source } {
                failures.entry(index).or_insert_with(|| self.reason(index, everything, at, false));
            }
        }
        failures
    }

    /// Those of `among` that edit a file which the install is built from.
    fn editing_inputs(&self, catalog: &Catalog<'_>, install: usize, among: &[usize]) -> Vec<usize> {
        let mut inputs: HashSet<PathBuf> = HashSet::new();
        let built = &catalog.installs[install];
        inputs.extend(built.ingredients.iter().cloned());
        if let Some(layers) = ValueLayers::of(catalog, install) {
            inputs.extend(layers.files().map(|name| canonical(name)));
        }
        if let Some(deployer) = catalog.deployer_of(install).map(|at| catalog.kept(at)) {
            let patches = deployer.alterations().map(|patch| &patch.place);
            let places = patches.chain([&deployer.origin.written]);
            inputs.extend(places.map(|place| canonical(&place.object.file)));
        }
        let chart = built.chart_release().and_then(|release| release.chart.folder());
        let is_input = |file: &PathBuf| {
            inputs.contains(file) || chart.is_some_and(|folder| file.starts_with(folder))
        };
        self.those(among, |suspect| suspect.files.iter().any(is_input))
    }

    fn reason(
        &self,
        index: usize,
        catalog: &Catalog<'_>,
        victim: Option<ObjectAt>,
        may_be_its_own: bool,
    ) -> String {
        let Suspect { wish, route, .. } = self.all[index];
        let files = crate::text::list(route.files(), 3);
        match victim {
            Some(at) if may_be_its_own && at == wish.at => {
                format!("an edit of {files} does not give the fixed object")
            }
            Some(at) => format!("an edit of {files} would also change {}", catalog.describe(at)),
            None => format!("an edit of {files} would change which objects are built"),
        }
    }
}

/// The install and the object of each difference that counts.
fn places(
    catalog: &Catalog<'_>,
    differences: &[Difference],
) -> BTreeSet<(Option<usize>, Option<ObjectAt>)> {
    // A deployer and its ConfigMaps are meant to change. What counts is what it then builds.
    let installs = 0..catalog.installs.len();
    let deployers: HashSet<ObjectAt> =
        installs.filter_map(|one| catalog.deployer_of(one)).collect();
    let with_deployers: HashSet<usize> = deployers.iter().map(|at| at.install).collect();
    let may_hold_values = |install, kind| kind == "ConfigMap" && with_deployers.contains(install);
    let mut places = BTreeSet::new();
    for difference in differences {
        match difference {
            Difference::Field { at, .. } if deployers.contains(at) => false,
            Difference::Field { at, .. } if may_hold_values(&at.install, catalog.kind_of(*at)) => {
                false
            }
            Difference::NewObject { install, kind } if may_hold_values(install, kind) => false,
            Difference::Field { at, .. } => places.insert((Some(at.install), Some(*at))),
            Difference::NewObject { install, .. } => places.insert((Some(*install), None)),
            Difference::NewInstall(_) => places.insert((None, None)),
        };
    }
    places
}

/// Whether two objects come from one document, or from one template.
fn has_same_source(
    ours: &Catalog<'_>,
    one: ObjectAt,
    theirs: &Catalog<'_>,
    other: ObjectAt,
) -> bool {
    let [one_origin, other_origin] = [ours.kept(one), theirs.kept(other)].map(|kept| &kept.origin);
    let is_same_place = match (&one_origin.template, &other_origin.template) {
        (Some(one), Some(other)) => one.name == other.name,
        _ => {
            let (one, other) = (&one_origin.written.object, &other_origin.written.object);
            one.line == other.line && one.file == other.file
        }
    };
    is_same_place && ours.kind_of(one) == theirs.kind_of(other)
}

/// An overlay that is named by itself is the same one as when its deployer builds it.
fn is_same_install(named: &Install, other: &Install) -> bool {
    let is_same_overlay = named.deployer.is_none()
        && named.chart_release().is_none()
        && named.folder() == other.folder();
    named.recipe.is_some() && (named.recipe == other.recipe || is_same_overlay)
}

fn canonical(name: &str) -> PathBuf {
    Path::new(name).canonicalize().unwrap_or_default()
}
