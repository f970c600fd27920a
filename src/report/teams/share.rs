//! A finding as one team may read it.

use std::collections::HashSet;

use super::mentions::Audience;
use crate::{
    finding::{
        Finding,
        doubt::Doubt,
        fix::{Fix, Piece},
    },
    k8s::identity::{Kind, ObjectRef},
    rules,
    text::{list, printable},
};

const MOST_NAMED: usize = 12;
pub const SEE_THE_WHOLE: &str = "the whole cluster's report says why";
const THE_REST: &str = "The rest concerns another team, and is in the whole cluster's report.";

/// A finding, and those of its objects that are one team's.
pub struct TeamConcern<'a> {
    pub finding: &'a Finding,
    pub objects: Vec<&'a ObjectRef>,
}

/// How much of a finding is the team's.
#[derive(Clone, Copy, PartialEq)]
enum Stake {
    /// None of its objects is another team's.
    Whole,
    /// It is about the team's object, and touches other teams' too.
    Subject,
    /// It is about something of the cluster's, and touches several teams' objects.
    Affected,
    /// It is about another team's object, and touches this team's too.
    Bystander,
}

impl Stake {
    /// Whether the finding speaks of the team's objects first.
    fn leads(self) -> bool {
        matches!(self, Self::Whole | Self::Subject)
    }
}

pub fn of(concern: &TeamConcern<'_>, audience: Audience<'_>) -> Finding {
    let TeamConcern { finding, objects } = concern;
    let audience = Audience { own: objects, ..audience };
    let stake = if objects.len() == finding.objects_of_teams().count() {
        Stake::Whole
    } else if objects.contains(&&finding.object) {
        Stake::Subject
    } else if finding.object.is_of_a_team() {
        Stake::Bystander
    } else {
        Stake::Affected
    };
    let is_objects_hidden = stake == Stake::Bystander;
    let object = if is_objects_hidden { objects[0] } else { &finding.object };
    let related = if stake == Stake::Whole {
        finding.related.clone()
    } else {
        objects.iter().filter(|id| **id != object).map(|&id| id.clone()).collect()
    };

    // Each field is named, so that a new one cannot reach every team unnoticed.
    Finding {
        rule: finding.rule,
        severity: finding.severity,
        object: object.clone(),
        message: message(concern, stake, audience),
        fix: fix(concern, stake, audience),
        related,
        doubt: finding.doubt.as_ref().map(|doubt| doubt_for(doubt, stake, audience)),
        release: finding.release,
        team: finding.team.as_ref().map(|_| audience.team.into()),
        owner: if stake.leads() { finding.owner.clone() } else { None },
        source: if is_objects_hidden { None } else { finding.source.clone() },
        exemption: finding.exemption.as_ref().map(|reason| {
            let may_read = stake == Stake::Whole && audience.may_read_quoted(reason);
            if may_read { reason.clone() } else { SEE_THE_WHOLE.into() }
        }),
        part: if is_objects_hidden { None } else { finding.part.clone() },
        position: None,
        victim_fixes: Vec::new(),
        victim_harms: Vec::new(),
        harms: harms(concern),
        // Reports show it only as a hash.
        identity: finding.identity.clone(),
    }
}

fn message(concern: &TeamConcern<'_>, stake: Stake, audience: Audience<'_>) -> String {
    let whole = &concern.finding.message;
    if stake == Stake::Whole && audience.may_read(whole) {
        return whole.clone();
    }
    let opening = if stake.leads() { readable_opening(whole, audience) } else { "" };
    if opening.len() == whole.len() {
        return whole.clone();
    }
    if !opening.is_empty() {
        return format!("{}. {THE_REST}", opening.trim_end_matches(['.', ' ', '→']));
    }
    let summary = rules::named(concern.finding.rule).map_or("", |rule| rule.summary);
    let objects = list(&concern.objects, MOST_NAMED);
    let subject = &concern.finding.object;
    let is_an_object_of_the_cluster = !subject.is_of_a_team() && subject.kind != Kind::CLUSTER;
    let cause =
        if is_an_object_of_the_cluster { format!(", through {subject}") } else { String::new() };
    printable(&format!("{summary}: {objects}{cause}. {THE_REST}")).into()
}

/// The sentences, or the links of a chain of causes, before the first that names another team's
/// object. Those after it can go on about that object without naming it again.
fn readable_opening<'a>(message: &'a str, audience: Audience<'_>) -> &'a str {
    let mut ends: Vec<usize> = [". ", " → "]
        .into_iter()
        .flat_map(|mark| message.match_indices(mark).map(|(at, mark)| at + mark.len()))
        .chain([message.len()])
        .collect();
    ends.sort_unstable();
    let openings = ends.into_iter().map(|end| &message[..end]);
    openings.take_while(|opening| audience.may_read(opening)).last().unwrap_or_default()
}

fn fix(concern: &TeamConcern<'_>, stake: Stake, audience: Audience<'_>) -> Fix {
    let finding = concern.finding;
    let may_read = |piece: &Piece| match piece {
        Piece::Words(text) | Piece::Snippet(text) => audience.may_read(text),
        Piece::Command(command) => audience.may_read_command(command),
    };
    let pieces = finding.fix.pieces();
    if stake == Stake::Whole && pieces.iter().all(may_read) {
        return finding.fix.clone();
    }
    if !finding.victim_fixes.is_empty() {
        return fix_for_victims(concern);
    }
    // What follows the main command are alternatives, and remarks on the other objects' owners.
    let main_command = pieces.iter().position(|piece| matches!(piece, Piece::Command(_)));
    let opening = pieces.get(..=main_command.unwrap_or(0)).unwrap_or_default();
    if stake != Stake::Bystander && opening.iter().all(may_read) {
        let fix = Fix::from(opening.to_vec());
        return if main_command.is_some() { fix.say(".") } else { fix };
    }
    // Words that lead up to a command with a colon make sense without it.
    if let [first @ Piece::Words(words), Piece::Command(_)] = opening
        && let Some(sentence) = words.strip_suffix(": ")
        && stake != Stake::Bystander
        && may_read(first)
    {
        return Fix::new(format!("{sentence}. {THE_REST}"));
    }
    Fix::new(format!(
        "Ask whoever runs the upgrade, since the fix involves another team. \
         `upgate explain {}` describes the fault.",
        finding.rule
    ))
}

fn fix_for_victims(concern: &TeamConcern<'_>) -> Fix {
    let own: HashSet<&ObjectRef> = concern.objects.iter().copied().collect();
    let fixes = concern.finding.victim_fixes.iter().filter_map(|fix| {
        let victims = list(fix.victims.iter().filter(|id| own.contains(id)), MOST_NAMED);
        (!victims.is_empty()).then(|| fix.naming(&victims))
    });
    Fix::new(Vec::from_iter(fixes).join(" "))
}

/// Without those that other teams' objects suffer, of which there can be thousands.
fn harms(concern: &TeamConcern<'_>) -> Vec<String> {
    let Finding { harms, victim_harms, .. } = concern.finding;
    let own: HashSet<&ObjectRef> = concern.objects.iter().copied().collect();
    let of_others = victim_harms.iter().filter(|(victim, _)| !own.contains(victim));
    let of_others: HashSet<&String> = of_others.map(|(_, harm)| harm).collect();
    harms.iter().filter(|harm| !of_others.contains(harm)).cloned().collect()
}

fn doubt_for(doubt: &Doubt, stake: Stake, audience: Audience<'_>) -> Doubt {
    if stake.leads() && audience.may_read(&doubt.to_string()) {
        return doubt.clone();
    }
    let withheld = Doubt::new("of something of another team's", "ask whoever runs the upgrade");
    Doubt { plays: doubt.plays, ..withheld }
}
