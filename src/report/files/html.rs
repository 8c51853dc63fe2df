//! One page that needs nothing else. Its script gets the results as JSON, and only ever sets them as text.

use serde_json::{Value as Json, json};

use super::title;
use crate::report::findings::{Group, Ledger, Tone, word};
use crate::report::gate::clean_json;
use crate::report::recap::Recap;

const PAGE: &str = include_str!("page.html");
const SCRIPT: &str = include_str!("page.js");

fn describe(task: usize, group: &Group) -> Json {
    let lines = group.finding.lines.iter().map(|(tone, line)| match tone {
        Tone::Subject => json!(["subject", line]),
        Tone::Removed => json!(["removed", line]),
        Tone::Added => json!(["added", line]),
        Tone::Plain => json!(["plain", line]),
    });
    json!({
        "task": task,
        "status": word(group.finding.verdict),
        "title": group.finding.title,
        "names": group.names().join(", "),
        "hosts": group.hosts.iter().map(|host| &**host).collect::<Json>(),
        "lines": lines.collect::<Json>(),
    })
}

pub fn render(ledger: &Ledger, recap: &Recap) -> String {
    let hosts = recap.hosts();
    let tasks = ledger.rows.iter().map(|(spot, row)| {
        let cells = hosts.iter().map(|(host, _)| row.verdicts.get(*host).map(|verdict| word(*verdict)));
        json!({"name": row.name, "play": ledger.plays.get(spot.play), "cells": cells.collect::<Json>()})
    });
    let data = clean_json(json!({
        "title": title(recap),
        "summary": recap.summary(),
        "time": jiff::Timestamp::now().strftime("%F %T UTC").to_string(),
        "hosts": hosts.iter().map(|(host, _)| &***host).collect::<Json>(),
        "tasks": tasks.collect::<Json>(),
        "groups": ledger.groups().iter().map(|(task, group)| describe(*task, group)).collect::<Json>(),
    }));
    let hash = data_encoding::BASE64.encode(ring::digest::digest(&ring::digest::SHA256, SCRIPT.as_bytes()).as_ref());
    // With no `<` in it, the data cannot end its element. It goes in last, so that nothing in it is replaced.
    let data = data.to_string().replace('<', r"\u003c");
    PAGE.replace("@HASH@", &hash).replace("@SCRIPT@", SCRIPT).replace("@DATA@", &data)
}
