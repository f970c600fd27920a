//! Generated NodePools under a real Karpenter, and saved clusters with the outcomes of such a run.

mod case;
mod generate;
mod oracle;
mod real;
mod recorded;
mod served;
mod verdict;
