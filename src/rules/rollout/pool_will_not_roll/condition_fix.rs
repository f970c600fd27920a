//! The fix for whatever a platform reports in a condition.

use crate::{
    finding::fix::{Command, Fix},
    k8s::identity::ObjectRef,
};

pub fn mending(object: &ObjectRef) -> Fix {
    Fix::new("Mend what that condition names. The whole of it is in ")
        .run(Command::describe(object))
        .say(".")
}
