//! The objects in which a platform keeps its pools of nodes.

use super::{karpenter, openshift};
use crate::cluster::{api::ApiError, reader::Reader};

pub async fn read(reader: &mut Reader<'_>) -> Result<(), ApiError> {
    if let Some(state) = karpenter::state(reader).await {
        reader.found.observe(state);
    }
    if let Some(state) = openshift::state(reader).await {
        reader.found.observe(state);
    }
    Ok(())
}
