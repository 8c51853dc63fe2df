//! Comparing version numbers.

use std::cmp::Ordering;

use itertools::Itertools;
use minijinja::Value;

use super::{Filter, Table};
use crate::bail;
use crate::error::Result;
use crate::template::arguments::{Arguments, Optional, items};

pub const TESTS: Table<Filter> = &[("version version_compare", version)];

pub const FILTERS: Table<Filter> = &[
    // Roles from before tests had a syntax of their own write it as a filter.
    ("version_compare", version),
    ("version_sort", |list, _| {
        Ok(items(list)?.into_iter().sorted_by_cached_key(|version| loose(&version.to_string())).collect())
    }),
];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Number(u128),
    Word(String),
}

/// Runs of digits, of letters and of anything else, without the dots.
fn loose(text: &str) -> Vec<Part> {
    let runs = text.chars().chunk_by(|c| (c.is_ascii_digit(), c.is_ascii_lowercase(), *c == '.'));
    let words = runs.into_iter().filter(|(class, _)| !class.2).map(|(_, run)| run.collect::<String>());
    words.map(|word| word.parse().map_or(Part::Word(word), Part::Number)).collect()
}

/// For the schemes in which `1.0` is `1.0.0` and comes after `1.0rc1`: the release, the stage, and what follows.
fn staged(text: &str, is_semantic: bool) -> Result<(Vec<Part>, u8, Vec<Part>)> {
    let text = text.split('+').next().unwrap_or(text).trim_start_matches('v');
    let (release, suffix) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let (mut release, suffix) = (loose(release), suffix.trim_start_matches('-'));
    if release.is_empty() || (is_semantic && release.len() != 3) {
        bail!("'{text}' is not a version of that type");
    }
    release.truncate(release.iter().rposition(|part| *part != Part::Number(0)).map_or(0, |last| last + 1));
    let stage = match suffix {
        "" => 2,
        _ if !is_semantic && suffix.starts_with("dev") => 0,
        _ if !is_semantic && suffix.starts_with("post") => 3,
        _ => 1,
    };
    Ok((release, stage, loose(suffix)))
}

fn version(value: &Value, arguments: Arguments) -> Result<Value> {
    let [other, operator, strict, kind] = arguments.bind(["version", "operator", "strict", "version_type"])?;
    let (left, right) = (value.to_string(), other.required("version")?.to_string());
    if left.is_empty() || right.is_empty() {
        bail!("a version cannot be empty");
    }
    let order = match kind.text_or(if strict.flag_or(false) { "strict" } else { "loose" }).as_str() {
        "loose" => loose(&left).cmp(&loose(&right)),
        "strict" | "pep440" => staged(&left, false)?.cmp(&staged(&right, false)?),
        "semver" | "semantic" => staged(&left, true)?.cmp(&staged(&right, true)?),
        other => bail!("'{other}' is not a version_type; use loose, strict, semver or pep440"),
    };
    let holds: fn(Ordering) -> bool = match operator.text_or("eq").as_str() {
        "==" | "=" | "eq" => Ordering::is_eq,
        "!=" | "<>" | "ne" => Ordering::is_ne,
        "<" | "lt" => Ordering::is_lt,
        "<=" | "le" => Ordering::is_le,
        ">" | "gt" => Ordering::is_gt,
        ">=" | "ge" => Ordering::is_ge,
        other => bail!("'{other}' is not a comparison"),
    };
    Ok(holds(order).into())
}
