//! Filters and tests that take a regular expression.

use fancy_regex::Captures;
use minijinja::Value;

use super::{Filter, Table};
use crate::bail;
use crate::error::Result;
use crate::template::arguments::{Arguments, Optional};
use crate::template::pattern::Pattern;

pub const FILTERS: Table<Filter> =
    &[("regex_replace", replace), ("regex_search", search), ("regex_findall", find_all), ("regex_escape", escape)];

pub const TESTS: Table<Filter> = &[
    ("match", |value, arguments| test(value, arguments, "match")),
    ("search regex", |value, arguments| test(value, arguments, "search")),
];

fn compile(source: &str, ignore_case: &Option<Value>, multiline: &Option<Value>) -> Result<Pattern> {
    let flags =
        [(ignore_case, "i"), (multiline, "m")].map(|(flag, letter)| if flag.flag_or(false) { letter } else { "" });
    Pattern::with_flags(source, &flags.concat())
}

fn test(value: &Value, arguments: Arguments, default_kind: &str) -> Result<Value> {
    let [source, ignore_case, multiline, kind] =
        arguments.bind(["pattern", "ignorecase", "multiline", "match_type"])?;
    let source = match kind.text_or(default_kind).as_str() {
        "search" => source.text_or(""),
        "match" => format!(r"\A(?:{})", source.text_or("")),
        "fullmatch" => format!(r"\A(?:{})\Z", source.text_or("")),
        other => bail!("'{other}' is not a match_type; use search, match or fullmatch"),
    };
    Ok(compile(&source, &ignore_case, &multiline)?.is_match(&value.to_string())?.into())
}

fn replace(value: &Value, arguments: Arguments) -> Result<Value> {
    let names = ["pattern", "replacement", "ignorecase", "multiline", "count", "mandatory_count"];
    let [source, replacement, ignore_case, multiline, limit, mandatory] = arguments.bind(names)?;
    let pattern = compile(&source.text_or(""), &ignore_case, &multiline)?;
    let (text, count) = pattern.replace(&value.to_string(), &replacement.text_or(""), limit.size_or(0)?)?;
    match mandatory.size_or(0)? {
        wanted if wanted != 0 && wanted != count => bail!("matched {count} times, not {wanted}"),
        _ => Ok(text.into()),
    }
}

fn search(value: &Value, mut arguments: Arguments) -> Result<Value> {
    let groups = arguments.positional.split_off(arguments.positional.len().min(1));
    let [source, ignore_case, multiline] = arguments.bind(["regex", "ignorecase", "multiline"])?;
    let (pattern, text) =
        (compile(&source.required("regex")?.to_string(), &ignore_case, &multiline)?, value.to_string());
    let Some(captures) = pattern.search(&text)? else { return Ok(().into()) };
    let group = |reference: &Value| {
        let reference = reference.to_string();
        let name = reference
            .strip_prefix("\\g<")
            .and_then(|name| name.strip_suffix('>'))
            .or_else(|| reference.strip_prefix('\\'));
        Ok(Value::from(pattern.group(&captures, name.ok_or("name a group like '\\1' or '\\g<name>'")?)?))
    };
    if groups.is_empty() { Ok(pattern.group(&captures, "0")?.into()) } else { groups.iter().map(group).collect() }
}

fn find_all(value: &Value, arguments: Arguments) -> Result<Value> {
    let [source, multiline, ignore_case] = arguments.bind(["regex", "multiline", "ignorecase"])?;
    let (pattern, text) =
        (compile(&source.required("regex")?.to_string(), &ignore_case, &multiline)?, value.to_string());
    let found = |captures: &Captures<'_, str>| {
        let group = |index: usize| Value::from(captures.get(index).map_or("", |group| group.as_str()));
        if captures.len() > 2 { (1..captures.len()).map(group).collect() } else { group(captures.len() - 1) }
    };
    Ok(pattern.matches(&text)?.iter().map(found).collect())
}

fn escape(value: &Value, arguments: Arguments) -> Result<Value> {
    let special = match arguments.bind(["re_type"])?[0].text_or("python").as_str() {
        "python" => "()[]{}?*+-|^$\\.&~# \t\n\r\x0b\x0c",
        "posix_basic" => "][.^$*\\",
        other => bail!("'{other}' is not a re_type; use python or posix_basic"),
    };
    Ok(value
        .to_string()
        .chars()
        .flat_map(|c| special.contains(c).then_some('\\').into_iter().chain([c]))
        .collect::<String>()
        .into())
}
