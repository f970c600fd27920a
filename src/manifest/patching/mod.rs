//! Turns the findings' fixes into changes to the files of a repository.
//!
//! A *wish* is what the findings about one object want it to be. A *route* is one way to get that
//! by editing files: first where each field is set, and failing that by an override. No route is
//! trusted. The edits are made in a copy of the repository, which is built again: every wished-for
//! object must come out as wished, and every other as before. A wish whose route fails that trial
//! goes on to its next one.

mod blame;
mod kustomize_patch;
mod rewrite;
mod route;
mod router;
mod trial;
mod wish;

use std::{collections::HashMap, path::PathBuf};

pub use self::wish::PatchRequest;
use self::{rewrite::Rewriter, route::EditRoute, router::Router, trial::Trials, wish::Wish};
use super::{
    origins::catalog::Catalog,
    repository::{draft::root_of, workers::BuildProgress},
};
use crate::finding::source_patch::{Mended, PatchEntry, SourcePatch};

/// Each builds the repository once more.
const MOST_TRIALS: usize = 8;

/// A wish, and the routes that are left to it.
struct Attempt {
    wish: Wish,
    /// The one to try next is the last.
    routes: Vec<EditRoute>,
    /// Why the first route that was given up does not work.
    setback: Option<String>,
}

impl Attempt {
    fn new(wish: Wish, routes: Vec<Result<EditRoute, String>>) -> Self {
        let setback = routes.first().and_then(|route| route.as_ref().err()).cloned();
        Self { wish, routes: routes.into_iter().flatten().rev().collect(), setback }
    }

    fn route(&self) -> Option<&EditRoute> {
        self.routes.last()
    }

    fn give_up_route(&mut self, reason: String) {
        self.routes.pop();
        self.setback.get_or_insert(reason);
    }

    fn outcome(&self, rewriter: &Rewriter<'_>) -> Result<Mended, String> {
        let Some(route) = self.route() else {
            return Err(self.setback.clone().unwrap_or_default());
        };
        let files = route.files().filter_map(|file| rewriter.path_in_repository(file).ok());
        Ok(Mended { files: files.collect(), overridden_because: self.setback.clone() })
    }
}

/// The catalog's installs are those that were built from each of the `path_groups`, in turn.
pub fn patch(
    catalog: &Catalog<'_>,
    path_groups: &[&[PathBuf]],
    requests: &[PatchRequest<'_>],
    progress: BuildProgress<'_>,
) -> SourcePatch {
    let root = root_of(&path_groups.concat());
    let rewriter = Rewriter::new(&catalog.files.parsed, &root);
    let router = Router::new(catalog, &rewriter);
    let mut outcomes = HashMap::new();

    let (wishes, refused) = wish::gather(catalog, requests);
    outcomes.extend(refused.into_iter().map(|(request, reason)| (request, Err(reason))));
    let mut attempts = Vec::new();
    for wish in wishes {
        attempts.extend(attempts_for(&router, wish));
    }
    try_out(&mut attempts, &Trials::new(catalog, path_groups, &rewriter, progress));

    for attempt in &attempts {
        let outcome = attempt.outcome(&rewriter);
        outcomes.extend(attempt.wish.requests().map(|request| (request, outcome.clone())));
    }
    let entries = requests.iter().enumerate().filter_map(|(index, request)| {
        Some(PatchEntry {
            part: request.part.map(String::from),
            finding: request.finding.clone(),
            outcome: outcomes.remove(&index)?,
        })
    });
    let files = rewriter.rewrite(attempts.iter().filter_map(Attempt::route));
    SourcePatch { files, entries: entries.collect() }
}

/// One finding whose field cannot be reached does not keep the object's others from their patch.
fn attempts_for(router: &Router<'_>, wish: Wish) -> Vec<Attempt> {
    let attempt = |wish: Wish| {
        let routes = router.routes(&wish);
        Attempt::new(wish, routes)
    };
    let whole = attempt(wish);
    if whole.route().is_some() || whole.wish.requests().count() == 1 {
        return vec![whole];
    }
    let (reachable, mut attempts): (Vec<_>, Vec<_>) =
        whole.wish.one_by_one().map(attempt).partition(|single| single.route().is_some());
    let joined = reachable.into_iter().map(|single| single.wish).reduce(Wish::and);
    attempts.extend(joined.map(attempt));
    attempts
}

/// Afterwards each attempt is at a route that has passed a trial beside the others', or has none.
fn try_out(attempts: &mut [Attempt], trials: &Trials<'_>) {
    let mut last_reason = format!("{MOST_TRIALS} trial builds did not confirm one");
    for _ in 0..MOST_TRIALS {
        let mut active = Vec::from_iter(attempts.iter_mut().filter(|one| one.route().is_some()));
        let tried = Vec::from_iter(active.iter().filter_map(|one| Some((&one.wish, one.route()?))));
        match trials.failures(&tried) {
            Ok(failures) if failures.is_empty() => return,
            Ok(failures) => {
                for (index, reason) in failures {
                    active[index].give_up_route(reason);
                }
            }
            Err(reason) => {
                last_reason = reason;
                break;
            }
        }
    }
    for attempt in attempts.iter_mut().filter(|attempt| attempt.route().is_some()) {
        attempt.routes.clear();
        attempt.setback = Some(last_reason.clone());
    }
}
