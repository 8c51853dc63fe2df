//! A JSON Schema of playbooks and task files, for editors.

use serde_json::{Map, Value, json};

use super::prose;
use crate::playbook::keywords::{BLOCK, HANDLER, IMPORT, Keyword, Level, PLAY, TASK};
use crate::resource::parameters::{Schema, Shape};
use crate::resource::{Definition, definitions};

/// What a task may do besides calling a module.
const ACTIONS: &str = r"^(ansible\.(builtin|legacy)\.)?((include|import)_(tasks|role)|include|meta)$|^with_";

fn shape(shape: &Shape) -> Value {
    // Any value may be given as text, or by a template.
    match shape {
        Shape::Any | Shape::Expression => json!({}),
        Shape::Text => json!({"type": ["string", "number", "boolean", "null"]}),
        Shape::Boolean => json!({"type": ["boolean", "string", "integer", "null"]}),
        Shape::Integer | Shape::Number => json!({"type": ["number", "string", "null"]}),
        Shape::Mapping => json!({"type": ["object", "string", "null"]}),
        Shape::Choice(words) => {
            json!({"anyOf": [{"enum": words}, {"type": ["boolean", "number", "null"]}, {"type": "string", "pattern": r"\{[{%]"}]})
        }
        Shape::List(item) => {
            let item = self::shape(item);
            json!({"anyOf": [{"type": "array", "items": item}, item, {"type": "string"}]})
        }
        Shape::Record(schema) => record(schema()),
    }
}

/// Nothing is required, since `args` and `module_defaults` can supply anything.
fn record(schema: &Schema) -> Value {
    let mut properties = Map::new();
    for spec in &schema.specs {
        let mut property = shape(&spec.shape);
        property["description"] = prose(spec.doc).into();
        properties.extend(spec.names.iter().map(|name| (name.to_string(), property.clone())));
    }
    json!({
        "description": prose(schema.summary),
        "type": ["object", "string", "null"],
        "properties": properties,
        "additionalProperties": schema.open,
    })
}

fn keywords(level: Level) -> Map<String, Value> {
    let property = |name| match name {
        "tasks" | "pre_tasks" | "post_tasks" | "handlers" | "block" | "rescue" | "always" => {
            json!({"type": ["array", "null"], "items": {"$ref": "#/definitions/task"}})
        }
        _ => json!({}),
    };
    Keyword::names_at(level).map(|name| (name.to_owned(), property(name))).collect()
}

fn references(module: &Definition) -> impl Iterator<Item = (String, Value)> {
    let reference = json!({"$ref": format!("#/definitions/{}", module.names[0])});
    let built_in = module.short_names().map(|name| format!("ansible.builtin.{name}"));
    let names = module.short_names().chain(module.names.iter().copied()).map(str::to_owned).chain(built_in);
    names.map(move |name| (name, reference.clone()))
}

pub fn playbook_schema() -> Value {
    let mut task = keywords(TASK | BLOCK | HANDLER);
    task.extend(definitions().flat_map(references));
    let mut named: Map<_, _> =
        definitions().map(|module| (module.names[0].into(), record((module.schema)()))).collect();
    let closed = |properties, patterns: &str| json!({"type": "object", "properties": properties, "patternProperties": {patterns: {}}, "additionalProperties": false});
    named.insert("task".into(), closed(task, ACTIONS));
    named.insert("play".into(), closed(keywords(PLAY | IMPORT), r"^(ansible\.builtin\.)?import_playbook$"));
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A playbook for push, or a file of tasks",
        "type": "array",
        "items": {
            "if": {"anyOf": [{"required": ["hosts"]}, {"required": ["import_playbook"]}, {"required": ["ansible.builtin.import_playbook"]}]},
            "then": {"$ref": "#/definitions/play"},
            "else": {"$ref": "#/definitions/task"},
        },
        "definitions": named,
    })
}
