//! The reference as text for a terminal, and as Markdown.

use itertools::Itertools;
use minijinja::value::ValueKind;

use super::prose;
use crate::resource::parameters::{Schema, Shape, Spec};
use crate::resource::{Definition, definitions};
use crate::template::Value;

const WIDTH: usize = 100;

/// One parameter. Those of a nested mapping are named like `rules.jump`.
struct Row {
    name: String,
    kind: String,
    meaning: String,
}

fn kind(shape: &Shape) -> String {
    match shape {
        Shape::Text => "text".into(),
        Shape::Boolean => "boolean".into(),
        Shape::Integer => "integer".into(),
        Shape::Number => "number".into(),
        Shape::Any => "any".into(),
        Shape::Mapping | Shape::Record(_) => "mapping".into(),
        Shape::Expression => "expression".into(),
        Shape::Choice(words) => words.iter().map(|word| format!("`{word}`")).join(", "),
        Shape::List(item) => format!("list: {}", kind(item)),
    }
}

fn nested(shape: &Shape) -> Option<&'static Schema> {
    match shape {
        Shape::Record(schema) => Some(schema()),
        Shape::List(item) => nested(item),
        _ => None,
    }
}

fn spelled(value: &Value) -> String {
    if value.kind() == ValueKind::Bool { value.is_true().to_string() } else { value.to_string() }
}

fn row(spec: &Spec, name: String) -> Row {
    let mut meaning = prose(spec.doc);
    match &spec.default {
        Some(default) if default.as_str() == Some("") => {}
        Some(default) => meaning += &format!(" Default: `{}`.", spelled(default)),
        None if spec.required => meaning += " Required.",
        None => {}
    }
    if spec.names.len() > 1 {
        meaning += &format!(" Also {}.", spec.names[1..].iter().map(|alias| format!("`{alias}`")).join(", "));
    }
    Row { name, kind: kind(&spec.shape), meaning }
}

fn rows(schema: &Schema, prefix: &str) -> Vec<Row> {
    let with_nested = |spec: &Spec| {
        let name = format!("{prefix}{}", spec.names[0]);
        let inner = nested(&spec.shape).map(|schema| rows(schema, &format!("{name}."))).unwrap_or_default();
        std::iter::once(row(spec, name)).chain(inner)
    };
    schema.specs.iter().flat_map(with_nested).collect()
}

fn title(module: &Definition) -> &'static str {
    module.short_names().next().unwrap_or_default()
}

fn by_name() -> impl Iterator<Item = &'static Definition> {
    definitions().sorted_by_key(|module| title(module))
}

fn introduction(module: &Definition) -> String {
    let names = module.names.iter().map(|name| format!("`{name}`")).join(", ");
    format!("{} Named {names}.", prose((module.schema)().summary))
}

/// Every module, with the first sentence about it.
pub fn index() -> String {
    let line = |module: &Definition| {
        let summary = prose((module.schema)().summary);
        format!("{:<24} {}\n", title(module), summary.split_inclusive(". ").next().unwrap_or_default().trim())
    };
    by_name().map(line).collect()
}

pub fn page(module: &Definition) -> String {
    let indented = textwrap::Options::new(WIDTH).initial_indent("    ").subsequent_indent("    ");
    let entry = |row: Row| format!("\n{} ({})\n{}\n", row.name, row.kind, textwrap::fill(&row.meaning, &indented));
    let entries: String = rows((module.schema)(), "").into_iter().map(entry).collect();
    format!("{}\n\n{}\n{entries}", title(module), textwrap::fill(&introduction(module), WIDTH))
}

/// All of `docs/modules.md`.
pub fn manual() -> String {
    let line = |row: Row| format!("| `{}` | {} | {} |\n", row.name, row.kind, row.meaning.replace('|', "\\|"));
    let section = |module: &Definition| {
        let lines: String = rows((module.schema)(), "").into_iter().map(line).collect();
        let head = if lines.is_empty() { "" } else { "\n| parameter | type | meaning |\n| --- | --- | --- |\n" };
        format!("\n## {}\n\n{}\n{head}{lines}", title(module), introduction(module))
    };
    let links = by_name().map(|module| format!("[{0}](#{0})", title(module))).join(", ");
    format!(
        "# Modules\n\n`push doc --markdown` writes this page, and `push doc MODULE` shows one module.\n\n{}\n{}",
        textwrap::fill(&links, textwrap::Options::new(WIDTH).break_words(false)),
        by_name().map(section).collect::<String>()
    )
}
