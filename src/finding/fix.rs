//! A fix: words, and commands that stay arguments until they are shown.

use std::{fmt, sync::Arc};

use serde::{Serialize, Serializer};

pub use super::patch::{Culprit, FieldEdit, Patch, pointer};
use crate::{
    k8s::{identity::ObjectRef, owner::Owner},
    text::{printable, shell_word, single_quoted},
};

/// Its first command is the one to run. Any later ones are alternatives or follow-ups.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fix {
    pieces: Vec<Piece>,
    culprit: Option<Culprit>,
    manifest_edit: Option<Box<ManifestEdit>>,
}

/// A fix as a change to an object's manifest, wherever that is written.
#[derive(Clone, Debug, PartialEq)]
pub struct ManifestEdit {
    pub object: ObjectRef,
    /// Unlike a JSON patch's, these create the parents that a field lacks.
    pub edits: Vec<FieldEdit>,
    pub effect: Effect,
    /// The edits are right only if one of these fields, if any are given, is not empty.
    pub needs_one_of: &'static [&'static str],
}

impl ManifestEdit {
    pub fn new(object: &ObjectRef, edits: Vec<FieldEdit>, effect: Effect) -> Self {
        Self { object: object.clone(), edits, effect, needs_one_of: &[] }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Words(String),
    /// Text to paste into a manifest, such as one entry of a list.
    Snippet(String),
    Command(Command),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Command {
    pub action: Action,
    pub effect: Effect,
    /// The live object that a patch was made for, where its kind counts generations.
    pub made_for: Option<LiveRevision>,
    /// What deploys the object of a patch, and so would undo the patch or fail on it.
    pub contested_by: Option<Owner>,
    destination: Destination,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LiveRevision {
    pub uid: Box<str>,
    pub generation: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Patch {
        object: ObjectRef,
        patch: Patch,
        subresource: Option<&'static str>,
    },
    /// The program, then its arguments.
    Run(Vec<String>),
    /// The same, for a command that creates this object.
    Create(ObjectRef, Vec<String>),
    /// Saves the object to a file, and only then deletes it.
    SetAside {
        object: ObjectRef,
        file: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    Reads,
    /// It takes nothing down, and leaves its object its purpose.
    Changes,
    /// It has placeholders, or is right only if the user confirms something.
    NeedsDecision,
    /// It deletes an object or data, ends a protection, or costs downtime.
    Destroys,
}

/// One sentence of a fix that can be said of any of these objects.
#[derive(Clone, Debug)]
pub struct VictimFix {
    pub victims: Vec<ObjectRef>,
    /// With `NAMES` where their names go.
    pub sentence: String,
}

impl VictimFix {
    pub const NAMES: &str = "{names}";

    pub fn naming(&self, names: &str) -> String {
        self.sentence.replace(Self::NAMES, names)
    }
}

/// The cluster that was read, so that a pasted command reaches the same one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Destination {
    pub kubeconfig: Option<Arc<str>>,
    pub context: Option<Arc<str>>,
}

impl Fix {
    pub fn new(words: impl Into<String>) -> Self {
        Self::default().say(words)
    }

    /// Adds words exactly as they are, so they bring their own spaces.
    pub fn say(mut self, words: impl Into<String>) -> Self {
        self.pieces.push(Piece::Words(printable(&words.into()).into()));
        self
    }

    /// Adds text that is to be pasted into a manifest.
    pub fn quote(mut self, snippet: impl ToString) -> Self {
        self.pieces.push(Piece::Snippet(printable(&snippet.to_string()).into()));
        self
    }

    pub fn run(mut self, command: Command) -> Self {
        self.pieces.push(Piece::Command(command));
        self
    }

    pub fn then(mut self, more: Fix) -> Self {
        // A patch cannot run the command that must come before it.
        if self.main_command().is_none() {
            self.manifest_edit = self.manifest_edit.or(more.manifest_edit);
        }
        self.pieces.extend(more.pieces);
        self.culprit = self.culprit.or(more.culprit);
        self
    }

    /// Names the field of the finding's object that is at fault.
    pub fn blaming(self, culprit: Culprit) -> Self {
        Self { culprit: Some(culprit), ..self }
    }

    pub fn culprit(&self) -> Option<&Culprit> {
        self.culprit.as_ref()
    }

    /// Gives `-o diff` the change to make. It must end the finding by itself.
    pub fn editing(self, edit: ManifestEdit) -> Self {
        Self { manifest_edit: Some(edit.into()), ..self }
    }

    /// For a patch that is as right for the object's manifest as for the live object.
    pub fn run_or_edit(self, object: &ObjectRef, patch: Patch, effect: Effect) -> Self {
        let edit = ManifestEdit::new(object, patch.edits(), effect);
        self.run(Command::patch(object, patch).having(effect)).editing(edit)
    }

    pub fn manifest_edit(&self) -> Option<&ManifestEdit> {
        self.manifest_edit.as_deref()
    }

    /// Keeps scripts and patches from carrying it out.
    pub fn needing_a_decision(mut self) -> Self {
        self.commands_mut().for_each(|command| command.effect = Effect::NeedsDecision);
        if let Some(edit) = &mut self.manifest_edit {
            edit.effect = Effect::NeedsDecision;
        }
        self
    }

    pub fn pieces(&self) -> &[Piece] {
        &self.pieces
    }

    pub fn commands(&self) -> impl Iterator<Item = &Command> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Command(command) => Some(command),
            Piece::Words(_) | Piece::Snippet(_) => None,
        })
    }

    /// The one to run. Any later ones are alternatives or follow-ups.
    pub fn main_command(&self) -> Option<&Command> {
        self.commands().next()
    }

    pub fn commands_mut(&mut self) -> impl Iterator<Item = &mut Command> {
        self.pieces.iter_mut().filter_map(|piece| match piece {
            Piece::Command(command) => Some(command),
            Piece::Words(_) | Piece::Snippet(_) => None,
        })
    }

    pub fn replace_argument(&mut self, old: &str, new: &str) {
        for command in self.commands_mut() {
            if let Action::Run(words) = &mut command.action {
                words.iter_mut().filter(|word| *word == old).for_each(|word| *word = new.into());
            }
        }
    }

    pub fn aim_at(&mut self, destination: &Destination) {
        self.commands_mut().for_each(|command| command.destination = destination.clone());
    }
}

impl From<Vec<Piece>> for Fix {
    fn from(pieces: Vec<Piece>) -> Self {
        Self { pieces, ..Self::default() }
    }
}

/// One printable line, with each command in backticks.
impl fmt::Display for Fix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.pieces.iter().try_for_each(|piece| match piece {
            Piece::Words(text) | Piece::Snippet(text) => f.write_str(text),
            Piece::Command(command) => write!(f, "`{command}`"),
        })
    }
}

impl Serialize for Fix {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Command {
    fn doing(action: Action, effect: Effect) -> Self {
        Self {
            action,
            effect,
            made_for: None,
            contested_by: None,
            destination: Destination::default(),
        }
    }

    /// `words` begins with the program.
    pub fn new<T: Into<String>>(effect: Effect, words: impl IntoIterator<Item = T>) -> Self {
        Self::doing(Action::Run(words.into_iter().map(Into::into).collect()), effect)
    }

    pub fn patch(object: &ObjectRef, patch: Patch) -> Self {
        let action = Action::Patch { object: object.clone(), patch, subresource: None };
        Self::doing(action, Effect::Changes)
    }

    pub fn patch_status(object: &ObjectRef, patch: Patch) -> Self {
        let action = Action::Patch { object: object.clone(), patch, subresource: Some("status") };
        Self::doing(action, Effect::Changes)
    }

    pub fn create(object: &ObjectRef, words: Vec<String>) -> Self {
        Self::doing(Action::Create(object.clone(), words), Effect::Changes)
    }

    pub fn delete(object: &ObjectRef) -> Self {
        Self::new(Effect::Destroys, kubectl("delete", object))
    }

    pub fn describe(object: &ObjectRef) -> Self {
        Self::new(Effect::Reads, kubectl("describe", object))
    }

    pub fn set_aside(object: &ObjectRef, file: String) -> Self {
        Self::doing(Action::SetAside { object: object.clone(), file }, Effect::Destroys)
    }

    pub fn having(self, effect: Effect) -> Self {
        Self { effect, ..self }
    }

    pub fn without_destination(&self) -> Self {
        Self { destination: Destination::default(), ..self.clone() }
    }

    /// `words` as a shell command on the same cluster.
    pub fn line(&self, words: &[String]) -> String {
        // The program may come after `env NAME=VALUE`.
        let program = words.iter().find(|word| *word != "env" && !word.contains('='));
        let context_flag = match program.map(String::as_str) {
            Some("kubectl" | "oc" | "upgate") => Some("--context"),
            Some("helm") => Some("--kube-context"),
            // A cloud's program or an installer finds its cluster in other ways.
            _ => None,
        };
        let mut words: Vec<&str> = words.iter().map(String::as_str).collect();
        if let Some(context_flag) = context_flag {
            if let Some(kubeconfig) = &self.destination.kubeconfig {
                words.extend(["--kubeconfig", kubeconfig]);
            }
            if let Some(context) = &self.destination.context {
                words.extend([context_flag, context]);
            }
        }
        words.into_iter().map(shell_word).collect::<Vec<_>>().join(" ")
    }
}

/// The start of a kubectl command on one object.
pub fn kubectl(verb: &str, object: &ObjectRef) -> Vec<String> {
    let kind = &object.kind;
    let mut target = kind.name().to_lowercase();
    // Custom resources of different groups often share a kind.
    if kind.group().contains('.') && kind.known().is_none() {
        target = format!("{target}.{}", kind.group());
    }
    let mut words = vec!["kubectl".into(), verb.into(), format!("{target}/{}", object.name)];
    if let Some(namespace) = &object.namespace {
        words.extend(["-n".into(), namespace.to_string()]);
    }
    words
}

/// The start of `kubectl patch`, without the patch and its type.
pub fn kubectl_patch(object: &ObjectRef, subresource: Option<&str>) -> Vec<String> {
    let mut words = kubectl("patch", object);
    words.extend(subresource.map(|name| format!("--subresource={name}")));
    words
}

/// One line that is safe to paste into a POSIX shell.
impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.action {
            Action::Run(words) | Action::Create(_, words) => f.write_str(&self.line(words)),
            Action::Patch { object, patch, subresource } => {
                let start = self.line(&kubectl_patch(object, *subresource));
                write!(
                    f,
                    "{start} --type={} -p {}",
                    patch.type_name(),
                    single_quoted(&patch.json())
                )
            }
            Action::SetAside { object, file } => write!(
                f,
                "{} -o yaml > {} && {}",
                self.line(&kubectl("get", object)),
                shell_word(file),
                self.line(&kubectl("delete", object)),
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::k8s::identity::Kind;

    #[test]
    fn every_command_carries_the_users_context() {
        let budget = ObjectRef::namespaced(Kind::PDB, "shop", "web");
        let mut fix = Fix::new("Run ")
            .run(Command::patch(&budget, Patch::Merge(json!({"a": "it's"}))))
            .run(Command::new(Effect::Changes, ["helm", "upgrade"]))
            .run(Command::set_aside(&budget, "web.yaml".into()));
        fix.aim_at(&Destination { kubeconfig: None, context: Some("prod eu".into()) });
        let web = "poddisruptionbudget/web -n shop --context 'prod eu'";
        assert_eq!(
            fix.commands().map(Command::to_string).collect::<Vec<_>>(),
            [
                format!(r#"kubectl patch {web} --type=merge -p '{{"a":"it'\''s"}}'"#),
                "helm upgrade --kube-context 'prod eu'".into(),
                format!("kubectl get {web} -o yaml > web.yaml && kubectl delete {web}"),
            ]
        );
    }
}
