//! The report for programs: one JSON object on each line. `docs/check-mode.md` has the schema.

use serde_json::{Value as Json, json};

use super::findings::{verdict_of, word};
use super::gate::{clean, clean_json};
use super::recap::{Counts, Recap, Standing};
use crate::engine::event::{Event, ItemReport, TaskReport};
use crate::error::Error;
use crate::host::{Diff, DiffLine};
use crate::template::Value;
use crate::template::value::{is_list, is_mapping, one_or_many, pairs};

/// It goes up when a field is removed or changes its meaning, and not for a new field or type.
const VERSION: u32 = 1;

pub fn line(kind: &str, fields: Json) -> String {
    let mut object = serde_json::Map::from_iter([("version".into(), VERSION.into()), ("type".into(), kind.into())]);
    if let Json::Object(fields) = clean_json(fields) {
        object.extend(fields);
    }
    format!("{}\n", Json::Object(object))
}

pub fn lines(event: &Event, recap: &Recap) -> String {
    match event {
        Event::PlayStarted { name, hosts, batch } => {
            let hosts: Vec<&str> = hosts.iter().map(|host| &**host).collect();
            line("play", json!({"name": name, "batch": batch, "hosts": hosts, "check": recap.is_check}))
        }
        Event::Task(report) => line("task", task(report)),
        Event::Owed { host, handler } => line("owed", json!({"host": &**host, "handler": handler})),
        Event::Warning(warning) => line("warning", problem(warning)),
        Event::RunFinished { .. } => {
            let hosts = recap.hosts().into_iter().map(|(name, counts)| line("host", host(name, counts)));
            hosts.chain([line("summary", summary(recap))]).collect()
        }
        _ => String::new(),
    }
}

fn task(task: &TaskReport) -> Json {
    json!({
        "host": &*task.host,
        "name": task.name,
        "file": task.place.source.path.to_string_lossy(),
        "line": task.place.line,
        "status": word(task.verdict),
        "changed": task.changed,
        "items": task.items.iter().map(|it| item(task, it)).collect::<Json>(),
    })
}

fn item(task: &TaskReport, item: &ItemReport) -> Json {
    json!({
        "label": item.label,
        "status": word(verdict_of(task, item)),
        "diffs": item.diffs.iter().map(diff).collect::<Json>(),
        "cause": item.cause.as_ref().map(problem),
        "shown": item.shown.as_ref().map(data),
        "result": item.result.as_ref().map(data),
    })
}

fn diff(diff: &Diff) -> Json {
    let lines = diff.lines.iter().map(|line| match line {
        DiffLine::Removed(text) => json!({"kind": "removed", "text": text}),
        DiffLine::Added(text) => json!({"kind": "added", "text": text}),
        DiffLine::Context(text) => json!({"kind": "context", "text": text}),
        DiffLine::Note(text) => json!({"kind": "note", "text": text}),
    });
    json!({"subject": diff.subject, "lines": lines.collect::<Json>()})
}

pub fn problem(error: &Error) -> Json {
    json!({"message": error.message, "hint": error.hint, "place": error.place.as_ref().map(ToString::to_string)})
}

/// The user's own data, in which a key or a number can be a secret too.
fn data(value: &Value) -> Json {
    let text = || value.to_string();
    match value {
        _ if is_mapping(value) => pairs(value).map(|(key, inner)| (clean(&key.to_string()), data(&inner))).collect(),
        _ if is_list(value) => one_or_many(value).iter().map(data).collect(),
        _ if clean(&text()) != text() => text().into(),
        _ => serde_json::to_value(value).unwrap_or_else(|_| text().into()),
    }
}

fn host(name: &str, counts: &Counts) -> Json {
    let mut host = json!({"host": name, "status": counts.standing().word(), "unknown": counts.unknown});
    counts.figures().into_iter().for_each(|(name, count)| host[name] = count.into());
    host
}

fn summary(recap: &Recap) -> Json {
    let mut summary = json!({"check": recap.is_check, "hosts": recap.hosts().len(), "unknown": recap.unknowns()});
    Standing::ALL.into_iter().for_each(|standing| summary[standing.word()] = recap.total(standing).into());
    summary
}
