//! Sees to it that each file with objects is either in an install that was built, or counted.

use std::{
    collections::{BTreeSet, HashSet},
    path::{Path, PathBuf},
};

use super::{
    install::{Install, UNLISTED},
    kustomization,
    survey::RepositorySurvey,
};
use crate::manifest::{
    file,
    place::shown,
    reader::{self, Contents, Manifest},
    unfollowed::PassedOver,
};

const LEFT_OUT: &str =
    "Flux or Argo CD is told to pass over them; name a file to check it as it is";
const NOT_REACHED: &str = "no install includes their kustomization; name its folder to check it";

pub struct Account<'a> {
    pub survey: &'a RepositorySurvey,
    pub installs: &'a [Install],
    /// The files that deployers pass over.
    pub left_out: &'a HashSet<PathBuf>,
}

impl Account<'_> {
    /// Returns those of `object_files` that were not judged. Each gets a reason in `passed_over`,
    /// unless its install has given one.
    pub fn unchecked(
        &self,
        object_files: &[PathBuf],
        passed_over: &mut PassedOver,
    ) -> BTreeSet<String> {
        let mut judged: HashSet<&Path> = HashSet::new();
        let mut attempted: HashSet<&Path> = HashSet::new();
        for install in self.installs {
            attempted.extend(install.ingredients.iter().map(PathBuf::as_path));
            judged.extend(install.judged_ingredients());
        }

        let mut unchecked = BTreeSet::new();
        for file in object_files {
            if judged.contains(&**file)
                || kustomization::is_kustomization(file)
                || !holds_objects(file)
            {
                continue;
            }
            let name = shown(file);
            if !attempted.contains(&**file) {
                passed_over.add("file", &name, self.reason_for(file));
            }
            unchecked.insert(name.to_string());
        }
        unchecked
    }

    fn reason_for(&self, file: &Path) -> &'static str {
        if self.left_out.contains(file) {
            LEFT_OUT
        } else if self.survey.unlisted_files.contains(file) {
            UNLISTED
        } else {
            NOT_REACHED
        }
    }
}

/// A file of values can mention `apiVersion` and `kind` too. One that cannot be read may hold some.
fn holds_objects(path: &Path) -> bool {
    let Ok(section) = file::text(path) else { return true };
    let stop_at_the_first = |_: Manifest<'_>| Err(String::new());
    reader::read(section.text.as_bytes(), Contents::Anything, stop_at_the_first).is_err()
}
