//! What upgrades this cluster, and its instructions with the cluster's own names in them.

use crate::{
    analysis::{context::Context, provider, requests::kubeadm, rollout::node_pools::NodePools},
    finding::{
        fix::{Command, Effect, Fix},
        plan::{Directions, Undo},
    },
    k8s::version::KubeVersion,
    knowledge::{
        procedures::{self, ControlPlaneProcedure, Instructions, Line, Procedure},
        providers::Provider,
    },
    snapshot::cloud::CloudState,
};

pub struct Installer<'a> {
    pub provider: &'static Provider,
    /// That of the platform which upgrades the control plane, if one does.
    pub procedure: Option<&'static Procedure>,
    pub control_plane: &'static ControlPlaneProcedure,
    pub cloud: Option<&'a CloudState>,
}

/// What fills the holes of a procedure's lines, besides the cluster's name and place.
#[derive(Default)]
pub struct Holes<'h> {
    /// The procedure that the lines are from.
    pub procedure: Option<&'h Procedure>,
    pub release: Option<KubeVersion>,
    pub previous: Option<KubeVersion>,
    /// That of the pool or the add-on.
    pub name: &'h str,
    pub nodes: &'h str,
    pub version: Option<&'h str>,
    pub old_version: &'h str,
}

impl<'a> Installer<'a> {
    pub fn of(context: &Context<'a>, pools: &NodePools<'a>) -> Self {
        let provider = provider::of(&context.view);
        // Where no provider runs the control plane, whatever rolls its nodes upgrades it too.
        let pools = pools.control_plane_first();
        let of_managers = pools.iter().map(|pool| &pool.policy.manager.procedure);
        let names = [&provider.procedure].into_iter().chain(of_managers);
        let mut known = names.filter_map(|name| Procedure::named(name.as_deref()));
        let procedure = known.find(|procedure| procedure.control_plane.is_some());

        let control_plane = match procedure.and_then(|procedure| procedure.control_plane.as_ref()) {
            Some(of_platform) => of_platform,
            None if kubeadm::settings(&context.view).is_some() => procedures::of_kubeadm(),
            None => procedures::control_plane_by_hand(),
        };
        Self { provider, procedure, control_plane, cloud: context.view.consult::<CloudState>() }
    }

    pub fn directions(&self, instructions: &Instructions, holes: &Holes<'_>) -> Directions {
        let how_to_undo = self.in_words(&instructions.undo, holes);
        Directions {
            how: self.in_words(&instructions.how, holes),
            undo: Undo { possible: instructions.can_be_undone, how: how_to_undo },
        }
    }

    fn in_words(&self, lines: &[Line], holes: &Holes<'_>) -> Fix {
        let mut fix = Fix::default();
        for (position, line) in lines.iter().enumerate() {
            if position > 0 {
                fix = fix.say(" ");
            }
            fix = match line {
                Line::Say(words) => fix.say(holes.fill(words)),
                Line::Run(words) => fix.run(self.command(words, holes)).say("."),
                Line::FillIn(words) => {
                    fix.run(self.command(words, holes).having(Effect::NeedsDecision)).say(".")
                }
            };
        }
        fix
    }

    fn command(&self, template: &str, holes: &Holes<'_>) -> Command {
        let mut words: Vec<String> = Vec::new();
        let mut has_placeholder = template.contains("{version}") && holes.version.is_none();
        for word in template.split(' ') {
            match (word, self.cloud) {
                ("{pool}" | "{addon}", _) => words.push(holes.name.into()),
                ("{cluster}", Some(cloud)) => words.push(cloud.cluster.clone()),
                ("{place}", Some(cloud)) => words.extend(cloud.place.iter().cloned()),
                ("{cluster}", None) => {
                    has_placeholder = true;
                    words.push("CLUSTER".into());
                }
                ("{place}", None) => {
                    has_placeholder = true;
                    let place = holes.procedure.map_or("", |procedure| &procedure.unknown_place);
                    words.extend(place.split_whitespace().map(String::from));
                }
                _ => words.push(holes.fill(word)),
            }
        }
        Command::new(if has_placeholder { Effect::NeedsDecision } else { Effect::Changes }, words)
    }
}

impl Holes<'_> {
    fn fill(&self, text: &str) -> String {
        let number = |release: Option<KubeVersion>| {
            release.map(|release| release.to_string()).unwrap_or_default()
        };
        text.replace("{release}", &number(self.release))
            .replace("{previous}", &number(self.previous))
            .replace("{version}", self.version.unwrap_or("VERSION"))
            .replace("{oldVersion}", self.old_version)
            .replace("{nodes}", self.nodes)
    }
}
