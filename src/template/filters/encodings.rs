//! Filters between values and their spellings: base64, JSON, YAML, URLs and vaults.

use data_encoding::BASE64;
use minijinja::Value;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::{Filter, Table};
use crate::error::Result;
use crate::secret::Secret;
use crate::source::Source;
use crate::template::arguments::{Arguments, Optional, items, text};
use crate::template::pattern::Pattern;
use crate::template::value::{is_list, is_mapping, one_or_many, pairs};
use crate::template::{json, yaml_writer};
use crate::{bail, fields, vault, yaml};

pub const FILTERS: Table<Filter> = &[
    ("b64encode", b64encode),
    ("b64decode", b64decode),
    ("to_json", |value, arguments| to_json(value, arguments, None, false)),
    ("to_nice_json", |value, arguments| to_json(value, arguments, Some(4), true)),
    ("tojson", |value, arguments| {
        let text = to_json(value, arguments, None, true)?.to_string();
        Ok("<>&'".chars().fold(text, |text, c| text.replace(c, &format!("\\u{:04x}", u32::from(c)))).into())
    }),
    ("from_json", |value, _| json::loads(&text(value)?)),
    ("to_yaml", |value, arguments| to_yaml(value, arguments, 2, None)),
    ("to_nice_yaml", |value, arguments| to_yaml(value, arguments, 4, Some(false))),
    ("from_yaml", |value, _| {
        value
            .as_str()
            .map_or(Ok(value.clone()), |text| Ok(yaml::parse(&yaml_source(text)).map_err(unplaced)?.literal()))
    }),
    ("from_yaml_all", |value, _| {
        let documents = yaml::parse_all(&yaml_source(&Some(value.clone()).text_or(""))).map_err(unplaced)?;
        Ok(documents.iter().map(yaml::Node::literal).collect())
    }),
    ("pprint", |value, _| Ok(Value::from(vec![value.clone()]).to_string()).map(|text| text[1..text.len() - 1].into())),
    ("urlencode", urlencode),
    ("urldecode", |value, _| Ok(percent_decode_str(&text(value)?.replace('+', " ")).decode_utf8_lossy().into())),
    ("urlsplit", urlsplit),
    ("vault", |value, arguments| {
        let [secret, salt, id, _wrap] = arguments.bind(["secret", "salt", "vault_id", "wrap_object"])?;
        let salt = salt.given().map(ToString::to_string);
        Ok(vault::encrypt(text(value)?.as_bytes(), &password(&secret, &id)?, salt.as_ref().map(String::as_bytes))?
            .into())
    }),
    ("unvault", |value, arguments| {
        let ([secret, id], envelope) = (arguments.bind(["secret", "vault_id"])?, text(value)?);
        if !vault::is_sealed(envelope.as_bytes()) {
            return Ok(value.clone());
        }
        let (plain, _) = vault::decrypt(envelope.as_bytes(), &[password(&secret, &id)?])?;
        Ok(Secret::new(&String::from_utf8_lossy(&plain)).expose().into())
    }),
];

fn password(secret: &Option<Value>, id: &Option<Value>) -> Result<vault::Password> {
    Ok(vault::Password { id: id.text_or("filter_default"), secret: Secret::new(&text(secret.required("secret")?)?) })
}

fn yaml_source(text: &str) -> std::sync::Arc<Source> {
    Source::new("", text)
}

/// The text is no file, so the error belongs at the template.
fn unplaced(error: crate::error::Error) -> crate::error::Error {
    crate::error::Error::new(format!("line {}: {}", error.place.map_or(1, |place| place.line), error.message))
}

fn sorted(value: &Value) -> Value {
    match value {
        _ if is_mapping(value) => Value::from_pairs(
            pairs(value).map(|(key, item)| (key, sorted(&item))).collect::<std::collections::BTreeMap<_, _>>(),
        ),
        _ if is_list(value) => one_or_many(value).iter().map(sorted).collect(),
        _ => value.clone(),
    }
}

fn is_utf16(encoding: &Option<Value>) -> Result<bool> {
    match encoding.text_or("utf-8").to_lowercase().replace(['-', '_'], "").as_str() {
        "utf8" | "ascii" => Ok(false),
        "utf16le" => Ok(true),
        _ => bail!("the encoding must be utf-8 or utf-16-le"),
    }
}

fn b64encode(value: &Value, arguments: Arguments) -> Result<Value> {
    let [encoding, url_safe] = arguments.bind(["encoding", "urlsafe"])?;
    let bytes = match value.as_bytes() {
        _ if is_utf16(&encoding)? => value.to_string().encode_utf16().flat_map(u16::to_le_bytes).collect(),
        Some(bytes) => bytes.to_vec(),
        None => value.to_string().into_bytes(),
    };
    Ok(if url_safe.flag_or(false) { data_encoding::BASE64URL } else { BASE64 }.encode(&bytes).into())
}

/// What is not text stays bytes, so that it can be written out again whole.
fn b64decode(value: &Value, arguments: Arguments) -> Result<Value> {
    let [encoding, url_safe] = arguments.bind(["encoding", "urlsafe"])?;
    let packed: String = text(value)?.split_whitespace().collect();
    let alphabet = if url_safe.flag_or(false) { data_encoding::BASE64URL } else { BASE64 };
    let bytes = alphabet.decode(packed.as_bytes()).map_err(|error| error.to_string())?;
    if is_utf16(&encoding)? {
        return Ok(String::from_utf16_lossy(
            &bytes.as_chunks().0.iter().map(|pair| u16::from_le_bytes(*pair)).collect::<Vec<_>>(),
        )
        .into());
    }
    Ok(String::from_utf8(bytes).map_or_else(|error| Value::from_bytes(error.into_bytes()), Value::from))
}

fn to_json(value: &Value, arguments: Arguments, default_indent: Option<usize>, sorts: bool) -> Result<Value> {
    let [indent, sort_keys, ensure_ascii, separators, ..] =
        arguments.bind(["indent", "sort_keys", "ensure_ascii", "separators", "vault_to_text", "preprocess_unsafe"])?;
    let indent = match indent.given() {
        Some(margin) if margin.as_str().is_some() => Some(margin.to_string()),
        Some(_) => Some(" ".repeat(indent.size_or(0)?)),
        None => default_indent.map(|width| " ".repeat(width)),
    };
    let separators = match separators.given().map(items).transpose()?.as_deref() {
        Some([between, after]) => Some((between.to_string(), after.to_string())),
        Some(_) => bail!("separators must be a pair"),
        None => None,
    };
    let style = json::Style {
        indent,
        sort_keys: sort_keys.flag_or(sorts),
        ensure_ascii: ensure_ascii.flag_or(true),
        separators,
    };
    Ok(json::dumps(value, &style).into())
}

fn to_yaml(value: &Value, arguments: Arguments, default_indent: usize, default_flow: Option<bool>) -> Result<Value> {
    let names =
        ["indent", "width", "sort_keys", "default_flow_style", "explicit_start", "explicit_end", "allow_unicode"];
    let [indent, width, sort_keys, flow, start, end, _] = arguments.bind(names)?;
    let style = yaml_writer::Style {
        indent: Some(indent.size_or(default_indent)?).filter(|indent| (2..10).contains(indent)).unwrap_or(2),
        width: usize::try_from(width.integer_or(80)?).unwrap_or(usize::MAX),
        flow: flow.given().map(Value::is_true).or(default_flow),
        explicit_start: start.flag_or(false),
    };
    let text = yaml_writer::dump(&if sort_keys.flag_or(true) { sorted(value) } else { value.clone() }, &style);
    Ok((text + if end.flag_or(false) { "...\n" } else { "" }).into())
}

fn urlencode(value: &Value, _: Arguments) -> Result<Value> {
    const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'.').remove(b'-').remove(b'~');
    const IN_PATH: &AsciiSet = &IN_QUERY.remove(b'/');
    let rows = match value {
        _ if is_mapping(value) => pairs(value).map(|(key, value)| vec![key, value]).collect(),
        _ if is_list(value) => one_or_many(value).iter().map(one_or_many).collect::<Vec<_>>(),
        _ => return Ok(utf8_percent_encode(&value.to_string(), IN_PATH).to_string().into()),
    };
    let encode = |part: &Value| utf8_percent_encode(&part.to_string(), IN_QUERY).to_string().replace("%20", "+");
    Ok(rows.iter().map(|row| row.iter().map(encode).collect::<Vec<_>>().join("=")).collect::<Vec<_>>().join("&").into())
}

fn urlsplit(value: &Value, arguments: Arguments) -> Result<Value> {
    let pattern = Pattern::new(concat!(
        r"(?s)(?:(?P<scheme>[a-zA-Z][a-zA-Z0-9+.-]*):)?",
        r"(?://(?P<netloc>(?:(?P<username>[^:/?#]*)(?::(?P<password>[^/?#]*))?@)?(?P<hostname>\[[^\]]*\]|[^:/?#]*)(?::(?P<port>\d*))?))?",
        r"(?P<path>[^?#]*)(?:\?(?P<query>[^#]*))?(?:#(?P<fragment>.*))?",
    ))?;
    let url = text(value)?;
    let captures = pattern.search(&url)?.ok_or("this is not a URL")?;
    let part = |name: &str| captures.name(name).map(|part| part.as_str());
    let or_empty = |name: &str| part(name).unwrap_or_default();
    let parts = fields! {
        "fragment" => or_empty("fragment"),
        "hostname" => part("hostname").filter(|name| !name.is_empty()).map(|name| name.trim_matches(['[', ']']).to_lowercase()),
        "netloc" => or_empty("netloc"),
        "password" => part("password"),
        "path" => or_empty("path"),
        "port" => part("port").and_then(|port| port.parse::<u16>().ok()),
        "query" => or_empty("query"),
        "scheme" => or_empty("scheme").to_lowercase(),
        "username" => part("username"),
    };
    match arguments.bind(["query"])?[0].text_or("").as_str() {
        "" => Ok(Value::from_pairs(parts)),
        name => parts.get(name).cloned().ok_or_else(|| format!("a URL has no part '{name}'").into()),
    }
}
