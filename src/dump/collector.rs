//! Puts the objects of a dump's files together.

use std::{collections::BTreeSet, io::Read, path::Path};

use flate2::read::MultiGzDecoder;

use super::{
    archive::Opened,
    contents::{DumpedObject, FileContents, text_of},
    error::DumpError,
    json,
    layout::{Bundle, FileRole, built_in_kind, role_of},
    limits::{CountedReader, LimitUse, Limits},
    noise::Syntax,
    yaml,
};
use crate::{
    cluster::{
        reader::Progress,
        recording::{RecordedKind, Recording, resource_name_of},
    },
    k8s::identity::Kind,
    lazy_json::LazyJson,
    text::{printable, shorten},
};

const LONGEST_CAUSE: usize = 300;

/// What a dump's files hold.
#[derive(Default)]
pub struct Collected {
    pub recording: Recording,
    pub unread_files: Vec<UnreadFile>,
    pub bundles: Vec<Bundle>,
    /// The UID of each Namespace `kube-system`, which stands for its cluster.
    clusters: BTreeSet<String>,
}

pub struct UnreadFile {
    pub name: String,
    pub cause: String,
    /// The one namespace that it is about.
    pub namespace: Option<String>,
}

pub struct Collector<'a> {
    limits: Limits,
    progress: Progress<'a>,
    text: LimitUse,
    memory: LimitUse,
    collected: Collected,
}

impl<'a> Collector<'a> {
    pub fn new(limits: Limits, progress: Progress<'a>) -> Self {
        Self {
            limits,
            progress,
            text: LimitUse::new(limits.text_bytes),
            memory: LimitUse::new(limits.kept_bytes),
            collected: Collected::default(),
        }
    }

    pub fn finish(self) -> Collected {
        self.collected
    }

    /// Notes that these resources were listed, even if no file has an object of them.
    pub fn expect(&mut self, resources: &[String]) -> Result<(), DumpError> {
        for resource in resources {
            let name = match built_in_kind(resource) {
                Some(kind) => resource_name_of(&kind),
                None if resource.contains('.') => resource.clone(),
                None => return Err(DumpError::UnknownResource(resource.clone())),
            };
            self.collected.listed(name, None).is_vouched_for = true;
        }
        Ok(())
    }

    pub fn add(&mut self, part: Opened) -> Result<(), DumpError> {
        let root = part.path().to_owned();
        // A bundle has other files too, such as the pods of its own collectors. An archive shows
        // only as it goes by whether it is a bundle, so those are kept apart until its end.
        let mut laid_out = Collected::default();
        let mut loose = Collected::default();
        let mut bundle = None;
        part.each_file(self.limits, &mut |name, input| {
            let Some(name) = name else {
                let read = self.read_file(&root, &FileRole::default(), input, &mut loose)?;
                return read.map_err(|cause| DumpError::Unparsed(root.clone(), cause));
            };
            bundle = bundle.or_else(|| Bundle::shown_by(name));
            let Some(role) = role_of(name) else { return Ok(()) };
            (self.progress)(&printable(name));
            let into = if role.bundle.is_some() { &mut laid_out } else { &mut loose };
            if let Err(cause) = self.read_file(&root, &role, input, into)? {
                // A loose file's folder need not be named after a namespace.
                let namespace = role.bundle.and(role.namespace);
                into.unread_files.push(UnreadFile { name: name.into(), cause, namespace });
            }
            Ok(())
        })?;

        match bundle {
            Some(bundle) => {
                laid_out.bundles.push(bundle);
                // This bundle states its version in a file outside its layout.
                if bundle == Bundle::Rancher && laid_out.recording.git_version.is_none() {
                    laid_out.recording.git_version = loose.recording.git_version;
                }
            }
            None => laid_out.absorb(loose),
        }
        if laid_out.recording.kinds.is_empty() && laid_out.recording.git_version.is_none() {
            return Err(match laid_out.unread_files.first() {
                Some(UnreadFile { name, cause, .. }) => {
                    DumpError::Unparsed(root, format!("{}: {cause}", printable(name)))
                }
                None => DumpError::NoObjects(root),
            });
        }
        self.collected.absorb(laid_out);
        if self.collected.clusters.len() > 1 {
            return Err(DumpError::SeveralClusters(root));
        }
        Ok(())
    }

    /// The inner error spoils only this file, and is printable.
    fn read_file(
        &self,
        root: &Path,
        role: &FileRole,
        input: &mut dyn Read,
        into: &mut Collected,
    ) -> Result<Result<(), String>, DumpError> {
        let input: Box<dyn Read> =
            if role.is_gzipped { Box::new(MultiGzDecoder::new(input)) } else { Box::new(input) };
        let mut input = CountedReader { input, usage: &self.text };
        let mut contents = FileContents::new(role, &self.memory);
        let outcome = if role.holds_errors {
            errors_in(&mut input)
        } else {
            parse(&mut input, role, &mut contents).map(|()| into.add(role, contents))
        };
        for (usage, what) in [(&self.text, "JSON and YAML"), (&self.memory, "objects")] {
            if usage.is_passed() {
                let limit = format!("{} of {what}", usage.in_gib());
                return Err(DumpError::PastLimit(root.into(), limit));
            }
        }
        Ok(outcome.map_err(|cause| printable(&shorten(&cause, LONGEST_CAUSE)).into()))
    }
}

fn parse(
    input: &mut dyn Read,
    role: &FileRole,
    contents: &mut FileContents<'_>,
) -> Result<(), String> {
    match text_of(input)? {
        Some((mut text, start)) => match start.syntax {
            Syntax::Json => json::read(&mut text, start.line, contents),
            Syntax::Yaml => yaml::read(&mut text, start.line, contents),
        },
        None if role.bundle.is_some() => Err("it is empty".into()),
        None => Ok(()),
    }
}

/// Fails if a bundle's file of errors has any.
fn errors_in(input: &mut dyn Read) -> Result<(), String> {
    let mut start = Vec::new();
    input.take(LONGEST_CAUSE as u64).read_to_end(&mut start).map_err(|error| error.to_string())?;
    let text = String::from_utf8_lossy(&start);
    match &*Vec::from_iter(text.split_whitespace()).join(" ") {
        "" | "null" | "[]" | "{}" => Ok(()),
        errors => Err(format!("some objects were not collected: {}", crate::mask::urls(errors))),
    }
}

impl Collected {
    fn add(&mut self, role: &FileRole, contents: FileContents<'_>) {
        let FileContents { objects, listed_kinds, has_list, git_version, .. } = contents;
        // A path may only look as if it named a namespace.
        let namespace = role.namespace.as_ref().filter(|namespace| {
            let is_elsewhere = |object: &DumpedObject| {
                !object.key.namespace.is_empty() && object.key.namespace != **namespace
            };
            !objects.iter().any(is_elsewhere)
        });
        if has_list && let Some(resource) = &role.resource {
            self.listed(resource.clone(), namespace);
        }
        for kind in listed_kinds {
            self.listed(resource_name_of(&kind), namespace).kind.get_or_insert(kind);
        }
        for DumpedObject { kind, key, json } in objects {
            if kind == Kind::NAMESPACE && key.name == "kube-system" {
                let uid = LazyJson::parse(&json).get("metadata").get("uid").text();
                self.clusters.extend(uid);
            }
            let recorded = self.listed(resource_name_of(&kind), namespace);
            recorded.kind.get_or_insert(kind);
            recorded.objects.insert(key, json);
        }
        self.recording.git_version = git_version.or(self.recording.git_version.take());
    }

    /// Notes that a resource was listed in one namespace, or in all.
    fn listed(&mut self, resource: String, namespace: Option<&String>) -> &mut RecordedKind {
        let recorded = self.recording.kinds.entry(resource).or_default();
        recorded.is_from_all_namespaces |= namespace.is_none();
        recorded.namespaces.extend(namespace.cloned());
        recorded
    }

    fn absorb(&mut self, other: Self) {
        for (resource, mut more) in other.recording.kinds {
            let recorded = self.recording.kinds.entry(resource).or_default();
            recorded.kind = recorded.kind.take().or(more.kind);
            recorded.objects.append(&mut more.objects);
            recorded.is_from_all_namespaces |= more.is_from_all_namespaces;
            recorded.namespaces.append(&mut more.namespaces);
        }
        let git_version = &mut self.recording.git_version;
        *git_version = git_version.take().or(other.recording.git_version);
        self.unread_files.extend(other.unread_files);
        self.bundles.extend(other.bundles);
        self.clusters.extend(other.clusters);
    }
}
