//! The domain values that rules read. Nothing here does I/O on a cluster.

pub mod body;
pub mod ca_bundle;
pub mod drains;
pub mod finding;
pub mod fix;
pub mod identity;
pub mod inputs;
pub mod keeper;
pub mod labels;
mod lenient;
pub mod metered;
pub mod object;
pub mod observations;
pub mod openapi;
pub mod owner;
pub mod platform;
pub mod pod;
pub mod pod_spec;
pub mod pod_tally;
pub mod quantity;
pub mod quota;
pub mod releases;
pub mod report;
pub mod schema;
pub mod snapshot;
pub mod upgrade_path;
pub mod view;
pub mod wire;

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
    job::Job,
];
