//! Builds installs, and then those that the deployers in them name.
//!
//! Each starting point, such as `clusters/prod`, grows a tree of installs, which stands for one
//! cluster. Equal recipes are built once for all trees. Their deployers are followed once in each
//! tree, since each cluster has its own ConfigMaps and sources.

use std::{
    collections::{HashMap, HashSet},
    iter, mem,
    path::{Path, PathBuf},
};

use super::{
    argo::{application, application_set},
    checkout::Checkout,
    deployer::{Deployer, DeployerKind},
    flux,
    ingredients::Ingredients,
    install::{Discovered, Install},
    object_index::ObjectIndex,
    recipe::{Form, Recipe, RenderOptions},
    scope::{DeployTarget, DeployerScope},
    walk::Excluded,
    workers::{self, BuildProgress},
};
use crate::manifest::{
    place::shown,
    unfollowed::{PIPE_IT, PassedOver},
};

/// A deployer can deploy altered copies of itself, without end. These three limits stop that.
const MOST_LEVELS: usize = 20;
const MOST_BUILDS_OF_A_FOLDER_IN_ITSELF: usize = 3;
const MOST_INSTALLS: usize = 20_000;

pub struct Follower<'a> {
    checkout: &'a Checkout,
    options: &'a RenderOptions,
    excluded: &'a Excluded,
    progress: BuildProgress<'a>,
    ingredients: Ingredients<'a>,

    /// Those from `built_count` on have yet to be built.
    installs: Vec<Install>,
    built_count: usize,
    by_recipe: HashMap<Recipe, usize>,
    trees: Vec<Tree>,
    /// The trees of the deployers in plain files, by their cluster's folder.
    by_folder: HashMap<PathBuf, usize>,
    /// Those from `followed_count` on have yet to be followed.
    visits: Vec<Visit>,
    followed_count: usize,
    /// What the trees' deployers build from, and what they pass over, as of the last build.
    deployed: HashSet<PathBuf>,
    left_out: HashSet<PathBuf>,
    /// The deployers that were followed as their files have them.
    followed_as_written: HashSet<WrittenAt>,
}

#[derive(Default)]
struct Tree {
    /// The install that it starts from, if that is a folder which was built bare.
    bare_root: Option<usize>,
    installs: HashSet<usize>,
    objects: ObjectIndex,
    passed_over: PassedOver,
    /// Whether its root has turned out to be deployed by another tree, in a form of its own.
    is_dropped: bool,
}

/// An install in one tree.
struct Visit {
    install: usize,
    tree: usize,
    parent: Option<usize>,
    /// Whether it only served to find the deployer that builds the same folder in earnest.
    is_superseded: bool,
}

#[derive(PartialEq, Eq, Hash)]
struct WrittenAt {
    file: PathBuf,
    line: usize,
    title: String,
}

/// What is left when nothing more comes to light.
pub struct Followed {
    pub installs: Vec<Install>,
    pub passed_over: PassedOver,
}

impl WrittenAt {
    fn of(deployer: &Deployer) -> Self {
        Self { file: deployer.file(), line: deployer.place.object.line, title: deployer.title() }
    }
}

impl<'a> Follower<'a> {
    pub fn new(
        checkout: &'a Checkout,
        options: &'a RenderOptions,
        excluded: &'a Excluded,
        progress: BuildProgress<'a>,
    ) -> Self {
        Self {
            checkout,
            options,
            excluded,
            progress,
            ingredients: Ingredients::new(&options.boundary),
            installs: Vec::new(),
            built_count: 0,
            by_recipe: HashMap::new(),
            trees: Vec::new(),
            by_folder: HashMap::new(),
            visits: Vec::new(),
            followed_count: 0,
            deployed: HashSet::new(),
            left_out: HashSet::new(),
            followed_as_written: HashSet::new(),
        }
    }

    /// What it would deploy, going by how it is written.
    pub fn targets_as_written(&self, deployer: &Deployer) -> Vec<DeployTarget> {
        self.targets(deployer, &[], false)
    }

    fn targets(
        &self,
        deployer: &Deployer,
        built: &[&ObjectIndex],
        is_deployed: bool,
    ) -> Vec<DeployTarget> {
        let Self { checkout, options, .. } = *self;
        let scope = DeployerScope { checkout, options, deployer, built, is_deployed };
        match deployer.kind {
            DeployerKind::FluxKustomization => {
                vec![scope.target(flux::kustomization::recipe(scope))]
            }
            DeployerKind::HelmRelease => vec![scope.target(flux::helm_release::recipe(scope))],
            DeployerKind::Application => application::targets(scope),
            DeployerKind::ApplicationSet => application_set::targets(scope),
            DeployerKind::Other => vec![scope.target(Err(PIPE_IT.into()))],
        }
    }

    pub fn deploys(&self, path: &Path) -> bool {
        self.deployed.contains(path)
    }

    /// Whether a deployer passes over it, and no other deploys it.
    pub fn leaves_out(&self, path: &Path) -> bool {
        self.left_out.contains(path) && !self.deploys(path)
    }

    pub fn has_followed(&self, deployer: &Deployer) -> bool {
        self.followed_as_written.contains(&WrittenAt::of(deployer))
    }

    /// Queues the `targets` of a deployer that nothing applies. `cluster` is the folder of those
    /// that belong with it.
    pub fn start_from(&mut self, deployer: &Deployer, targets: Vec<DeployTarget>, cluster: &Path) {
        self.followed_as_written.insert(WrittenAt::of(deployer));
        let tree = *self.by_folder.entry(cluster.to_owned()).or_insert(self.trees.len());
        if tree == self.trees.len() {
            self.trees.push(Tree::default());
        }
        targets.into_iter().for_each(|target| self.queue(target, tree, None));
    }

    /// Queues a kustomization or a chart as it is.
    pub fn start_bare(&mut self, name: &str, form: Form) {
        let install = self.add_install(name, form.into(), None);
        self.trees.push(Tree { bare_root: Some(install), ..Tree::default() });
        self.visit(install, self.trees.len() - 1, None);
    }

    fn add_install(&mut self, name: &str, recipe: Recipe, deployer: Option<Deployer>) -> usize {
        let ingredients = self.ingredients.of(&recipe.form);
        let install = Install::new(name.into(), Some(recipe), self.options);
        self.installs.push(Install { deployer, ingredients, ..install });
        self.installs.len() - 1
    }

    fn visit(&mut self, install: usize, tree: usize, parent: Option<usize>) {
        if self.trees[tree].installs.insert(install) {
            self.visits.push(Visit { install, tree, parent, is_superseded: false });
        }
    }

    fn queue(&mut self, target: DeployTarget, tree: usize, parent: Option<usize>) {
        let DeployTarget { deployer, recipe } = target;
        let recipe = match recipe {
            Ok(recipe) => recipe,
            Err(reason) => return self.pass_over(tree, &deployer, &reason),
        };
        let name = match recipe.form.folder() {
            Some(folder) => shown(folder),
            None => deployer.title().into(),
        };
        if self.is_excluded(&name, &recipe.form) || self.excluded.has_name(&deployer.title()) {
            return;
        }
        let install = match self.by_recipe.get(&recipe) {
            Some(&install) => install,
            None => {
                if let Some(limit) = self.limit_reached(&recipe, parent) {
                    return self.pass_over(tree, &deployer, &limit);
                }
                self.by_recipe.insert(recipe.clone(), self.installs.len());
                self.add_install(&name, recipe, Some(deployer))
            }
        };
        self.visit(install, tree, parent);
    }

    fn pass_over(&mut self, tree: usize, deployer: &Deployer, reason: &str) {
        self.trees[tree].passed_over.add_install(deployer.label, &deployer.full_name(), reason);
    }

    fn is_excluded(&self, name: &str, form: &Form) -> bool {
        match (form.folder(), self.checkout.root()) {
            (Some(folder), Some(root)) if self.excluded.covers(folder, root) => true,
            _ => self.excluded.has_name(name),
        }
    }

    fn limit_reached(&self, recipe: &Recipe, parent: Option<usize>) -> Option<String> {
        let visits = iter::successors(parent, |&visit| self.visits[visit].parent);
        let ancestors = visits.map(|visit| &self.installs[self.visits[visit].install]);
        let folder = recipe.form.folder();
        let of_folder = ancestors.clone().filter(|install| {
            install.deployer.is_some() && folder.is_some() && install.folder() == folder
        });
        if of_folder.count() >= MOST_BUILDS_OF_A_FOLDER_IN_ITSELF {
            Some("a folder deploys altered copies of itself, perhaps without end".into())
        } else if ancestors.count() >= MOST_LEVELS {
            Some(format!("deployers nest deeper than the limit of {MOST_LEVELS}"))
        } else if self.installs.len() >= MOST_INSTALLS {
            Some(format!("the repository has more than the limit of {MOST_INSTALLS} installs"))
        } else {
            None
        }
    }

    /// Keeps an install of plain files, and returns the deployers in it.
    pub fn add_built(&mut self, mut install: Install) -> Vec<Deployer> {
        let Discovered { deployers, .. } = mem::take(&mut install.discovered);
        self.installs.push(install);
        self.trees.push(Tree::default());
        self.visit(self.installs.len() - 1, self.trees.len() - 1, None);
        deployers
    }

    /// Builds all that is queued, and all that comes to light in doing so.
    pub fn build_queued(&mut self) {
        while self.followed_count < self.visits.len() {
            let unbuilt = &mut self.installs[self.built_count..];
            workers::build_side_by_side(unbuilt, self.options, self.progress);
            self.built_count = self.installs.len();

            let level = self.followed_count..self.visits.len();
            self.followed_count = level.end;
            // A deployer may refer to an object of any install of its level.
            let level: Vec<usize> = level.filter(|&visit| !self.supersede(visit)).collect();
            for &visit in &level {
                let Visit { install, tree, .. } = self.visits[visit];
                for object in self.installs[install].discovered.referable.all() {
                    self.trees[tree].objects.add(object.clone());
                }
            }
            for visit in level {
                for target in self.targets_in(visit, |_| true) {
                    self.queue(target, self.visits[visit].tree, Some(visit));
                }
            }
        }
        self.drop_deployed_trees();
        self.note_deployed();
    }

    fn targets_in(&self, visit: usize, is_wanted: impl Fn(&Deployer) -> bool) -> Vec<DeployTarget> {
        let Visit { install, tree, .. } = self.visits[visit];
        let Install { deployer: parent, discovered, .. } = &self.installs[install];
        let built = [&discovered.referable, &self.trees[tree].objects];
        let wanted = discovered.deployers.iter().filter(|deployer| is_wanted(deployer));
        wanted.flat_map(|deployer| self.targets(deployer, &built, parent.is_some())).collect()
    }

    /// A cluster's folder holds the deployer that applies that folder, often with patches and
    /// variables. If a tree's first install has such a deployer, this queues what that builds in
    /// its place, and returns true. That build may alter the deployer once more, and so on.
    fn supersede(&mut self, visit: usize) -> bool {
        let Visit { install, tree, parent, .. } = self.visits[visit];
        if parent.is_some_and(|parent| !self.visits[parent].is_superseded) {
            return false;
        }
        let Install { deployer: first, recipe: Some(recipe), .. } = &self.installs[install] else {
            return false;
        };
        // A chart that renders an Application of itself may render others beside it only then.
        if matches!(recipe.form, Form::Chart(_)) {
            return false;
        }
        let may_replace = |deployer: &Deployer| match first {
            Some(first) => first.title() == deployer.title(),
            None => deployer.kind == DeployerKind::FluxKustomization,
        };
        let is_successor = |other: &Recipe| {
            let known = self.by_recipe.get(other);
            let is_new = known.is_none_or(|known| !self.trees[tree].installs.contains(known));
            other.form.folder() == recipe.form.folder()
                && is_new
                && self.limit_reached(other, Some(visit)).is_none()
        };
        let mut successors = self.targets_in(visit, may_replace);
        successors.retain(|target| target.recipe.as_ref().is_ok_and(is_successor));
        if successors.is_empty() {
            return false;
        }
        self.visits[visit].is_superseded = true;
        successors.into_iter().for_each(|target| self.queue(target, tree, Some(visit)));
        true
    }

    fn live_visits(&self) -> impl Iterator<Item = &Visit> {
        self.visits
            .iter()
            .filter(|visit| !visit.is_superseded && !self.trees[visit.tree].is_dropped)
    }

    /// A folder may have been built bare before its deployer came to light. What was followed from
    /// there lacks that deployer's patches and values, and is dropped with it.
    fn drop_deployed_trees(&mut self) {
        let root_of = |tree: &Tree| self.installs[tree.bare_root?].folder();
        let mut deploying_trees: HashMap<&PathBuf, Vec<usize>> =
            self.trees.iter().filter_map(root_of).map(|folder| (folder, Vec::new())).collect();
        for visit in self.live_visits() {
            let install = &self.installs[visit.install];
            if install.deployer.is_some() {
                for path in &install.ingredients {
                    deploying_trees
                        .get_mut(path)
                        .into_iter()
                        .for_each(|trees| trees.push(visit.tree));
                }
            }
        }
        // Of two trees that deploy each other, the earlier stays.
        let mut dropped = HashSet::new();
        for (index, tree) in self.trees.iter().enumerate().rev() {
            let mut deploying = root_of(tree).into_iter().flat_map(|root| &deploying_trees[root]);
            if deploying.any(|other| *other != index && !dropped.contains(other)) {
                dropped.insert(index);
            }
        }
        dropped.into_iter().for_each(|index| self.trees[index].is_dropped = true);
    }

    fn note_deployed(&mut self) {
        let live: HashSet<usize> = self.live_visits().map(|visit| visit.install).collect();
        self.deployed.clear();
        self.left_out.clear();
        for install in live.into_iter().map(|index| &self.installs[index]) {
            if let (Some(_), Some(recipe)) = (&install.deployer, &install.recipe) {
                self.deployed.extend(install.ingredients.iter().cloned());
                self.left_out.extend(recipe.left_out.iter().cloned());
            }
        }
    }

    pub fn finish(self) -> Followed {
        let live: HashSet<usize> = self.live_visits().map(|visit| visit.install).collect();
        let mut passed_over = PassedOver::default();
        for tree in self.trees.into_iter().filter(|tree| !tree.is_dropped) {
            passed_over.extend(tree.passed_over);
        }
        let mut installs = Vec::new();
        for (index, mut install) in self.installs.into_iter().enumerate() {
            let is_deployed_otherwise = install.deployer.is_none()
                && install.folder().is_some_and(|folder| self.deployed.contains(folder));
            if live.contains(&index) && !is_deployed_otherwise {
                install.discovered = Discovered::default();
                installs.push(install);
            }
        }
        Followed { installs, passed_over }
    }
}
