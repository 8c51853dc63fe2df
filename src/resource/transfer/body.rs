//! The body of a request, in each format that `uri` knows.

use std::path::Path;

use url::form_urlencoded;

use crate::bail;
use crate::error::{Error, Result};
use crate::template::value::{field, is_list, is_mapping, one_or_many, pairs};
use crate::template::{Scope, Value, json};

choices! {
    pub enum Format { Raw = "raw", Json = "json", Form = "form-urlencoded", Multipart = "form-multipart" }
}

impl Format {
    pub fn content_type(self, boundary: &str) -> Option<String> {
        match self {
            Format::Raw => None,
            Format::Json => Some("application/json".into()),
            Format::Form => Some("application/x-www-form-urlencoded".into()),
            Format::Multipart => Some(format!("multipart/form-data; boundary={boundary}")),
        }
    }

    /// Text is taken to be in the format already.
    pub fn encode(self, body: &Value, boundary: &str, scope: &Scope) -> Result<Vec<u8>> {
        match (self, body.as_str()) {
            (Format::Multipart, _) => multipart(body, boundary, scope),
            (Format::Raw, None) if is_list(body) || is_mapping(body) => {
                bail!("`body` must be text, unless `body_format` is set")
            }
            (Format::Json, None) => Ok(json::dumps(body, &Default::default()).into()),
            (Format::Form, None) => Ok(form(body)?.into()),
            _ => Ok(body.to_string().into()),
        }
    }
}

/// A mapping or a list of pairs. A list as a value repeats its name.
fn form(body: &Value) -> Result<String> {
    let pair = |item: &Value| match &one_or_many(item)[..] {
        [name, value] => Ok((name.clone(), value.clone())),
        _ => Err(Error::new("`body` must be a mapping or a list of pairs")),
    };
    let entries: Vec<_> = if is_mapping(body) {
        pairs(body).collect()
    } else {
        one_or_many(body).iter().map(pair).collect::<Result<_>>()?
    };
    let mut form = form_urlencoded::Serializer::new(String::new());
    for (name, values) in entries {
        for value in one_or_many(&values).iter().filter(|value| !value.is_none()) {
            form.append_pair(&name.to_string(), &value.to_string());
        }
    }
    Ok(form.finish())
}

pub fn local_file(name: &Path, scope: &Scope) -> Result<Vec<u8>> {
    let path = scope.find_file("files", name)?;
    std::fs::read(&path).map_err(|error| Error::unreadable(&path, error))
}

/// Each part is text, or a mapping with `content`, `filename` and `mime_type`.
fn multipart(body: &Value, boundary: &str, scope: &Scope) -> Result<Vec<u8>> {
    if !is_mapping(body) {
        bail!("`body` must be a mapping for `form-multipart`");
    }
    let escape = |text: &str| text.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A");
    let mut bytes = Vec::new();
    for (name, part) in pairs(body) {
        let text = |key| field(&part, key).filter(|_| is_mapping(&part)).map(|value| value.to_string());
        let (content, kind) = match (text("content"), text("filename")) {
            _ if !is_mapping(&part) => (part.to_string().into(), "text/plain"),
            (Some(content), _) => (content.into(), "application/octet-stream"),
            (None, Some(file)) => (local_file(file.as_ref(), scope)?, "application/octet-stream"),
            (None, None) => bail!("`body`: the part `{name}` needs `content` or `filename`"),
        };
        let file =
            text("filename").map(|path| format!("; filename=\"{}\"", escape(path.rsplit('/').next().unwrap_or(&path))));
        let disposition = format!("form-data; name=\"{}\"{}", escape(&name.to_string()), file.unwrap_or_default());
        let kind = escape(text("mime_type").as_deref().unwrap_or(kind));
        bytes.extend(
            format!("--{boundary}\r\nContent-Disposition: {disposition}\r\nContent-Type: {kind}\r\n\r\n").bytes(),
        );
        bytes.extend(content.into_iter().chain(*b"\r\n"));
    }
    bytes.extend(format!("--{boundary}--\r\n").bytes());
    Ok(bytes)
}
