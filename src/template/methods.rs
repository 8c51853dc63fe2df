//! Python's methods of strings, lists and mappings. minijinja-contrib answers those that are not here.

use minijinja::{ErrorKind, State, Value};

use super::arguments::{Arguments, Optional, items, text, tuple};
use super::filters::blame;
use super::value::{is_list, is_mapping, pairs};
use crate::bail;
use crate::error::Result;

const OF_TEXT: [&str; 19] = [
    "split",
    "rsplit",
    "partition",
    "rpartition",
    "replace",
    "zfill",
    "center",
    "ljust",
    "rjust",
    "index",
    "rindex",
    "find",
    "rfind",
    "removeprefix",
    "removesuffix",
    "swapcase",
    "title",
    "join",
    "isdecimal",
];

pub fn call(
    state: &mut State<'_, '_>,
    receiver: &Value,
    method: &str,
    values: &[Value],
) -> Result<Value, minijinja::Error> {
    let arguments = Arguments::raw(values);
    let result = match (receiver.as_str(), method) {
        _ if receiver.is_undefined() => return Err(ErrorKind::UndefinedError.into()),
        (Some(layout), "format") if let Err(error) = super::layout::check_braces(layout) => Err(error),
        (Some(_), "encode" | "decode") => Ok(receiver.clone()),
        (Some(text), _) if OF_TEXT.contains(&method) => on_text(text, method, &arguments.settled()?),
        (None, "copy") if is_mapping(receiver) => Ok(super::changeable::copy_of(&Value::from_pairs(pairs(receiver)))),
        (None, "copy") if is_list(receiver) => items(receiver).map(|items| super::changeable::copy_of(&items.into())),
        (None, "index") if is_list(receiver) => position(receiver, &arguments),
        (None, "items" | "iteritems") if is_mapping(receiver) => {
            Ok(pairs(receiver).map(|(key, value)| tuple([key, value])).collect())
        }
        _ => return minijinja_contrib::pycompat::unknown_method_callback(state, receiver, method, values),
    };
    result.map_err(|error| blame(method, error))
}

fn position(list: &Value, arguments: &Arguments) -> Result<Value> {
    let wanted = arguments.bind(["value"])?[0].clone().unwrap_or_default();
    items(list)?
        .iter()
        .position(|item| *item == wanted)
        .map(Value::from)
        .ok_or_else(|| format!("'{wanted}' is not in the list").into())
}

pub fn on_text(this: &str, method: &str, arguments: &Arguments) -> Result<Value> {
    let only = || text(arguments.bind(["value"])?[0].required("value")?);
    Ok(match method {
        "split" | "rsplit" => split(this, arguments, method == "rsplit")?.into_iter().collect(),
        "partition" | "rpartition" => {
            let separator = only()?;
            let parts = if method == "partition" { this.split_once(&separator) } else { this.rsplit_once(&separator) };
            let whole = if method == "partition" { [this, "", ""] } else { ["", "", this] };
            tuple(parts.map_or(whole, |(before, after)| [before, &separator, after]).map(Value::from))
        }
        "replace" => {
            let [old, new, count] = arguments.bind(["old", "new", "count"])?;
            this.replacen(
                &old.text_or(""),
                &new.text_or(""),
                usize::try_from(count.integer_or(-1)?).unwrap_or(usize::MAX),
            )
            .into()
        }
        "zfill" | "center" | "ljust" | "rjust" => pad(this, method, arguments)?.into(),
        "index" | "rindex" | "find" | "rfind" => find(this, method, arguments)?.into(),
        "removeprefix" => this.strip_prefix(&only()?).unwrap_or(this).into(),
        "removesuffix" => this.strip_suffix(&only()?).unwrap_or(this).into(),
        "swapcase" => this
            .chars()
            .map(|c| if c.is_uppercase() { c.to_lowercase().to_string() } else { c.to_uppercase().to_string() })
            .collect::<String>()
            .into(),
        "title" => {
            let recase = |(before, c): (char, char)| {
                if before.is_alphabetic() { c.to_lowercase().to_string() } else { c.to_uppercase().to_string() }
            };
            " ".chars().chain(this.chars()).zip(this.chars()).map(recase).collect::<String>().into()
        }
        "join" => items(arguments.bind(["iterable"])?[0].required("iterable")?)?
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(this)
            .into(),
        _ => (!this.is_empty() && this.chars().all(|c| c.is_ascii_digit())).into(),
    })
}

fn split<'a>(text: &'a str, arguments: &Arguments, from_right: bool) -> Result<Vec<&'a str>> {
    let [separator, limit] = arguments.bind(["sep", "maxsplit"])?;
    let pieces = usize::try_from(limit.integer_or(-1)?).map_or(usize::MAX, |limit| limit + 1);
    let mut parts: Vec<_> = match separator.given().map(ToString::to_string).as_deref() {
        Some("") => bail!("the separator is empty"),
        Some(separator) if from_right => text.rsplitn(pieces, separator).collect(),
        Some(separator) => text.splitn(pieces, separator).collect(),
        None => split_at_blanks(text, pieces, from_right),
    };
    if from_right {
        parts.reverse();
    }
    Ok(parts)
}

fn split_at_blanks(mut rest: &str, pieces: usize, from_right: bool) -> Vec<&str> {
    let mut parts = Vec::new();
    loop {
        rest = if from_right { rest.trim_end() } else { rest.trim_start() };
        let cut = if from_right {
            rest.rsplit_once(char::is_whitespace).map(|(rest, word)| (word, rest))
        } else {
            rest.split_once(char::is_whitespace)
        };
        let Some((word, tail)) = cut.filter(|_| parts.len() + 1 < pieces) else { break };
        parts.push(word);
        rest = tail;
    }
    parts.extend(Some(rest).filter(|rest| !rest.is_empty()));
    parts
}

fn pad(text: &str, method: &str, arguments: &Arguments) -> Result<String> {
    let [width, filler] = arguments.bind(["width", "fillchar"])?;
    let (width, filler) = (width.size_or(0)?, filler.text_or(" "));
    let missing = width.saturating_sub(text.chars().count());
    let left = match method {
        "zfill" => {
            let (sign, digits) = text.split_at(usize::from(text.starts_with(['-', '+'])));
            return Ok([sign, &"0".repeat(missing), digits].concat());
        }
        "center" => missing / 2 + (missing & width & 1),
        "rjust" => missing,
        _ => 0,
    };
    Ok([&filler.repeat(left), text, &filler.repeat(missing - left)].concat())
}

/// Positions count characters.
fn find(this: &str, method: &str, arguments: &Arguments) -> Result<i64> {
    let [wanted, start, end] = arguments.bind(["sub", "start", "end"])?;
    let (wanted, length) = (text(wanted.required("sub")?)?, this.chars().count() as i64);
    let [start, end] = [start.integer_or(0)?, end.integer_or(length)?]
        .map(|at| if at < 0 { at + length } else { at }.clamp(0, length) as usize);
    let searched: String = this.chars().take(end).skip(start).collect();
    match if method.starts_with('r') { searched.rfind(&wanted) } else { searched.find(&wanted) } {
        Some(at) => Ok((start + searched[..at].chars().count()) as i64),
        None if method.ends_with("find") => Ok(-1),
        None => bail!("'{wanted}' is not in the text"),
    }
}
