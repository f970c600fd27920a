//! Tells whether a text names something of another team's.

use std::collections::{HashMap, HashSet};

use crate::{
    finding::{
        fix::{Action, Command},
        teams::TeamDirectory,
    },
    k8s::identity::ObjectRef,
};

/// Every cluster has these, so their names give nothing away. Their objects' names do.
const BUILT_IN_NAMESPACES: [&str; 4] = ["default", "kube-node-lease", "kube-public", "kube-system"];
/// What stands before a namespace's name in upgate's and in Kubernetes' messages.
const BEFORE_A_NAMESPACE: [&str; 8] =
    [" in ", "amespace ", "amespaces ", "amespaces/", "-n ", "serviceaccount:", "\"", "'"];

/// The names of a cluster's teams and namespaces.
pub struct KnownNames<'a> {
    directory: &'a TeamDirectory,
    teams: HashSet<&'a str>,
    teams_by_namespace: HashMap<&'a str, HashSet<&'a str>>,
}

impl<'a> KnownNames<'a> {
    pub fn of(directory: &'a TeamDirectory) -> Self {
        let with_teams = |namespace| (namespace, directory.teams_in(namespace).collect());
        Self {
            directory,
            teams: directory.teams().into_iter().collect(),
            teams_by_namespace: directory.namespaces().map(with_teams).collect(),
        }
    }

    pub fn teams(&self) -> impl Iterator<Item = &'a str> {
        self.teams.iter().copied()
    }
}

/// The team that a text is for.
#[derive(Clone, Copy)]
pub struct Audience<'a> {
    pub team: &'a str,
    pub(super) names: &'a KnownNames<'a>,
    /// Objects that are known to be the team's, whoever else has one of the same name.
    pub(super) own: &'a [&'a ObjectRef],
}

impl Audience<'_> {
    /// For upgate's own sentences. A namespace can be called `upgrade` or `webhook`, so a plain
    /// word counts as a name only where a namespace's name would stand.
    pub fn may_read(self, text: &str) -> bool {
        !self.has_foreign_path(text)
            && !words(text).any(|(before, word, after)| {
                let is_plain = word.chars().all(char::is_alphabetic);
                let stands_as_a_name = after.starts_with(".svc")
                    || BEFORE_A_NAMESPACE.iter().any(|lead| before.ends_with(lead));
                (!is_plain || stands_as_a_name) && self.is_foreign_name(word)
            })
    }

    /// For a text that others wrote, in which a name can stand anywhere.
    pub fn may_read_quoted(self, text: &str) -> bool {
        !self.has_foreign_path(text) && !words(text).any(|(_, word, _)| self.is_foreign_name(word))
    }

    pub fn may_read_command(self, command: &Command) -> bool {
        let names_a_foreign_object = match &command.action {
            Action::Patch { object, .. }
            | Action::SetAside { object, .. }
            | Action::Create(object, _) => self.is_foreign_path(object.namespace(), &object.name),
            // Such as `kubectl delete pod/web -n shop`.
            Action::Run(words) => {
                let namespace = words.iter().skip_while(|word| *word != "-n").nth(1);
                let mut names = words.iter().filter_map(|word| Some(word.split_once('/')?.1));
                namespace.is_some_and(|known| names.any(|name| self.is_foreign_path(known, name)))
            }
        };
        // The context's name is the cluster's, whatever it is called.
        !names_a_foreign_object && self.may_read(&command.without_destination().to_string())
    }

    /// Whether `object`, as in `Deployment shop/web`, is in a namespace that is the team's alone.
    pub fn owns(self, object: &str) -> bool {
        let path = object.split_once(' ').and_then(|(_kind, path)| path.split_once('/'));
        let teams = path.and_then(|(namespace, _)| self.names.teams_by_namespace.get(namespace));
        teams.is_some_and(|teams| teams.iter().all(|&team| team == self.team))
    }

    /// Whether it is another team, or a namespace in which this team has nothing.
    fn is_foreign_name(self, word: &str) -> bool {
        let is_foreign = match self.names.teams_by_namespace.get(word) {
            Some(teams) => !teams.contains(self.team),
            None => self.names.teams.contains(word),
        };
        is_foreign
            && word != self.team
            && !BUILT_IN_NAMESPACES.contains(&word)
            && !self.own.iter().any(|id| &*id.name == word)
    }

    /// Looks at each `NAMESPACE/NAME`.
    fn has_foreign_path(self, text: &str) -> bool {
        words(text).any(|(before, namespace, after)| {
            // Not the end of an API group or a URL, as in `apps.x.io/v1` and `/apis/apps/v1`.
            let starts_a_path = !before.ends_with(['.', '/']);
            let Some(rest) = after.strip_prefix('/') else { return false };
            let name = rest.split(|c| !is_in_word(c) && c != '.').next().unwrap_or_default();
            starts_a_path && self.is_foreign_path(namespace, name.trim_end_matches('.'))
        })
    }

    fn is_foreign_path(self, namespace: &str, name: &str) -> bool {
        let Some(teams) = self.names.teams_by_namespace.get(namespace) else { return false };
        if self.own.iter().any(|id| id.namespace() == namespace && &*id.name == name) {
            return false;
        }
        let owners = self.names.directory.teams_of_namesakes(namespace, name);
        if owners.is_empty() { !teams.contains(self.team) } else { !owners.contains(&self.team) }
    }
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '-' || character == '_'
}

/// Each word, between the text before it and the text after it.
fn words(text: &str) -> impl Iterator<Item = (&str, &str, &str)> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + text[end..].find(is_in_word)?;
        end = text[start..].find(|c| !is_in_word(c)).map_or(text.len(), |length| start + length);
        Some((&text[..start], &text[start..end], &text[end..]))
    })
}
