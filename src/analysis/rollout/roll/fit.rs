//! The filters' answers by themselves, which a test compares with the real scheduler's.

use std::collections::BTreeMap;

use super::{model::RollModel, scenario::Scenario};
use crate::analysis::{
    context::Context,
    rollout::{pod_summary::pod_summary, scheduler::work::Work},
};

/// By workload and then by node, why one more of its pods would not fit there now.
pub type Misfits = BTreeMap<String, BTreeMap<String, Option<String>>>;

pub fn misfits(context: &Context<'_>) -> Option<Misfits> {
    let summary = pod_summary(context)?;
    let (scenario, work) = (Scenario::of(context, &summary), Work::new(usize::MAX));
    let model = RollModel::new(&scenario, &work).ok()?;
    let mut all = Misfits::new();
    for shape in model.roles.iter().map(|role| role.replacement) {
        let attempt = model.scheduler.attempt(&model.start, shape, &work).ok()?;
        let misfits = model.hosts.iter().map(|&(host, _)| {
            (
                model.scheduler.hosts[host].name.to_string(),
                attempt.misfit(host).map(|it| it.to_string()),
            )
        });
        all.extend(model.group(shape).workload.map(|id| (id.to_string(), misfits.collect())));
    }
    Some(all)
}
