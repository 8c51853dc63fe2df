//! Filters on mappings.

use indexmap::IndexMap;
use minijinja::Value;

use super::{Filter, Table, flatten};
use crate::bail;
use crate::error::Result;
use crate::template::arguments::{Arguments, Optional, entries, items, tuple};
use crate::template::json;
use crate::template::value::{is_list, is_mapping, one_or_many, pairs};

pub const FILTERS: Table<Filter> = &[
    ("combine", combine),
    ("dict2items", |mapping, arguments| {
        let [key, value] = arguments.bind(["key_name", "value_name"])?;
        let item = |(k, v)| Value::from_pairs([(key.text_or("key"), k), (value.text_or("value"), v)]);
        Ok(entries(mapping)?.into_iter().map(item).collect())
    }),
    ("items2dict", |list, arguments| {
        let [key, value] = arguments.bind(["key_name", "value_name"])?;
        let pair = |item: &Value| Ok((member(item, &key.text_or("key"))?, member(item, &value.text_or("value"))?));
        items(list)?.iter().map(pair).collect::<Result<Vec<_>>>().map(Value::from_pairs)
    }),
    ("dictsort", dictsort),
    ("rekey_on_member", rekey_on_member),
    ("subelements", |owners, arguments| {
        let [path, skip_missing] = arguments.bind(["subelements", "skip_missing"])?;
        Ok(subelements(owners, path.required("subelements")?, skip_missing.flag_or(false))?
            .into_iter()
            .map(Value::from)
            .collect())
    }),
    ("json_query", json_query),
];

/// The function `dict`, of a mapping or a list of pairs, and of named arguments.
pub fn dict(_: &Value, arguments: Arguments) -> Result<Value> {
    let mut all = Vec::new();
    for given in &arguments.positional {
        let pair =
            |row: Value| <[Value; 2]>::try_from(one_or_many(&row)).map(Into::into).map_err(|_| "needs pairs".into());
        all.extend(if is_mapping(given) {
            entries(given)?
        } else {
            items(given)?.into_iter().map(pair).collect::<Result<_>>()?
        });
    }
    Ok(Value::from_pairs(all.into_iter().chain(arguments.named.into_iter().map(|(name, value)| (name.into(), value)))))
}

fn member(item: &Value, name: &str) -> Result<Value> {
    crate::template::value::field(item, name).ok_or_else(|| format!("an item has no key '{name}'").into())
}

fn combine(first: &Value, mut arguments: Arguments) -> Result<Value> {
    let (recursive, lists) =
        (arguments.take("recursive").flag_or(false), arguments.take("list_merge").text_or("replace"));
    let mappings =
        flatten([first.clone()].into_iter().chain(std::mem::take(&mut arguments.positional)).collect(), 1, true);
    arguments.bind([])?;
    mappings
        .iter()
        .try_fold(Value::from_pairs::<_, Value, Value>([]), |merged, next| merge(&merged, next, recursive, &lists))
}

fn merge(base: &Value, over: &Value, recursive: bool, lists: &str) -> Result<Value> {
    let mut merged: IndexMap<_, _> = pairs(base).collect();
    for (key, new) in entries(over)? {
        let value = match merged.get(&key) {
            Some(old) if recursive && is_mapping(old) && is_mapping(&new) => merge(old, &new, recursive, lists)?,
            Some(old) if is_list(old) && is_list(&new) => {
                merge_lists(one_or_many(old), one_or_many(&new), lists)?.into()
            }
            _ => new,
        };
        merged.insert(key, value);
    }
    Ok(Value::from_pairs(merged))
}

fn merge_lists(mut old: Vec<Value>, new: Vec<Value>, rule: &str) -> Result<Vec<Value>> {
    if rule.ends_with("_rp") {
        old.retain(|item| !new.contains(item));
    }
    Ok(match rule {
        "replace" => new,
        "keep" => old,
        "append" | "append_rp" => [old, new].concat(),
        "prepend" | "prepend_rp" => [new, old].concat(),
        _ => bail!("list_merge must be replace, keep, append, prepend, append_rp or prepend_rp"),
    })
}

fn dictsort(mapping: &Value, arguments: Arguments) -> Result<Value> {
    let [case_sensitive, by, reverse] = arguments.bind(["case_sensitive", "by", "reverse"])?;
    let key = |entry: &(Value, Value)| {
        let key = if by.text_or("key") == "value" { &entry.1 } else { &entry.0 };
        key.as_str()
            .filter(|_| !case_sensitive.flag_or(false))
            .map_or_else(|| key.clone(), |text| text.to_lowercase().into())
    };
    let mut sorted = entries(mapping)?;
    sorted.sort_by(|a, b| if reverse.flag_or(false) { key(b).cmp(&key(a)) } else { key(a).cmp(&key(b)) });
    Ok(sorted.into_iter().map(|(key, value)| tuple([key, value])).collect())
}

fn values_or_items(collection: &Value) -> Result<Vec<Value>> {
    if is_mapping(collection) { Ok(pairs(collection).map(|(_, value)| value).collect()) } else { items(collection) }
}

fn rekey_on_member(collection: &Value, arguments: Arguments) -> Result<Value> {
    let [name, duplicates] = arguments.bind(["key", "duplicates"])?;
    let mut rekeyed = IndexMap::new();
    for item in values_or_items(collection)? {
        let key = member(&item, &name.required("key")?.to_string())?;
        if rekeyed.insert(key.clone(), item).is_some() && duplicates.text_or("error") != "overwrite" {
            bail!("two items have the key '{key}'");
        }
    }
    Ok(Value::from_pairs(rekeyed))
}

/// Each owner paired with each item of its list at `path`.
pub fn subelements(owners: &Value, path: &Value, skip_missing: bool) -> Result<Vec<[Value; 2]>> {
    let names = path.as_str().map_or_else(|| one_or_many(path), |path| path.split('.').map(Value::from).collect());
    let mut found = Vec::new();
    for owner in values_or_items(owners)? {
        match names.iter().try_fold(owner.clone(), |inner, name| member(&inner, &name.to_string())) {
            Ok(list) if is_list(&list) => {
                found.extend(one_or_many(&list).into_iter().map(|item| [owner.clone(), item]))
            }
            Ok(_) => bail!("'{path}' must be a list in every item"),
            Err(_) if skip_missing => {}
            Err(error) => return Err(error),
        }
    }
    Ok(found)
}

fn json_query(data: &Value, arguments: Arguments) -> Result<Value> {
    let [query] = arguments.bind(["expr"])?;
    let query = jmespath::compile(&query.required("expr")?.to_string()).map_err(|error| error.to_string())?;
    let data = jmespath::Variable::from_json(&json::dumps(data, &json::Style::default()))?;
    json::loads(&query.search(data).map_err(|error| error.to_string())?.to_string())
}
