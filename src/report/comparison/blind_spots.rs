//! A finding that is gone only because the later audit did not look is not fixed.

use crate::{
    k8s::version::KubeVersion,
    report::stored::{StoredFinding, StoredGap, StoredReport},
};

/// Why `new` could not have found it. `None` if it could.
pub fn why_unseen(
    finding: &StoredFinding,
    old: &StoredReport,
    new: Option<&StoredReport>,
) -> Option<String> {
    let Some(new) = new else { return Some("the later report lacks this cluster".into()) };
    if new.findings.is_none() {
        return Some("the cluster was unreachable".into());
    }
    let rule = &finding.rule;
    if let Some(skipped) = new.skipped.iter().find(|skipped| skipped.rule == *rule) {
        return Some(format!("the rule was skipped: {}", skipped.reason));
    }
    if new.config.as_ref().is_some_and(|config| config.rules_off.contains(rule)) {
        return Some("the config has turned the rule off".into());
    }
    if let (Some(bites_in), Some(target)) = (release(&finding.release), release(&new.target))
        && bites_in > target
        && release(&old.target) > Some(target)
    {
        return Some(format!("it bites in {bites_in}, and the later audit is for {target}"));
    }
    let gap = new.unchecked.iter().find(|gap| may_hide(gap, rule, old))?;
    Some(format!("not checked: {}: {}", gap.subject, gap.reason))
}

fn release(text: &Option<String>) -> Option<KubeVersion> {
    text.as_deref()?.parse().ok()
}

/// A gap that the earlier audit had too did not keep that one from finding it.
fn may_hide(gap: &StoredGap, rule: &String, old: &StoredReport) -> bool {
    let mut earlier = old.unchecked.iter().filter(|earlier| earlier.subject == gap.subject);
    match &gap.rules {
        Some(rules) => rules.contains(rule) && earlier.all(|earlier| earlier.reason != gap.reason),
        None => earlier.next().is_none(),
    }
}
