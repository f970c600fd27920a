//! What a report says besides its findings: what it assumed, and all that it did not judge.

mod assumptions;
mod gaps;
mod note;
mod sharing;

pub use self::{
    gaps::grant_role,
    note::{GapRemedy, Note, Topic},
};
use super::{subject::Subject, team_lists::TeamList};

/// One team's list would only repeat the report.
pub fn of_teams<'a>(teams: &[TeamList<'_>]) -> Vec<Note<'a>> {
    if teams.len() < 2 {
        return Vec::new();
    }
    let line = |list: &TeamList<'_>| format!("{}: {}", list.team, list.summary());
    teams.iter().map(|list| Note::new(Topic::Team, &line(list))).collect()
}

/// Every note but those on teams and on exempted findings.
pub fn about(subject: Subject<'_>) -> Vec<Note<'_>> {
    let mut notes = assumptions::notes(subject);
    notes.extend(gaps::notes(subject));
    notes
}
