//! What upgate cannot know, and could get a stuck pod through after all.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RollDoubt {
    /// Another scheduler, or a resource claim, decides where the pod runs.
    NotModelled,
    /// upgate has not read the controller, which may make the next pod differently.
    UnknownController,
    /// The workload has no ready pod to lose.
    AlreadyUnready,
    JobMayFinish,
    /// An operator owns the workload, and may change or remove it.
    Operator,
    /// The template differs from the running pod, and admission may add to it.
    TemplateChanged,
    Autoscaler,
    Preemption,
    /// The order of the nodes, the choice of extra nodes, or the scheduler's choices.
    Chance,
    /// The pool may get more new nodes at once than upgate assumes.
    Surge,
    /// A new node may have the label after all.
    LabelMayStay,
    UnreadNode,
}
