//! What the drain of each node would meet: budgets, pods and their replacements.

pub mod autoscalers;
pub mod budget_index;
pub mod budget_pods;
pub mod budget_state;
pub mod drain_problem;
pub mod insecure_pods;
pub mod karpenter;
pub mod lost_volumes;
pub mod new_nodes;
pub mod node_drains;
pub mod node_pools;
pub mod openshift;
pub mod operators;
pub mod overlaps;
pub mod planned;
pub mod plans;
pub mod pod_groups;
pub mod pod_summary;
pub mod pool_sources;
pub mod pools;
pub mod quota_overruns;
pub mod refused_pods;
pub mod replacement;
pub mod roll;
pub mod scheduler;
pub mod unmet_needs;
