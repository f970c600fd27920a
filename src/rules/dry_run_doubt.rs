//! How far a rehearsal's refusal can be trusted.

use crate::{finding::Caveat, snapshot::rehearsal::DryRunDoubt};

pub fn caveat(doubt: DryRunDoubt) -> Caveat {
    match doubt {
        DryRunDoubt::OtherWriter => Caveat::risk(
            "upgate could not ask as the real writer, who may get another answer",
            "rehearse as a user who may impersonate it",
        ),
        DryRunDoubt::UnknownCause => Caveat::risk(
            "upgate does not know that refusal",
            "rehearse again, and see whether it lasts",
        ),
        DryRunDoubt::AskedToRetry => Caveat::tolerable("the webhook asks to be tried again"),
    }
}
