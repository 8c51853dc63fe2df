//! Filters on text.

use minijinja::Value;

use super::{Filter, Table};
use crate::bail;
use crate::error::Result;
use crate::template::arguments::{Arguments, Optional, entries, text};
use crate::template::layout::printf;
use crate::template::methods::on_text;
use crate::template::pattern::Pattern;

pub const FILTERS: Table<Filter> = &[
    ("string", |value, _| Ok(crate::template::value::printed(value).into())),
    ("split", |value, arguments| on_text(&text(value)?, "split", &arguments)),
    ("replace", |value, arguments| on_text(&value.to_string(), "replace", &arguments)),
    ("center", |value, arguments| {
        let [width] = arguments.bind(["width"])?;
        on_text(&value.to_string(), "center", &Arguments::raw(&[width.unwrap_or(80.into())]))
    }),
    ("title", |value, _| Ok(title(&value.to_string()).into())),
    ("quote", |value, _| Ok(quote(&Some(value.clone()).text_or("")).into())),
    ("format", |layout, Arguments { positional, named }| {
        printf(&layout.to_string(), &if named.is_empty() { positional } else { vec![Value::from_pairs(named)] })
    }),
    ("comment", comment),
    ("indent", indent),
    ("truncate", truncate),
    ("wordwrap", wordwrap),
    ("escape e forceescape", |value, _| Ok(escape(&value.to_string()).into())),
    ("xmlattr", |mapping, arguments| {
        let present = entries(mapping)?.into_iter().filter(|(_, value)| !value.is_none());
        let attributes: String = present
            .map(|(name, value)| format!(" {}=\"{}\"", escape(&name.to_string()), escape(&value.to_string())))
            .collect();
        Ok(if arguments.bind(["autospace"])?[0].flag_or(true) { &attributes } else { attributes.trim_start() }.into())
    }),
    ("urlize", |value, arguments| {
        arguments.bind([])?;
        let escaped = escape(&value.to_string());
        let (linked, _) = Pattern::new(r"(?<![^\s(])https?://\S*[^\s.,)]")?.replace(
            &escaped,
            r#"<a href="\g<0>" rel="noopener">\g<0></a>"#,
            0,
        )?;
        Ok(linked.into())
    }),
];

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&#34;").replace('\'', "&#39;")
}

/// Spelled as Python's `shlex.quote` does, since the result ends up in files.
fn quote(word: &str) -> String {
    match !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "_@%+=:,./-".contains(c)) {
        true => word.into(),
        false => format!("'{}'", word.replace('\'', r#"'"'"'"#)),
    }
}

fn title(text: &str) -> String {
    let capitalize = |word: &str| {
        word.chars()
            .take(1)
            .flat_map(char::to_uppercase)
            .chain(word.chars().skip(1).flat_map(char::to_lowercase))
            .collect::<String>()
    };
    text.split_inclusive(|c: char| c.is_whitespace() || "-({[<".contains(c)).map(capitalize).collect()
}

fn comment(value: &Value, arguments: Arguments) -> Result<Value> {
    let names =
        ["style", "newline", "beginning", "prefix", "prefix_count", "decoration", "postfix", "postfix_count", "end"];
    let [style, newline, beginning, prefix, prefix_count, decoration, postfix, postfix_count, end] =
        arguments.bind(names)?;
    let (opening, mark, closing) = match style.text_or("plain").as_str() {
        "plain" => ("", "# ", ""),
        "erlang" => ("", "% ", ""),
        "c" => ("", "// ", ""),
        "cblock" => ("/*", " * ", " */"),
        "xml" => ("<!--", " - ", "-->"),
        other => bail!("'{other}' is not a style; use plain, c, cblock, erlang or xml"),
    };
    let (newline, mark) = (newline.text_or("\n"), decoration.text_or(mark));
    let (prefix, postfix) = (prefix.text_or(mark.trim_end()), postfix.text_or(mark.trim_end()));
    let mut lines = Vec::from_iter(Some(beginning.text_or(opening)).filter(|line| !line.is_empty()));
    if !prefix.is_empty() {
        lines.extend(vec![if prefix == newline { String::new() } else { prefix }; prefix_count.size_or(1)?]);
    }
    let body = text(value)?;
    let mut body = body.split(&newline).peekable();
    while let Some(line) = body.next() {
        lines.push(if line.is_empty() && body.peek().is_some() {
            mark.trim_end().into()
        } else {
            format!("{mark}{line}")
        });
    }
    let postfixes = vec![postfix; postfix_count.size_or(1)?].join(&newline);
    lines.push(postfixes);
    lines.extend(Some(end.text_or(closing)).filter(|line| !line.is_empty()));
    Ok(lines.join(&newline).into())
}

fn indent(value: &Value, arguments: Arguments) -> Result<Value> {
    let [width, first, blank] = arguments.bind(["width", "first", "blank"])?;
    let margin = match width.given().and_then(Value::as_str) {
        Some(margin) => margin.to_owned(),
        None => " ".repeat(width.size_or(4)?),
    };
    let text = value.to_string() + "\n";
    let lines = text.lines().enumerate().map(|(index, line)| {
        let is_indented = if index == 0 { first.flag_or(false) } else { blank.flag_or(false) || !line.is_empty() };
        format!("{}{line}", if is_indented { &margin } else { "" })
    });
    Ok(lines.collect::<Vec<_>>().join("\n").into())
}

fn truncate(value: &Value, arguments: Arguments) -> Result<Value> {
    let [length, cut_words, end, leeway] = arguments.bind(["length", "killwords", "end", "leeway"])?;
    let (text, length, end) = (value.to_string(), length.size_or(255)?, end.text_or("..."));
    if text.chars().count() <= length + leeway.size_or(5)? {
        return Ok(text.into());
    }
    let kept: String = text.chars().take(length.saturating_sub(end.chars().count())).collect();
    let whole_words =
        kept.rsplit_once(' ').filter(|_| !cut_words.flag_or(false)).map_or(kept.as_str(), |(words, _)| words);
    Ok(format!("{whole_words}{end}").into())
}

fn wordwrap(value: &Value, arguments: Arguments) -> Result<Value> {
    let [width, break_long, separator, on_hyphens] =
        arguments.bind(["width", "break_long_words", "wrapstring", "break_on_hyphens"])?;
    let splitter = if on_hyphens.flag_or(true) {
        textwrap::WordSplitter::HyphenSplitter
    } else {
        textwrap::WordSplitter::NoHyphenation
    };
    let options =
        textwrap::Options::new(width.size_or(79)?.max(1)).break_words(break_long.flag_or(true)).word_splitter(splitter);
    let text = value.to_string();
    Ok(text
        .lines()
        .flat_map(|line| textwrap::wrap(line, &options))
        .collect::<Vec<_>>()
        .join(&separator.text_or("\n"))
        .into())
}
