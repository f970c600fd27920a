//! Assembles a policy's variables, validations and messages.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    Policy, cel,
    hits::{self, Wanted},
    webhook_configurations,
};
use crate::{
    config::{Config, SelfRegistered},
    model::finding::Severity,
    probe::{
        Probe,
        remedy::{self, Remedy},
        table::{LEASE, POD},
    },
    rules::{self, Rule},
};

pub struct Builder<'a> {
    policy: Policy,
    config: &'a Config,
    namespaces: BTreeSet<&'a str>,
    variables: Vec<Value>,
    validations: Vec<Value>,
    /// The rules added by `add_blocking`, each with the variable that lists its hits.
    blocking: Vec<(&'static Rule, Wanted, String)>,
}

impl<'a> Builder<'a> {
    pub fn new(policy: Policy, config: &'a Config, probes: &'a [Probe]) -> Self {
        let namespaces = probes
            .iter()
            .filter_map(|probe| Some(probe.namespace.as_ref()?.name.as_str()))
            .collect();
        let mut builder = Self {
            policy,
            config,
            namespaces,
            variables: Vec::new(),
            validations: Vec::new(),
            blocking: Vec::new(),
        };
        let writer = match config.self_registered {
            SelfRegistered::Warn => {
                "request.userInfo.username.startsWith('system:serviceaccount:') ? request.userInfo.username.split(':')[2] : ''"
            }
            SelfRegistered::Deny => "''",
        };
        builder.define("writer", writer);
        builder.define(
            "webhooks",
            "has(object.webhooks) ? object.webhooks.filter(w, has(w.rules)) : []",
        );
        builder.define("closed", "variables.webhooks.filter(w, w.failurePolicy == 'Fail')");
        builder.define(
            "closedBefore",
            "oldObject != null && has(oldObject.webhooks) ? \
             oldObject.webhooks.filter(w, has(w.rules) && w.failurePolicy == 'Fail' && has(w.clientConfig.service)) : []",
        );
        builder.define(
            "allowed",
            "has(object.metadata.annotations) && 'upgate.dev/allow' in object.metadata.annotations ? \
             object.metadata.annotations['upgate.dev/allow'].split(',').map(rule, rule.trim()) : []",
        );
        builder
    }

    /// Returns the expression that refers to the variable.
    fn define(&mut self, name: &str, expression: &str) -> String {
        self.variables.push(json!({"name": name, "expression": expression}));
        format!("variables.{name}")
    }

    /// Joins `parts` into one list, which is empty for an exempt object. Each part is a variable
    /// of its own because the cost limit applies to each expression.
    fn define_hits(&mut self, rule: &Rule, parts: Vec<String>) -> String {
        let parts: Vec<String> = parts
            .iter()
            .map(|part| self.define(&format!("part{}", self.variables.len()), part))
            .collect();
        let exemptions = self.config.exemptions(rule, Timestamp::now()).map(|exemption| {
            let kind = exemption
                .kind
                .map(|kind| format!("request.kind.kind == {} && ", cel::string(kind.name())));
            format!(
                "({}object.metadata.name.matches({}))",
                kind.unwrap_or_default(),
                cel::pattern(&exemption.name)
            )
        });
        let exempt: Vec<String> = [format!("{} in variables.allowed", cel::string(rule.name))]
            .into_iter()
            .chain(exemptions)
            .collect();
        self.define(
            &format!("hits{}", self.variables.len()),
            &format!("{} ? [] : {}", exempt.join(" || "), parts.join(" + ")),
        )
    }

    pub fn add_blocking(&mut self, rule: &'static Rule, parts: impl FnOnce(Wanted) -> Vec<String>) {
        let wanted = match (self.policy, self.config.severity(rule).unwrap_or(rule.severity)) {
            (Policy::Deny, Severity::Error) => Wanted::Denied,
            (Policy::Deny, Severity::Warning) => return,
            (Policy::Warn, Severity::Error) => Wanted::Tolerated,
            (Policy::Warn, Severity::Warning) => Wanted::All,
        };
        let parts = parts(wanted);
        if self.config.is_on(rule) && !parts.is_empty() {
            let hits = self.define_hits(rule, parts);
            self.blocking.push((rule, wanted, hits));
        }
    }

    /// The policy sees one configuration, so it adds up no timeouts.
    pub fn add_timeouts(&mut self, probes: &[Probe]) {
        let cases = [
            (
                LEASE.resource,
                rules::LEASE_SECONDS,
                cel::string(&format!("set timeoutSeconds: {}", rules::LEASE_SECONDS)),
            ),
            (POD.resource, rules::REQUEST_SECONDS - 1, cel::string("set timeoutSeconds: 10")),
        ];
        for (resource, most, edits) in cases {
            let probes = probes.iter().filter(|probe| {
                probe.shape.resource == resource && probe.shape.subresource.is_empty()
            });
            let slow = format!("variables.webhooks.filter(w, w.timeoutSeconds > {most})");
            let hits =
                self.define_hits(&rules::TIMEOUT, hits::on_probes(probes, &slow, Wanted::All));
            self.validate(
                &rules::TIMEOUT,
                &hits,
                "' may take ' + string(h.hook.timeoutSeconds) + ' s on '",
                "",
                &edits,
            );
        }
    }

    fn validate(&mut self, rule: &Rule, hits: &str, verb: &str, remark: &str, edits: &str) {
        let message = format!(
            "{} + h.hook.name + {verb} + h.request + {} + h.hook.name + ', ' + {edits}",
            cel::string(&format!("upgate: [{}] Webhook ", rule.name)),
            cel::string(&format!(". {remark}Fix: In webhook ")),
        );
        self.validations.push(json!({
            "expression": format!("size({hits}) == 0"),
            "messageExpression": format!("size({hits}) == 0 ? '' : string({})", cel::bind("h", &format!("{hits}[0]"), &message)),
            "message": format!("upgate: [{}] {}. `upgate check --cluster` prints the fix.", rule.name, rule.summary),
            "reason": "Forbidden",
        }));
    }

    /// A denial shows one message, so its fix spares the webhook's hits under every rule.
    fn edits(&self) -> String {
        let all: Vec<&str> = self.blocking.iter().map(|(.., hits)| hits.as_str()).collect();
        let spared =
            format!("({}).filter(o, o.hook.name == h.hook.name).map(o, o.spare)", all.join(" + "));
        let listed = cel::strings(&self.namespaces);
        let own = format!(
            "has(h.hook.clientConfig.service) && !(h.hook.clientConfig.service.namespace in {listed}) ? [string(h.hook.clientConfig.service.namespace)] : []"
        );
        let (start, end) = Remedy::namespace_edit_around_values();
        let selector = cel::bind(
            "names",
            &format!("({listed} + ({own})).filter(n, n in spared)"),
            &format!(
                "size(names) == 0 ? [] : [{} + names.join('\",\"') + {}]",
                cel::string(&start),
                cel::string(&end)
            ),
        );
        let conditions = remedy::CONDITIONS.iter().map(|condition| {
            format!(
                "({} in spared ? [{}] : [])",
                cel::string(&condition.expression),
                cel::string(&Remedy::condition_edit(condition))
            )
        });
        let edits: Vec<String> = [selector].into_iter().chain(conditions).collect();
        cel::bind("spared", &spared, &format!("({}).join(' and ')", edits.join(" + ")))
    }

    pub fn finish(mut self) -> Value {
        let edits = self.edits();
        for (rule, wanted, hits) in std::mem::take(&mut self.blocking) {
            let (verb, remark) = if wanted == Wanted::Tolerated {
                (
                    "' may fail closed on '",
                    "Not denied: it did so before, has a URL backend or match conditions, or its own controller wrote it. ",
                )
            } else {
                (
                    "' fails closed on '",
                    "While its backend is down, that request fails and an upgrade stalls. ",
                )
            };
            self.validate(rule, &hits, verb, remark, &edits);
        }
        if self.validations.is_empty() {
            // The API server wants at least one, even with every rule turned off.
            self.validations.push(json!({"expression": "true"}));
        }
        json!({
            "failurePolicy": "Ignore",
            "matchConstraints": webhook_configurations(),
            "variables": self.variables,
            "validations": self.validations,
        })
    }
}
