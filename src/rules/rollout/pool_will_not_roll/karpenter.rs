//! Karpenter's holds in words.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::karpenter_fixes::fix;
use crate::{
    analysis::{
        context::Context,
        fault::Fault,
        rollout::{
            karpenter::{
                hold::{Ending, HoldCause, NodeHold},
                holds,
                launch::LaunchObstacle,
            },
            pools::{RollPolicy, SettingOrigin},
        },
        upgrade::backlog::Backlog,
    },
    finding::Caveat,
    k8s::{
        identity::ObjectRef,
        karpenter::{ImageChoice, KarpenterPool},
    },
    knowledge::last_images::LastImage,
    rules::rule_context::RuleContext,
    text::{list, shorten},
};

const LONGEST_QUOTE: usize = 400;
const MOST_NODES_NAMED: usize = 3;

/// What a finding says of one cause.
struct Wording<'h> {
    object: &'h ObjectRef,
    /// Names the harm, and so is part of the fingerprint.
    state: &'static str,
    /// A sentence without its full stop.
    cause: String,
}

pub fn faults(context: &RuleContext<'_>) -> Vec<Fault> {
    let backlog = Backlog::of(context);
    // Several pools can share a NodeClass or a workload, which is still one cause.
    let mut by_cause: BTreeMap<(ObjectRef, &str), NodeHold<'_>> = BTreeMap::new();
    for hold in holds(context, |node| backlog.has(node)) {
        let Wording { object, state, .. } = wording(&hold);
        let key = (object.clone(), state);
        let hold = match by_cause.remove(&key) {
            Some(earlier) => earlier.joined(hold),
            None => hold,
        };
        by_cause.insert(key, hold);
    }
    by_cause.values().map(|hold| fault(context, &backlog, hold)).collect()
}

fn fault(context: &Context<'_>, backlog: &Backlog<'_>, hold: &NodeHold<'_>) -> Fault {
    let Wording { object, state, cause } = wording(hold);
    let nodes = list(&hold.nodes, MOST_NODES_NAMED);
    let will = if hold.ending == Ending::Perhaps { "may" } else { "will" };
    let mut message = format!("Karpenter {will} not replace {nodes}: {cause}.");
    if let Some(reason) = hold.reported_reason(context) {
        message += &format!(" It says: \"{}\".", shorten(reason, LONGEST_QUOTE));
    }

    let mut caveat = caveat(hold);
    if let Ending::At(end) | Ending::ByExpiry(end) = hold.ending
        && backlog.is_too_long(context.view.audited_at(), end)
    {
        message += &format!(" That lasts until {}.", date(end));
        caveat = None;
    }
    if is_karpenters_own_choice(&hold.cause) && is_rolled_otherwise(context, hold) {
        caveat = Some(Caveat::tolerable("you have said how this pool is rolled"));
    }

    let victims = hold.nodes.iter().copied().chain([&hold.pool.id]).filter(|id| *id != object);
    let mut fault =
        Fault::new(object, state, message, fix(context, hold)).hurting(victims.cloned());
    if let HoldCause::ImageEnds { release, .. } = hold.cause {
        fault = fault.biting_in(release);
    }
    match caveat {
        Some(caveat) => fault.only_a_warning(caveat),
        None => fault,
    }
}

/// These keep Karpenter from choosing a node, and not from replacing one that another tool deletes.
fn is_karpenters_own_choice(cause: &HoldCause<'_>) -> bool {
    matches!(
        cause,
        HoldCause::ZeroBudgets(_)
            | HoldCause::BudgetUsedUp(_)
            | HoldCause::NoSpareNode(_)
            | HoldCause::NodesMarked
            | HoldCause::ImagePinned(_)
    )
}

fn is_rolled_otherwise(context: &Context<'_>, hold: &NodeHold<'_>) -> bool {
    let mut policies =
        hold.nodes.iter().filter_map(|id| RollPolicy::of_node_named(context, &id.name));
    policies.all(|policy| policy.strategy.origin == SettingOrigin::User)
}

fn date(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M UTC").to_string()
}

/// `None` for an error.
fn caveat(hold: &NodeHold<'_>) -> Option<Caveat> {
    const WAIT: &str = "apply the fix, or allow that much time for the upgrade";
    Some(match hold.ending {
        Ending::Never => return None,
        Ending::At(end) => Caveat::risk(format!("that ends by itself on {}", date(end)), WAIT),
        Ending::ByExpiry(end) => {
            Caveat::risk(format!("the nodes expire all the same, the last on {}", date(end)), WAIT)
        }
        Ending::WithItsPods => {
            Caveat::risk("those pods may finish by themselves", "wait for them, or apply the fix")
        }
        Ending::Perhaps => doubt(&hold.cause),
    })
}

fn doubt(cause: &HoldCause<'_>) -> Caveat {
    let hangs_on =
        match cause {
            HoldCause::ZeroBudgets(_) => "upgate cannot read that schedule",
            HoldCause::BudgetUsedUp(_) => "those nodes may yet come back or go",
            HoldCause::NewNodesDoNotJoin(_) => "the next node may join",
            HoldCause::Unclaimed => "a NodeClaim may have been on its way in or out",
            HoldCause::ImagePinned(class) if class.image == ImageChoice::Selected => {
                return Caveat::risk(
                    "the image can be changed only once the control plane is upgraded",
                    "make that a step of the upgrade, and exempt the NodeClass from this rule",
                );
            }
            HoldCause::ImagePinned(_) => {
                return Caveat::risk(
                    "that version may be built for the next release too",
                    "look it up, and exempt the NodeClass from this rule if it is",
                );
            }
            HoldCause::Stranded {
                obstacle: LaunchObstacle::NotReady { condition, .. }, ..
            } if condition.status != "False" => "Karpenter has yet to decide whether it is ready",
            HoldCause::Stranded { obstacle, .. } if !obstacle.is_certain() => {
                "the instance types that it allows may suit the pods"
            }
            _ => "the pods may find room on other nodes, or in another pool",
        };
    Caveat::risk(hangs_on, "apply the fix")
}

fn wording<'h>(hold: &'h NodeHold<'_>) -> Wording<'h> {
    let pool = &hold.pool.id;
    let of_pool = |state, cause| Wording { object: pool, state, cause };
    match &hold.cause {
        HoldCause::ZeroBudgets(positions) => {
            let budgets = list(positions.iter().map(|&at| budget(hold.pool, at)), 3);
            of_pool("allows no disruption", format!("{pool} has a budget of {budgets}"))
        }
        HoldCause::BudgetUsedUp(stuck) => of_pool(
            "has used up its budget",
            format!(
                "the budget of {pool} is used up by what is down or being deleted: {}",
                list(stuck, MOST_NODES_NAMED)
            ),
        ),
        HoldCause::NoSpareNode(replicas) => of_pool(
            "may have no spare node",
            format!("{pool} has {replicas} replicas, and its limit allows no node beyond them"),
        ),
        HoldCause::NodesMarked => of_pool(
            "has nodes that are not to be disrupted",
            format!("each has the annotation karpenter.sh/do-not-disrupt, in {pool}"),
        ),
        HoldCause::Unclaimed => of_pool(
            "has nodes without a NodeClaim",
            format!("each has the label of {pool}, but no NodeClaim"),
        ),
        HoldCause::NewNodesDoNotJoin(condition) => of_pool(
            "launches nodes that do not join",
            format!("new nodes do not join {pool}, which has {}", condition.quoted()),
        ),
        HoldCause::PodsMarked { workload } => Wording {
            object: workload,
            state: "is not to be disrupted",
            cause: format!(
                "{workload} runs there with the annotation karpenter.sh/do-not-disrupt, and the \
                 nodes have no terminationGracePeriod"
            ),
        },
        HoldCause::ImageEnds { class, release } => Wording {
            object: &class.id,
            state: "has no image for the release",
            cause: format!(
                "{} asks for {}, which has no image from {release} on, so it cannot \
                 add a node either",
                class.id,
                LastImage::of_class(&class.image).map_or("a family", |last| &last.name)
            ),
        },
        HoldCause::ImagePinned(class) => Wording {
            object: &class.id,
            state: "pins its image",
            cause: match &class.image {
                ImageChoice::Alias { family, version } => format!(
                    "{} pins {family}@{version}, and no node drifts unless that version \
                     is built for the control plane's release",
                    class.id
                ),
                _ => format!(
                    "{} picks its image without an alias, so no node drifts when the \
                     control plane is upgraded",
                    class.id
                ),
            },
        },
        HoldCause::Stranded { workload, obstacle } => stranded(
            pool,
            workload,
            obstacle,
            obstacle.is_certain() || hold.ending == Ending::Never,
        ),
    }
}

fn stranded<'h>(
    pool: &'h ObjectRef,
    workload: &'h ObjectRef,
    obstacle: &LaunchObstacle<'h>,
    is_certain: bool,
) -> Wording<'h> {
    let (object, state, because) = match *obstacle {
        LaunchObstacle::NotReady { class: Some(class), condition } => {
            let because = format!("{} has {}", class.id, condition.quoted());
            (&class.id, "is not ready", because)
        }
        LaunchObstacle::NotReady { class: None, condition } => {
            (pool, "is not ready", format!("{pool} has {}", condition.quoted()))
        }
        LaunchObstacle::OverLimit { resource, limit, used } => (
            pool,
            "is over its limit",
            format!("{pool} uses {used} {resource}, over its limit of {limit}"),
        ),
        LaunchObstacle::NearLimit => {
            (pool, "is near its limit", format!("{pool} is near its limit"))
        }
        LaunchObstacle::AllowsOtherNodes(ref key) => {
            (pool, "no longer allows its nodes", format!("{pool} no longer allows their {key}"))
        }
        LaunchObstacle::LacksLabel(ref key) => {
            (workload, FITS_NO_NEW_NODE, format!("{pool} does not give its nodes the label {key}"))
        }
        LaunchObstacle::Excludes(ref key) => {
            (workload, FITS_NO_NEW_NODE, format!("{pool} allows no {key} that those pods can use"))
        }
        LaunchObstacle::Taint(taint) => {
            let because = format!("they do not tolerate the taint {} of {pool}", taint.key);
            (workload, FITS_NO_NEW_NODE, because)
        }
    };
    let can = if is_certain { "can launch no" } else { "may be unable to launch a" };
    Wording {
        object,
        state,
        cause: format!("it {can} node for the pods of {workload}, as {because}"),
    }
}

const FITS_NO_NEW_NODE: &str = "fits no new node";

fn budget(pool: &KarpenterPool, position: usize) -> String {
    let budget = &pool.budgets[position];
    match budget.schedule.as_ref().zip(budget.duration.as_ref()) {
        Some((schedule, duration)) => {
            format!("{} nodes for {duration} from \"{schedule}\"", budget.nodes)
        }
        None => format!("{} nodes", budget.nodes),
    }
}
