//! Divides files and folders into installs, builds them, and follows what Flux and Argo CD would
//! deploy from them.
//!
//! A folder that one of those deploys is judged as they would build it, and not also bare. So the
//! folders that some file names wait until everything else has been followed.

mod accounting;
mod argo;
mod boundary;
mod checkout;
mod dependencies;
mod deployer;
mod discovery;
mod downloads;
pub(super) mod draft;
mod extent;
mod flux;
mod follower;
mod helm;
mod ingredients;
pub mod install;
pub(super) mod kustomization;
mod kustomization_edit;
mod kustomize;
mod kustomize_inputs;
mod mirror;
mod object_index;
mod offline;
mod patches;
mod pattern;
mod program;
pub mod recipe;
mod scope;
pub(super) mod spec;
mod survey;
mod walk;
pub(super) mod workers;

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use self::{
    accounting::Account,
    checkout::Checkout,
    deployer::{Deployer, DeployerKind},
    follower::{Followed, Follower},
    install::{Install, name_of},
    recipe::RenderOptions,
    scope::DeployTarget,
    survey::{BareBuild, RepositorySurvey, by_cluster, cluster_around},
    walk::Excluded,
    workers::BuildProgress,
};
use super::{error::ManifestError, place::shown, reader::Contents, unfollowed::PassedOver};
use crate::text::list;

pub struct Repository {
    pub installs: Vec<Install>,
    pub passed_over: PassedOver,
    /// The files with objects that are in no install that was built.
    pub unchecked_files: BTreeSet<String>,
}

/// A deployer as its file has it. Another may yet patch it, or never apply it.
struct WrittenDeployer {
    deployer: Deployer,
    file: PathBuf,
    targets: Vec<DeployTarget>,
}

pub fn build(
    paths: &[PathBuf],
    options: &RenderOptions,
    progress: BuildProgress<'_>,
) -> Result<Repository, ManifestError> {
    let excluded = Excluded::new(&options.exclude);
    let options = &RenderOptions { boundary: extent::boundary_of(paths)?, ..options.clone() };
    let found = walk::walk(paths, &excluded, &options.boundary)?;
    let survey = RepositorySurvey::of(found, &options.boundary);
    let mut checkout = paths.first().map(|path| Checkout::around(path)).unwrap_or_default();
    let scanned = checkout.scan(&survey.all_files);
    let root = checkout.root();

    let mut follower = Follower::new(&checkout, options, &excluded, progress);
    build_folders(&mut follower, &survey, scanned.deployers, root);

    // What is left are the plain files that nothing deploys, or is told to pass over.
    let files = survey.plain_files.iter().filter(|plain| {
        let was_named = plain.file.contents == Contents::Manifests;
        !follower.deploys(&plain.canonical) && (was_named || !follower.leaves_out(&plain.canonical))
    });
    for (cluster, files) in by_cluster(files, root) {
        let name = match cluster {
            Some(folder) => shown(folder),
            None => list(paths.iter().map(|path| name_of(path)), 3).into(),
        };
        let mut install = Install::new(name, None, options);
        for plain in files {
            install.ingredients.push(plain.canonical.clone());
            install.read_file(&plain.file, survey.is_below_kustomization(&plain.canonical));
        }
        // The scan has not seen standard input, a large file, or an object with variables.
        for deployer in follower.add_built(install) {
            if !follower.has_followed(&deployer) {
                WrittenDeployer::new(deployer, &follower).start(&mut follower, root);
            }
        }
    }
    follower.build_queued();

    let mut passed_over = survey.passed_over.clone();
    for folder in survey.components.iter().filter(|folder| !follower.deploys(folder)) {
        passed_over.add("component", shown(folder), "no kustomization includes it");
    }
    let object_files = scanned.object_files;
    let left_out = object_files.iter().filter(|file| follower.leaves_out(file)).cloned().collect();
    let Followed { mut installs, passed_over: not_followed } = follower.finish();
    passed_over.extend(not_followed);
    let account = Account { survey: &survey, installs: &installs, left_out: &left_out };
    let unchecked_files = account.unchecked(&object_files, &mut passed_over);

    for install in &mut installs {
        passed_over.extend(std::mem::take(&mut install.passed_over));
    }
    installs.retain(|install| !install.is_empty() || install.saw_list);
    make_names_unique(&mut installs);
    narrow_excludes(&mut installs);
    Ok(Repository { installs, passed_over, unchecked_files })
}

impl WrittenDeployer {
    fn new(deployer: Deployer, follower: &Follower<'_>) -> Self {
        Self { file: deployer.file(), targets: follower.targets_as_written(&deployer), deployer }
    }

    fn folders(&self) -> impl Iterator<Item = &PathBuf> {
        self.targets.iter().filter_map(|target| target.recipe.as_ref().ok()?.form.folder())
    }

    /// That is what Flux's bootstrap does.
    fn deploys_itself(&self) -> bool {
        self.folders().any(|folder| self.file.starts_with(folder))
    }

    fn start(self, follower: &mut Follower<'_>, root: Option<&Path>) {
        let cluster = cluster_around(&self.file, root).or(self.file.parent());
        follower.start_from(&self.deployer, self.targets, cluster.unwrap_or(&self.file));
    }
}

/// Builds the kustomizations and charts, and whatever the `deployers` written in files deploy.
fn build_folders(
    follower: &mut Follower<'_>,
    survey: &RepositorySurvey,
    deployers: Vec<Deployer>,
    root: Option<&Path>,
) {
    let written: Vec<WrittenDeployer> =
        deployers.into_iter().map(|deployer| WrittenDeployer::new(deployer, follower)).collect();
    let claims: HashSet<PathBuf> =
        written.iter().flat_map(WrittenDeployer::folders).cloned().collect();
    let is_claimed = |path: &Path| path.ancestors().any(|folder| claims.contains(folder));
    // These can deploy any folder, by a path that only a build shows.
    let leading_files: HashSet<PathBuf> = (written.iter())
        .filter(|written| written.deployer.kind != DeployerKind::HelmRelease)
        .map(|written| written.file.clone())
        .collect();

    // Start from the deployers that no other deploys. Any other may be patched on its way.
    let (first, later): (Vec<_>, Vec<_>) = written.into_iter().partition(|written| {
        if survey.is_plain_file(&written.file) {
            written.deploys_itself() || !is_claimed(&written.file)
        } else {
            // A patch that only sets a deployer's path often lies in the folder that it names.
            written.deploys_itself() && survey.is_resource(&written.file)
        }
    });
    first.into_iter().for_each(|written| written.start(follower, root));
    follower.build_queued();

    // A bare build is wasted if its folder turns out to be deployed, so the likeliest wait longest.
    let mut waiting: Vec<&BareBuild> = survey.bare_builds.iter().collect();
    let is_unclaimed = |bare: &BareBuild| !is_claimed(&bare.folder);
    let leads = |bare: &BareBuild| bare.renders_deployers || bare.lists_any_of(&leading_files);
    start_bare(follower, &mut waiting, |bare| leads(bare) && is_unclaimed(bare));
    // A cluster's folder is often claimed only by a deployer that its own build gives.
    start_bare(follower, &mut waiting, leads);
    start_bare(follower, &mut waiting, is_unclaimed);
    start_bare(follower, &mut waiting, |_| true);

    // A claim can come to nothing, if the deployer that made it is itself never deployed.
    for written in later {
        let is_reached = follower.deploys(&written.file) || follower.leaves_out(&written.file);
        if survey.is_plain_file(&written.file) && !is_reached {
            written.start(follower, root);
        }
    }
    follower.build_queued();
    // A folder is deployed no more once the tree that deployed it is dropped.
    start_bare(follower, &mut waiting, |_| true);
}

/// Builds those that are due and that nothing deploys. The others keep waiting.
fn start_bare(
    follower: &mut Follower<'_>,
    waiting: &mut Vec<&BareBuild>,
    is_due: impl Fn(&BareBuild) -> bool,
) {
    waiting.retain(|bare| {
        let is_taken = follower.deploys(&bare.folder) || follower.leaves_out(&bare.folder);
        let must_wait = is_taken || !is_due(bare);
        if !must_wait {
            follower.start_bare(&bare.name, bare.form.clone());
        }
        must_wait
    });
    follower.build_queued();
}

/// If only some of a folder's installs fail, leaving out the folder would lose the others.
fn narrow_excludes(installs: &mut [Install]) {
    let built = installs.iter().filter(|install| install.failures.is_empty());
    let built_folders: HashSet<Arc<str>> =
        built.filter_map(Install::folder).map(|folder| shown(folder)).collect();
    for install in installs {
        let Some(deployer) = &install.deployer else { continue };
        for failure in &mut install.failures {
            if built_folders.contains(&failure.exclude) {
                failure.exclude = deployer.title().into();
            }
        }
    }
}

fn make_names_unique(installs: &mut [Install]) {
    let mut counts: HashMap<Arc<str>, usize> = HashMap::new();
    for install in installs.iter() {
        *counts.entry(install.name.clone()).or_default() += 1;
    }
    let mut uses: HashMap<String, usize> = HashMap::new();
    for install in installs.iter_mut().filter(|install| counts[&install.name] > 1) {
        let name = match (&install.deployer, install.folder()) {
            (Some(deployer), Some(_)) => format!("{} ({})", install.name, deployer.title()),
            (None, None) => format!("{} (plain files)", install.name),
            _ => install.name.to_string(),
        };
        // Two clusters can each have a deployer of one name.
        let number = uses.entry(name.clone()).or_default();
        *number += 1;
        install.name = if *number == 1 { name.into() } else { format!("{name} #{number}").into() };
    }
}
