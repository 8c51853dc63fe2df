//! Choosing tasks by their tags.

use std::collections::BTreeSet;

use super::{Keyword, Keywords};
use crate::template::Scope;
use crate::template::value::one_or_many;

/// What `--tags` and `--skip-tags` say.
#[derive(Clone, Default)]
pub struct Tags {
    pub only: Vec<String>,
    pub skip: Vec<String>,
}

impl Keywords {
    /// Own and inherited tags. One that cannot be rendered stays as it is written.
    pub fn tags(&self, scope: impl Fn() -> Scope) -> BTreeSet<String> {
        let values = self.each(Keyword::Tags).map(|node| {
            if node.is_dynamic() { scope().render(node).ok() } else { None }.unwrap_or_else(|| node.literal())
        });
        let texts: Vec<_> = values.flat_map(|value| one_or_many(&value)).map(|tag| tag.to_string()).collect();
        texts.iter().flat_map(|text| text.split(',')).map(|tag| tag.trim().to_owned()).collect()
    }
}

impl Tags {
    pub fn select(&self, tags: &BTreeSet<String>) -> bool {
        let (always, never) = (tags.contains("always"), tags.contains("never"));
        let wanted = |name: &String| match name.as_str() {
            "all" => !never,
            "tagged" => !tags.is_empty() && !never,
            "untagged" => tags.is_empty(),
            _ => tags.contains(name),
        };
        let skipped = |name: &String| match name.as_str() {
            "all" => !always,
            "tagged" => !tags.is_empty(),
            _ => wanted(name),
        };
        (always || if self.only.is_empty() { !never } else { self.only.iter().any(wanted) })
            && !self.skip.iter().any(skipped)
    }
}
