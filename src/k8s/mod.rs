//! Kubernetes' own things, reduced on arrival to the fields that upgate reads.

pub mod body;
pub mod ca_bundle;
pub mod component;
pub mod identity;
pub mod keeper;
pub mod labels;
mod lenient;
pub mod metered;
pub mod node;
pub mod object;
pub mod owner;
pub mod pod;
pub mod pod_spec;
pub mod quantity;
pub mod quota;
pub mod refusal;
pub mod schema;
pub mod version;
pub mod volume;
pub mod wire;
pub mod writers;

body::declare![
    crd::Crd,
    apiservice::ApiService,
    webhook::WebhookConfiguration,
    admission_policy::AdmissionPolicy,
    policy_binding::PolicyBinding,
    namespace::Namespace,
    service::Service,
    pdb::Pdb,
    workload::Workload,
    autoscaler::Autoscaler,
    job::Job
];
