//! `upgate audit --contexts`: which clusters are meant, and their audits side by side.

use futures::{StreamExt, stream};
use wildmatch::WildMatch;

use super::outcome::CliError;
use crate::{
    cluster::api::Connection,
    finding::report::Report,
    report::subject::ClusterOutcome,
    text::{self, with_causes},
};

/// An audit mostly waits, and holds a small record of each object.
const AT_ONCE: usize = 10;

/// In the kubeconfig's order. A pattern that matches nothing is refused: a cluster would be missed.
pub fn matching(connection: &Connection, patterns: &[String]) -> Result<Vec<String>, CliError> {
    let mut contexts = connection.contexts().map_err(CliError::Input)?;
    let is_match = |pattern: &String, context: &String| WildMatch::new(pattern).matches(context);
    if let Some(idle) = patterns.iter().find(|it| !contexts.iter().any(|name| is_match(it, name))) {
        let known = text::list(&contexts, 20);
        return Err(CliError::Input(format!("no context matches {idle:?}; there are: {known}")));
    }
    contexts.retain(|context| patterns.iter().any(|pattern| is_match(pattern, context)));
    Ok(contexts)
}

/// Each audit is a task of its own, so that one that fails or hangs holds up no other.
pub async fn audit_each<F>(
    contexts: Vec<String>,
    progress: &dyn Fn(&str),
    audit: impl Fn(&str) -> F,
) -> Vec<ClusterOutcome>
where
    F: Future<Output = Result<Report, CliError>> + Send + 'static,
{
    let total = contexts.len();
    let audits = stream::iter(contexts.into_iter().enumerate()).map(|(position, context)| {
        let task = tokio::spawn(audit(&context));
        async move {
            let report = match task.await {
                Ok(report) => report.map_err(|error| with_causes(&error)),
                Err(crash) => Err(crash.to_string()),
            };
            let report = report.map_err(|reason| text::printable(&reason).into());
            (position, ClusterOutcome { context, report })
        }
    });
    let mut audits = audits.buffer_unordered(AT_ONCE);
    let mut outcomes = Vec::new();
    loop {
        progress(&format!("{total} clusters, of which {} are done", outcomes.len()));
        let Some(outcome) = audits.next().await else { break };
        outcomes.push(outcome);
    }
    outcomes.sort_by_key(|(position, _)| *position);
    outcomes.into_iter().map(|(_, outcome)| outcome).collect()
}
