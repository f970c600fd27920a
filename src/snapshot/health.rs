//! What an audit learns of the API server's health, and of the backends that it calls.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use super::{
    inputs::{Input, Observation},
    openapi::OpenApiIndex,
};
use crate::k8s::{identity::ObjectRef, service::ServiceRef};

#[derive(Debug, Default)]
pub struct Readyz {
    /// The checks that `/readyz` names as failing. `None` if it answered 200.
    pub failing_checks: Option<Vec<String>>,
    /// Messages of OpenShift's `NonReadyRequests` events.
    pub early_requests: Vec<String>,
}

impl Observation for Readyz {
    const INPUT: Input = Input::Observed("/readyz");
}

/// `/openapi/v2` as JSON.
#[derive(Clone, Debug)]
pub struct OpenApiV2 {
    pub answer: OpenApiAnswer,
    /// Of the last good document, which is older than `answer` if that is a failure.
    pub index: Option<Arc<OpenApiIndex>>,
    pub etag: Option<String>,
}

impl Observation for OpenApiV2 {
    const INPUT: Input = Input::Observed("/openapi/v2");
}

pub struct OpenApiProtobuf(pub OpenApiAnswer);

impl Observation for OpenApiProtobuf {
    const INPUT: Input = Input::Observed("/openapi/v2 as protobuf");
}

pub struct OpenApiV3(pub OpenApiAnswer);

impl Observation for OpenApiV3 {
    const INPUT: Input = Input::Observed("/openapi/v3");
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OpenApiForm {
    V2Json,
    V2Protobuf,
    V3,
}

#[derive(Clone, Debug)]
pub struct OpenApiAnswer {
    pub form: OpenApiForm,
    pub elapsed: Duration,
    pub failure: Option<OpenApiFailure>,
}

#[derive(Clone, Debug)]
pub enum OpenApiFailure {
    Status(u16),
    Timeout,
    Unreadable(String),
}

/// The Services of webhooks that have no ready endpoint.
#[derive(Clone, Debug, Default)]
pub struct DeadBackends(pub BTreeSet<ServiceRef>);

impl Observation for DeadBackends {
    const INPUT: Input = Input::Observed("the webhooks' endpoints");
}

/// upgate's own policy bindings that gate nothing, or less than they should.
#[derive(Debug, Default)]
pub struct InertBindings(pub Vec<(ObjectRef, Inert)>);

#[derive(Debug)]
pub enum Inert {
    NoPolicy,
    /// How, as the end of a sentence.
    Edited(String),
}

impl Observation for InertBindings {
    const INPUT: Input = Input::Observed("upgate's own policies");
}
