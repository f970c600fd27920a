//! The object behind a refusal.

use crate::{
    k8s::{
        identity::{Kind, ObjectRef},
        refusal::RefusalCause,
    },
    snapshot::{rehearsal::Rehearsal, view::View},
};

/// `None` if the refusal names nothing. `namespace` is the refused object's.
pub fn refuser(view: &View<'_>, cause: &RefusalCause, namespace: &str) -> Option<ObjectRef> {
    Some(match cause {
        RefusalCause::PodSecurity => ObjectRef::global(Kind::NAMESPACE, namespace),
        RefusalCause::QuotaFull { quota, .. } | RefusalCause::QuotaUnspecified { quota } => {
            ObjectRef::namespaced(Kind::RESOURCE_QUOTA, namespace, quota)
        }
        RefusalCause::LimitRange => {
            let rehearsal = view.consult::<Rehearsal>();
            let limit_ranges = rehearsal.into_iter().flat_map(|rehearsal| &rehearsal.limit_ranges);
            // The server does not say which of several has refused.
            match Vec::from_iter(limit_ranges.filter(|id| id.namespace() == namespace))[..] {
                [only] => only.clone(),
                _ => ObjectRef::global(Kind::NAMESPACE, namespace),
            }
        }
        RefusalCause::Policy { binding: Some(binding), is_mutating, .. } => {
            let kind = if *is_mutating { Kind::MUTATING_BINDING } else { Kind::POLICY_BINDING };
            ObjectRef::global(kind, binding)
        }
        RefusalCause::Policy { .. } => return cause.policy(),
        RefusalCause::WebhookDenied { webhook } | RefusalCause::WebhookFailed { webhook } => {
            let mut configurations = view.webhook_configurations();
            let configuration = configurations.find(|configuration| {
                configuration.webhooks().iter().any(|candidate| candidate.name == *webhook)
            });
            configuration?.id.clone()
        }
        RefusalCause::Missing(reference) => reference.id(namespace),
        RefusalCause::Other => return None,
    })
}
