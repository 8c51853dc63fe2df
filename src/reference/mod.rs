//! The module reference and the editors' schema, both made from the modules' typed parameters.

mod json_schema;
mod pages;

pub use json_schema::playbook_schema;
pub use pages::{index, manual, page};

/// A doc comment's lines as one paragraph.
fn prose(doc: &str) -> String {
    doc.split_whitespace().collect::<Vec<_>>().join(" ")
}
