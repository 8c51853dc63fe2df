//! Filters on lists.

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use minijinja::Value;

use super::selection::attribute;
use super::{Filter, Table};
use crate::bail;
use crate::error::Result;
use crate::template::arguments::{Arguments, MAX_SIZE, Optional, items, tuple};
use crate::template::value::is_list;
use crate::template::{operators, trail};

pub const FILTERS: Table<Filter> = &[
    ("join", join),
    ("sort", sort),
    ("unique", unique),
    ("min", |list, arguments| extreme(list, arguments, std::cmp::Ordering::Less)),
    ("max", |list, arguments| extreme(list, arguments, std::cmp::Ordering::Greater)),
    ("sum", sum),
    ("groupby", groupby),
    ("union", |a, b| combine_sets(a, b, |a, b| a | b)),
    ("intersect", |a, b| combine_sets(a, b, |a, b| a & b)),
    ("difference", |a, b| combine_sets(a, b, |a, b| a - b)),
    ("symmetric_difference", |a, b| combine_sets(a, b, |a, b| a ^ b)),
    ("flatten", |list, arguments| {
        let [levels, skip_nulls] = arguments.bind(["levels", "skip_nulls"])?;
        Ok(flatten(items(list)?, levels.integer_or(i64::MAX)?, skip_nulls.flag_or(true)).into())
    }),
    ("zip", |first, arguments| {
        let lists = all_lists(first, &arguments)?;
        let length = lists.iter().map(Vec::len).min().unwrap_or(0);
        Ok(zip_longest(&lists, &().into()).into_iter().take(length).map(Value::from).collect())
    }),
    ("zip_longest", |first, mut arguments| {
        let filler = arguments.take("fillvalue").unwrap_or(().into());
        Ok(zip_longest(&all_lists(first, &arguments)?, &filler).into_iter().map(Value::from).collect())
    }),
    ("product", |first, mut arguments| {
        let repeat = arguments.take("repeat").size_or(1)?;
        product(&vec![all_lists(first, &arguments)?; repeat].concat())
    }),
    ("permutations", |list, arguments| {
        let (list, [size]) = (items(list)?, arguments.bind(["r"])?);
        bounded(list.iter().cloned().permutations(size.size_or(list.len())?))
    }),
    ("combinations", |list, arguments| {
        bounded(items(list)?.into_iter().combinations(arguments.bind(["r"])?[0].size_or(0)?))
    }),
];

fn bounded(rows: impl Iterator<Item = Vec<Value>>) -> Result<Value> {
    let rows: Vec<_> = rows.take(MAX_SIZE as usize / 10 + 1).map(Value::from).collect();
    if rows.len() > MAX_SIZE as usize / 10 {
        bail!("would make more than {} items", MAX_SIZE / 10);
    }
    Ok(rows.into())
}

fn all_lists(first: &Value, others: &Arguments) -> Result<Vec<Vec<Value>>> {
    Arguments { positional: Vec::new(), named: others.named.clone() }.bind([])?;
    [first].into_iter().chain(&others.positional).map(items).collect()
}

pub fn zip_longest(lists: &[Vec<Value>], filler: &Value) -> Vec<Vec<Value>> {
    let row = |index: usize| lists.iter().map(|list| list.get(index).unwrap_or(filler).clone()).collect();
    (0..lists.iter().map(Vec::len).max().unwrap_or(0)).map(row).collect()
}

pub fn product(lists: &[Vec<Value>]) -> Result<Value> {
    bounded(lists.iter().map(|list| list.iter().cloned()).multi_cartesian_product())
}

pub fn flatten(list: Vec<Value>, levels: i64, skip_nulls: bool) -> Vec<Value> {
    let is_null = |item: &Value| item.is_none() || matches!(item.as_str(), Some("None" | "null"));
    let spread = |item: Value| match levels > 0 && is_list(&item) {
        true => flatten(crate::template::value::one_or_many(&item), levels - 1, skip_nulls),
        false => vec![item],
    };
    list.into_iter().filter(|item| !(skip_nulls && is_null(item))).flat_map(spread).collect()
}

/// Each item's attribute if one is named, or else the item.
fn picked(item: &Value, path: &Option<Value>) -> Result<Value> {
    Some(path.given().map_or_else(|| item.clone(), |path| attribute(item, path)))
        .filter(|value| !value.is_undefined())
        .ok_or_else(trail::blame_undefined)
}

fn folded(value: Value, case_sensitive: &Option<Value>) -> Value {
    value
        .as_str()
        .filter(|_| !case_sensitive.flag_or(false))
        .map_or_else(|| value.clone(), |text| text.to_lowercase().into())
}

/// Each item with what it is compared by. Commas in the attribute make several keys.
fn keyed(list: &Value, path: &Option<Value>, case_sensitive: &Option<Value>) -> Result<Vec<(Vec<Value>, Value)>> {
    let paths = match path.given().and_then(Value::as_str) {
        Some(paths) => paths.split(',').map(|path| Some(path.into())).collect(),
        None => vec![path.clone()],
    };
    let key =
        |item: &Value| paths.iter().map(|path| Ok(folded(picked(item, path)?, case_sensitive))).collect::<Result<_>>();
    items(list)?.into_iter().map(|item| Ok((key(&item)?, item))).collect()
}

fn join(list: &Value, arguments: Arguments) -> Result<Value> {
    let [separator, path] = arguments.bind(["d", "attribute"])?;
    let texts = items(list)?.iter().map(|item| Ok(picked(item, &path)?.to_string())).collect::<Result<Vec<_>>>()?;
    Ok(texts.join(&separator.text_or("")).into())
}

fn sort(list: &Value, arguments: Arguments) -> Result<Value> {
    let [reverse, case_sensitive, path] = arguments.bind(["reverse", "case_sensitive", "attribute"])?;
    let mut keyed = keyed(list, &path, &case_sensitive)?;
    keyed.sort_by(|a, b| if reverse.flag_or(false) { b.0.cmp(&a.0) } else { a.0.cmp(&b.0) });
    Ok(keyed.into_iter().map(|(_, item)| item).collect())
}

fn unique(list: &Value, arguments: Arguments) -> Result<Value> {
    let [case_sensitive, path] = arguments.bind(["case_sensitive", "attribute"])?;
    Ok(keyed(list, &path, &case_sensitive)?
        .into_iter()
        .unique_by(|(key, _)| key.clone())
        .map(|(_, item)| item)
        .collect())
}

fn extreme(list: &Value, arguments: Arguments, wanted: std::cmp::Ordering) -> Result<Value> {
    let [case_sensitive, path] = arguments.bind(["case_sensitive", "attribute"])?;
    let best = keyed(list, &path, &case_sensitive)?
        .into_iter()
        .reduce(|best, next| if next.0.cmp(&best.0) == wanted { next } else { best });
    Ok(best.map_or_else(
        || trail::undefined_because("the list is empty, so it has no least or greatest item".into()),
        |(_, item)| item,
    ))
}

fn sum(list: &Value, arguments: Arguments) -> Result<Value> {
    let [path, start] = arguments.bind(["attribute", "start"])?;
    items(list)?.iter().try_fold(start.unwrap_or(0.into()), |total, item| operators::add(&total, &picked(item, &path)?))
}

fn groupby(list: &Value, arguments: Arguments) -> Result<Value> {
    let [path, fallback, case_sensitive] = arguments.bind(["attribute", "default", "case_sensitive"])?;
    let mut groups: IndexMap<Value, (Value, Vec<Value>)> = IndexMap::new();
    for item in items(list)? {
        let key = picked(&item, &path).or_else(|error| fallback.given().cloned().ok_or(error))?;
        groups.entry(folded(key.clone(), &case_sensitive)).or_insert((key, Vec::new())).1.push(item);
    }
    groups.sort_keys();
    Ok(groups.into_values().map(|(key, members)| tuple([key, members.into()])).collect())
}

/// Python leaves the order to chance. Here it is that of the lists.
fn combine_sets(
    first: &Value,
    arguments: Arguments,
    operation: fn(&IndexSet<Value>, &IndexSet<Value>) -> IndexSet<Value>,
) -> Result<Value> {
    let [second] = arguments.bind(["b"])?;
    let (first, second) = (items(first)?.into_iter().collect(), items(second.required("b")?)?.into_iter().collect());
    Ok(operation(&first, &second).into_iter().collect())
}
