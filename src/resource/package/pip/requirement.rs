//! Requirements like `bottle>=0.12,<1`, as far as they can be judged without pip.

use std::cmp::Ordering;

use crate::resource::package::transaction::Versions;

/// Puts `a>1,<2` together again after it has been split at the comma.
pub fn rejoined(items: &[String]) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for item in items.iter().map(|item| item.trim()).filter(|item| !item.is_empty()) {
        let is_open = |last: &str| last.matches('[').count() > last.matches(']').count();
        match names.last_mut() {
            Some(last) if item.starts_with(['<', '>', '=', '!', '~']) || is_open(last) => {
                last.push_str(&format!(",{item}"))
            }
            _ => names.push(item.into()),
        }
    }
    names
}

pub fn canonical(name: &str) -> String {
    name.to_lowercase().split(['-', '_', '.']).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-")
}

/// A requirement's canonical name, and what follows it.
pub fn split(requirement: &str) -> (String, &str) {
    let end = requirement.find(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c));
    let (name, rest) = requirement.split_at(end.unwrap_or(requirement.len()));
    (canonical(name), rest.trim())
}

/// Whether a requirement is met, where that can be told without pip.
pub fn is_met(requirement: &str, installed: &Versions) -> Option<bool> {
    let (name, bounds) = split(requirement);
    let is_file = [".whl", ".gz", ".tgz", ".bz2", ".zip"].iter().any(|extension| requirement.ends_with(extension));
    if name.is_empty() || is_file || bounds.contains(['/', ':', ';', '@', '[']) {
        return None;
    }
    let Some(version) = installed.get(&name) else { return Some(false) };
    let mut bounds = bounds.split(',').map(str::trim).filter(|bound| !bound.is_empty());
    bounds.try_fold(true, |all, bound| Some(all && holds(version, bound)?))
}

fn holds(version: &str, bound: &str) -> Option<bool> {
    let (operator, limit) = bound.split_at(bound.find(|c| !"<>=!~".contains(c))?);
    let numbers = |text: &str| {
        let mut numbers = text.trim().split('.').map(|part| part.parse().ok()).collect::<Option<Vec<u64>>>()?;
        while numbers.pop_if(|last| *last == 0).is_some() {}
        Some(numbers)
    };
    let order = if version == limit.trim() { Ordering::Equal } else { numbers(version)?.cmp(&numbers(limit)?) };
    match operator {
        "==" => Some(order.is_eq()),
        "!=" => Some(order.is_ne()),
        ">=" => Some(order.is_ge()),
        "<=" => Some(order.is_le()),
        ">" => Some(order.is_gt()),
        "<" => Some(order.is_lt()),
        _ => None,
    }
}
