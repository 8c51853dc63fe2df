//! What is left of an error under `no_log`: its own words, without anything that the task was given or told.

use super::record::Item;
use crate::error::Error;
use crate::secret::MASK;
use crate::template::Value;
use crate::template::pattern::Pattern;
use crate::template::value::{is_list, is_mapping, one_or_many, pairs};

/// Masking shorter texts would garble the message and give them away by doing so.
const SHORTEST_HIDDEN: usize = 3;

fn texts_in(value: &Value) -> Vec<String> {
    match value {
        _ if is_mapping(value) => pairs(value).flat_map(|(_, inner)| texts_in(&inner)).collect(),
        _ if is_list(value) => one_or_many(value).iter().flat_map(texts_in).collect(),
        _ => value.to_string().lines().chain(value.to_string().split_whitespace()).map(str::to_owned).collect(),
    }
}

impl Item {
    pub fn hide_values_in(&self, error: &Error) -> Error {
        let given = self.job.iter().map(|job| &job.arguments).chain(self.turn.bound.values());
        let mut texts: Vec<_> = given.flat_map(texts_in).filter(|text| text.len() >= SHORTEST_HIDDEN).collect();
        texts.sort_by_key(|text| std::cmp::Reverse(text.len()));
        let message = match self.outcome.result.get("rc") {
            Some(status) => format!("the command ended with status {status}"),
            // With no job, the task's values are not known, so all that is quoted goes, unless it names a variable.
            None if self.job.is_none() && error.kind != crate::error::Kind::Undefined => {
                let quoted = Pattern::new(r#"(?s)'.*'|".*"|(?<=.)`.*`"#)
                    .and_then(|quoted| quoted.replace(&error.message, MASK, 0));
                quoted.map(|(message, _)| message).unwrap_or_default()
            }
            None => error.message.lines().next().unwrap_or_default().to_owned(),
        };
        let message = texts.iter().fold(message, |message, text| message.replace(text, MASK));
        let place = error.place.as_ref().map(|place| format!("{place}: ")).unwrap_or_default();
        Error::new(format!("{place}{message}")).hint("`no_log` hides the rest")
    }
}
