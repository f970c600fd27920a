use jiff::SignedDuration;

use crate::{
    analysis::{
        context::Context,
        fault::{Fault, Weight},
        webhooks::{matching, requests::shapes::POD},
    },
    finding::{
        Severity,
        fix::{Command, Effect, Fix},
    },
    k8s::{
        object::Object,
        pod::{OomKill, Pod, PodSet},
    },
    rules::rule::{Check, Example, Rule},
    text::counted,
};

const RECENT: SignedDuration = SignedDuration::from_hours(1);

pub static RULE: Rule = Rule {
    name: "oom-crash-loop",
    severity: Severity::Warning,
    summary: "A container keeps being killed for lack of memory",
    what: "A container whose last end was OOMKilled, and that is in CrashLoopBackOff or has \
           restarted more than once, most recently within the hour. It is an error if the pod is \
           critical, or backs a webhook or an APIService.",
    why: "An upgrade makes every controller list its objects again, which is when it needs the \
          most memory. One that barely fits now will not come back.",
    example: Example::Cluster {
        bad: "A webhook's pod is in CrashLoopBackOff, last terminated as OOMKilled.",
        good: "A pod was OOMKilled once last month, and has run since.",
    },
    check: Check::Live(check),
};

fn check(context: &Context<'_>) -> Vec<Fault> {
    let is_looping = |kill: &&OomKill| {
        kill.backing_off
            || (kill.restarts > 1
                && kill.at.is_none_or(|at| context.view.audited_at().duration_since(at) < RECENT))
    };
    let fault = |set: &PodSet, pod: &Pod, kill: &OomKill| {
        let (id, mut containers) = (set.id_of(pod), set.template.containers.iter());
        let limit = (containers.find(|it| it.name == kill.container))
            .and_then(|container| container.memory_limit)
            .map_or("no memory limit".into(), |limit| format!("a memory limit of {limit}"));
        let role = role(context, set);
        let message = format!(
            "Container {} of {} was OOMKilled with {limit}, and has had {}.{}",
            kill.container,
            id,
            counted(kill.restarts as usize, "restart"),
            role.as_deref().unwrap_or_default(),
        );
        let resize = ["kubectl", "set", "resources", "-n", &set.namespace, "KIND/NAME"];
        let resize = resize.into_iter().chain(["-c", &kill.container, "--limits=memory=SIZE"]);
        let fix = Fix::new("Give it more memory in its workload: ")
            .run(Command::new(Effect::NeedsDecision, resize))
            .say(".");
        let weight = if role.is_some() { Weight::Raised } else { Weight::Normal };
        let state = format!("{} is OOMKilled", kill.container);
        Fault { weight, ..Fault::new(&id, state, message, fix) }
    };
    let mut faults = Vec::new();
    for set in context.view.pod_sets() {
        for pod in &set.pods {
            let kills = pod.trouble.iter().flat_map(|trouble| &trouble.oom_kills);
            faults.extend(kills.filter(is_looping).map(|kill| fault(set, pod, kill)));
        }
    }
    faults
}

/// Why an upgrade depends on such a pod, if it does.
fn role(context: &Context<'_>, pod: &PodSet) -> Option<String> {
    let (view, namespace) = (&context.view, &*pod.namespace);
    let requests = matching::requests(context);
    let here = requests.iter().filter(|request| {
        request.shape == POD
            && request.namespace.as_ref().is_some_and(|other| other.name == namespace)
    });
    let is_critical = here.into_iter().any(|request| {
        let template = request.workload.as_ref().and_then(|id| view.get(id)?.workload());
        let labels = template.map_or(&request.labels.labels, |workload| &workload.pod_labels);
        pod.template.has_system_priority()
            || (!labels.is_empty() && pod.labels.contains_all(labels))
    });
    if is_critical {
        return Some(" It is a critical pod.".into());
    }
    let backend =
        view.backends().filter(|backend| backend.namespace == namespace).find(|backend| {
            let selector = view
                .get(&backend.id())
                .and_then(Object::service)
                .and_then(|service| service.pod_selector());
            selector.is_some_and(|selector| pod.labels.contains_all(selector))
        })?;
    Some(format!(" The API server calls it through Service {backend}."))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_reports, audit, snapshot, with_pods};

    #[test]
    fn example() {
        let in_state = |state: serde_json::Value| {
            let killed = serde_json::json!({"reason": "OOMKilled"});
            let container = serde_json::json!({
                "name": "main", "restartCount": 1, "state": state,
                "lastState": {"terminated": killed},
            });
            let pod = serde_json::json!({
                "metadata": {"namespace": "shop", "name": "web"},
                "spec": {"containers": [{"name": "main"}]},
                "status": {"phase": "Pending", "containerStatuses": [container]},
            });
            audit(&with_pods(snapshot(""), &[pod]))
        };
        let looping = in_state(serde_json::json!({"waiting": {"reason": "CrashLoopBackOff"}}));
        assert_reports(&RULE, &looping, &in_state(serde_json::json!({})));
    }
}
