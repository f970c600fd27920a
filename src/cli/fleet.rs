//! `--contexts`: which clusters are meant, and their audits side by side.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use wildmatch::WildMatch;

use super::outcome::CliError;
use crate::{cluster::api::Connection, text};

/// An audit mostly waits, and holds a small record of each object.
pub const AT_ONCE: usize = 10;

/// In the kubeconfig's order. A pattern that matches nothing is refused: a cluster would be missed.
pub fn matching(connection: &Connection, patterns: &[String]) -> Result<Vec<String>, CliError> {
    let mut contexts = connection.contexts().map_err(CliError::Input)?;
    let is_match = |pattern: &String, context: &String| WildMatch::new(pattern).matches(context);
    for pattern in patterns {
        if !contexts.iter().any(|context| is_match(pattern, context)) {
            let known = text::list(&contexts, 20);
            return Err(CliError::Input(format!(
                "no context matches {pattern:?}; there are: {known}"
            )));
        }
    }
    contexts.retain(|context| patterns.iter().any(|pattern| is_match(pattern, context)));
    Ok(contexts)
}

/// Each audit is a task of its own, so that one that fails or hangs holds up no other.
pub async fn side_by_side<F>(
    contexts: &[String],
    progress: &dyn Fn(&str),
    audit: impl Fn(&str) -> F,
) -> Result<Vec<F::Output>, CliError>
where
    F: Future<Output: Send> + Send + 'static,
{
    let audits = stream::iter(contexts.iter().enumerate()).map(|(position, context)| {
        let task = tokio::spawn(audit(context));
        async move { (position, task.await) }
    });
    let mut audits = audits.buffer_unordered(AT_ONCE);
    let mut done = BTreeMap::new();
    loop {
        progress(&format!("{} clusters, of which {} are done", contexts.len(), done.len()));
        let Some((position, outcome)) = audits.next().await else { break };
        done.insert(position, outcome.map_err(|crash| CliError::Stopped(crash.into()))?);
    }
    Ok(done.into_values().collect())
}
