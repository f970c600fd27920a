//! The data files that are compiled in.

use serde::de::DeserializeOwned;

/// A test of each table shows that it is whole.
pub fn read<T: DeserializeOwned + Default>(yaml: &str) -> T {
    serde_saphyr::from_str(yaml)
        .inspect_err(|error| debug_assert!(false, "{error}"))
        .unwrap_or_default()
}
