//! Keeps text inert in XML.

use crate::text::printable;

/// For an element's content, or an attribute in double quotes.
pub fn escape(text: &str) -> String {
    printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}
