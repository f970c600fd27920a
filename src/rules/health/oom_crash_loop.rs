use jiff::SignedDuration;

use crate::{
    analysis::{
        fault::{Fault, Weight},
        requests::shapes::POD,
    },
    finding::{
        Severity,
        fix::{Command, Effect, Fix},
    },
    k8s::{
        pod::{OomKill, Pod, PodSet},
        service::ServiceRef,
    },
    rules::{
        rule::{Check, Example, Rule},
        rule_context::RuleContext,
    },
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

fn check(context: &RuleContext<'_>) -> Vec<Fault> {
    let mut faults = Vec::new();
    for set in context.view.pod_sets() {
        for pod in &set.pods {
            let kills = pod.trouble.iter().flat_map(|trouble| &trouble.oom_kills);
            let loops = kills.filter(|kill| is_looping(context, kill));
            faults.extend(loops.map(|kill| fault(context, set, pod, kill)));
        }
    }
    faults
}

fn is_looping(context: &RuleContext<'_>, kill: &OomKill) -> bool {
    let is_recent = kill.at.is_none_or(|at| context.view.audited_at().duration_since(at) < RECENT);
    kill.backing_off || (kill.restarts > 1 && is_recent)
}

fn fault(context: &RuleContext<'_>, set: &PodSet, pod: &Pod, kill: &OomKill) -> Fault {
    let id = set.id_of(pod);
    let name = &kill.container;
    let container = set.template.containers.iter().find(|container| container.name == *name);
    let limit = match container.and_then(|container| container.memory_limit) {
        Some(limit) => format!("a memory limit of {limit}"),
        None => "no memory limit".into(),
    };
    let restarts = counted(kill.restarts as usize, "restart");
    let mut message =
        format!("Container {name} of {id} was OOMKilled with {limit}, and has had {restarts}.");

    // It is an error only if the upgrade itself depends on the pod.
    let mut weight = Weight::Raised;
    if is_critical(context, set) {
        message += " It is a critical pod.";
    } else if let Some(service) = service_called_by_api_server(context, set) {
        message += &format!(" The API server calls it through Service {service}.");
    } else {
        weight = Weight::Normal;
    }

    let resize = ["kubectl", "set", "resources", "-n", &set.namespace, "KIND/NAME"];
    let resize = resize.into_iter().chain(["-c", name, "--limits=memory=SIZE"]);
    let fix = Fix::new("Give it more memory in its workload: ")
        .run(Command::new(Effect::NeedsDecision, resize))
        .say(".");
    Fault { weight, ..Fault::new(&id, format!("{name} is OOMKilled"), message, fix) }
}

/// Whether these are among the pods whose creation the webhook rules protect.
fn is_critical(context: &RuleContext<'_>, set: &PodSet) -> bool {
    let requests = context.requests();
    let mut creations = requests
        .iter()
        .filter(|request| request.shape == POD && request.namespace_name() == &*set.namespace);
    creations.any(|creation| {
        let workload = creation.workload.as_ref().and_then(|id| context.view.get(id)?.workload());
        let labels = workload.map_or(&creation.labels.labels, |workload| &workload.pod_labels);
        set.template.has_system_priority()
            || (!labels.is_empty() && set.labels.contains_all(labels))
    })
}

fn service_called_by_api_server<'a>(
    context: &RuleContext<'a>,
    set: &PodSet,
) -> Option<&'a ServiceRef> {
    let view = &context.view;
    view.backends().filter(|backend| *backend.namespace == *set.namespace).find(|backend| {
        let selector = view.get(&backend.id()).and_then(|object| object.service()?.pod_selector());
        selector.is_some_and(|selector| set.labels.contains_all(selector))
    })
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
