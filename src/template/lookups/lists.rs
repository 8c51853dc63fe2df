//! Lookups that only reshape values or read variables.

use minijinja::Value;

use super::Lookup;
use crate::error::Result;
use crate::template::arguments::{Arguments, MAX_SIZE, Optional, entries, tuple};
use crate::template::filters::random::Dice;
use crate::template::filters::{flatten, product, subelements, zip_longest};
use crate::template::pattern::Pattern;
use crate::template::value::{field, one_or_many, pairs};
use crate::template::{Scope, trail};
use crate::yaml::{boolean, plain_scalar};
use crate::{bail, fields};

pub const LOOKUPS: &[(&str, Lookup)] = &[
    ("list", |_, arguments| Ok(arguments.positional)),
    ("items", |_, arguments| Ok(flatten(arguments.positional, 1, false))),
    ("flattened", |_, arguments| Ok(flatten(arguments.positional, i64::MAX, true))),
    ("indexed_items", |_, arguments| {
        Ok(flatten(arguments.positional, 1, false)
            .into_iter()
            .enumerate()
            .map(|(index, item)| tuple([index.into(), item]))
            .collect())
    }),
    ("dict", |_, arguments| {
        let all = flatten(arguments.positional, 1, false).iter().map(entries).collect::<Result<Vec<_>>>()?.concat();
        Ok(all.into_iter().map(|(key, value)| Value::from_pairs(fields! {"key" => key, "value" => value})).collect())
    }),
    ("nested", nested),
    ("cartesian", nested),
    ("together", |_, arguments| {
        Ok(zip_longest(&lists(&arguments), &().into()).into_iter().map(|row| flatten(row, 1, false).into()).collect())
    }),
    ("subelements", with_subelements),
    ("sequence", sequence),
    ("random_choice", |_, arguments| Ok(Dice::new(None).choose(&arguments.positional).into_iter().collect())),
    ("vars", vars),
    ("varnames", |scope, arguments| {
        let patterns = arguments.terms([])?.0.iter().map(|term| Pattern::new(term)).collect::<Result<Vec<_>>>()?;
        Ok(scope
            .names()
            .into_iter()
            .filter(|name| patterns.iter().any(|pattern| pattern.is_match(name).unwrap_or(false)))
            .map(Value::from)
            .collect())
    }),
    ("inventory_hostnames", |scope, arguments| {
        (scope.surroundings().hosts.as_ref().ok_or("there is no inventory here")?)(&arguments.terms([])?.0.join(","))
    }),
];

fn lists(arguments: &Arguments) -> Vec<Vec<Value>> {
    arguments.positional.iter().map(one_or_many).collect()
}

fn nested(_: &Scope, arguments: Arguments) -> Result<Vec<Value>> {
    Ok(one_or_many(&product(&lists(&arguments))?)
        .iter()
        .map(|row| flatten(one_or_many(row), 1, false).into())
        .collect())
}

/// Unlike the filter, this takes the list out of its owner.
fn with_subelements(_: &Scope, arguments: Arguments) -> Result<Vec<Value>> {
    let [owners, path, flags] = arguments.bind(["list", "key", "flags"])?;
    let skip_missing = flags.given().and_then(|flags| boolean(&field(flags, "skip_missing")?)).unwrap_or(false);
    let path = path.required("key")?;
    let is_skipped = |owner: &Value| field(owner, "skipped").is_some_and(|skipped| skipped.is_true());
    let owners = owners.required("list")?;
    let owners = if crate::template::value::is_list(owners) {
        one_or_many(owners).into_iter().filter(|owner| !is_skipped(owner)).collect()
    } else {
        owners.clone()
    };
    let without_list = |owner: &Value| Value::from_pairs(pairs(owner).filter(|(key, _)| key != path));
    Ok(subelements(&owners, path, skip_missing)?
        .into_iter()
        .map(|[owner, item]| tuple([without_list(&owner), item]))
        .collect())
}

fn vars(scope: &Scope, arguments: Arguments) -> Result<Vec<Value>> {
    let (names, [fallback]) = arguments.terms(["default"])?;
    let value = |name: &String| {
        scope.lookup(name).or(fallback.clone()).unwrap_or_else(|| trail::as_value(Err(scope.undefined(name))))
    };
    Ok(names.iter().map(value).collect())
}

fn sequence(_: &Scope, arguments: Arguments) -> Result<Vec<Value>> {
    let shorthand = Pattern::new(r"^(?:(\w+)-)?(\w+)(?:/(\w+))?(?::(.+))?$")?;
    let mut items = Vec::new();
    for (short, [mut start, mut end, mut stride, mut layout, count]) in
        arguments.terms_with_options(["start", "end", "stride", "format", "count"])?
    {
        if !short.is_empty() {
            let parts = shorthand.search(&short)?.ok_or_else(|| format!("'{short}' is not a range like 1-10/2"))?;
            for (index, slot) in [&mut start, &mut end, &mut stride, &mut layout].into_iter().enumerate() {
                *slot = parts.get(index + 1).map(|part| part.as_str().into()).or(slot.take());
            }
        }
        let number = |value: &Option<Value>, default| {
            value.clone().map(|value| plain_scalar(&value.to_string()).unwrap_or(value)).integer_or(default)
        };
        let (start, stride) = (number(&start, 1)?, number(&stride, 1)?);
        let count = match (&end, &count) {
            (Some(_), None) if stride == 0 => 0,
            (Some(_), None) => {
                number(&end, 0)?
                    .saturating_sub(start)
                    .checked_div(stride)
                    .filter(|steps| *steps >= 0)
                    .ok_or("the stride leads away from the end")?
                    + 1
            }
            (None, Some(_)) => number(&count, 0)?,
            _ => bail!("needs one of end and count"),
        };
        if count > MAX_SIZE {
            bail!("would make more than {MAX_SIZE} items");
        }
        for number in (0..count).map(|step| start.saturating_add(step.saturating_mul(stride))) {
            items.push(crate::template::layout::printf(&layout.text_or("%d"), &[number.into()])?);
        }
    }
    Ok(items)
}
