//! Which config a report was made with, and which of its exemptions need attention.

use jiff::Timestamp;

use crate::{
    analysis::teams,
    config::{Config, Exemption},
    finding::report::{ConfigUse, Report},
    rules::{self, rule::Check},
    snapshot::Snapshot,
    text::printable,
};

/// `None` for the defaults of a command that had no config to choose from.
pub fn describe(config: &Config, now: Timestamp, report: &Report) -> Option<ConfigUse> {
    let note = |exemption: &Exemption| {
        let problem = if let Some(expiry) = exemption.expired_at(now) {
            format!("expired at {expiry}")
        } else if exemption.reason.trim().is_empty() {
            "has an empty reason".into()
        } else if matches_nothing(exemption, config, report) {
            "matches nothing".into()
        } else {
            return None;
        };
        let note = format!(
            "line {}: the exemption of {} from {} {problem}",
            exemption.line(),
            exemption.name,
            exemption.rule()
        );
        Some(printable(&note).into())
    };
    let source = printable(config.source()?).into();
    let notes = config.all_exemptions().iter().filter_map(note);
    let notes = notes.chain(idle_pool_patterns(config, report)).collect();
    let rules_off = rules::all().map(|rule| rule.name).filter(|rule| !config.is_on(rule)).collect();
    Some(ConfigUse { source, notes, rules_off })
}

/// A mistyped name would leave its pool with settings that the user meant to replace.
fn idle_pool_patterns(config: &Config, report: &Report) -> Vec<String> {
    let mut notes = Vec::new();
    for stated in config.rollout.pools() {
        let matches_a_pool = report.rollout.iter().any(|pool| stated.include(&pool.pool));
        if !report.rollout.is_empty() && !matches_a_pool {
            let note = format!("line {}: no pool is named {}", stated.line, stated.pattern);
            notes.push(printable(&note).into());
        }
    }
    notes
}

pub fn idle_team_label(config: &Config, snapshot: &Snapshot) -> Option<String> {
    let key = config.team_label.as_deref()?;
    (!teams::is_label_used(snapshot, key)).then(|| {
        format!("no workload or namespace has the label {key}, so each namespace is a team")
    })
}

/// Only an audit can tell: a check sees one install, and an exemption may be for another.
fn matches_nothing(exemption: &Exemption, config: &Config, report: &Report) -> bool {
    let Ok(rule) = rules::named(exemption.rule()) else { return false };
    let has_run = config.is_on(rule.name)
        && !matches!(rule.check, Check::Server)
        && !report.skipped.iter().any(|skipped| skipped.rule == rule.name);
    let of_rule = report.exempted.iter().filter(|finding| finding.rule == rule.name);
    let mut objects = of_rule.flat_map(|finding| finding.related.iter().chain([&finding.object]));
    report.audited.is_some() && has_run && !objects.any(|id| exemption.covers(id))
}

#[cfg(test)]
mod tests {
    use crate::{
        testing::{A_CRD, manifests, settings, snapshot},
        verdict::Judge,
    };

    #[test]
    fn expired_unexplained_and_idle_exemptions_are_noted_with_their_lines() {
        let config = settings(
            "exemptions:
- {rule: shadowed-api, name: 'cats.*', reason: moving}
- {rule: shadowed-api, name: old, reason: moving, expires: 2020-01-31}
- {rule: shadowed-api, name: 'c*', reason: ' '}
- {rule: pdb-overlap, name: 'cats.*', reason: moving}",
        )
        .read_from("upgate.yaml");
        let judge = Judge::new(&config);
        let hidden = A_CRD.replace("pets.test", "storage.k8s.io");
        let notes = [
            "line 3: the exemption of old from shadowed-api expired at 2020-02-01T00:00:00Z",
            "line 4: the exemption of c* from shadowed-api has an empty reason",
            "line 5: the exemption of cats.* from pdb-overlap matches nothing",
        ];
        let used = judge.audit(&snapshot(&hidden)).config.unwrap();
        assert_eq!((&*used.source, used.notes), ("upgate.yaml", notes.map(String::from).into()));
        assert_eq!(
            manifests(&hidden).check(&judge, &snapshot("")).config.unwrap().notes,
            notes[..2]
        );
    }
}
