//! Prometheus' text format, for node_exporter's textfile collector.

use std::collections::BTreeMap;

use crate::report::findings::Ledger;
use crate::report::gate::clean;
use crate::report::recap::{Recap, Standing};

fn gauge(name: &str, help: &str, samples: impl IntoIterator<Item = (String, usize)>) -> String {
    // Two masked names can be the same, and a series must not come twice.
    let mut series = BTreeMap::<String, usize>::new();
    samples.into_iter().for_each(|(labels, value)| *series.entry(labels).or_default() += value);
    let lines: String = series.iter().map(|(labels, value)| format!("push_{name}{labels} {value}\n")).collect();
    format!("# HELP push_{name} {help}\n# TYPE push_{name} gauge\n{lines}")
}

fn label(text: &str) -> String {
    clean(text).replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n")
}

pub fn render(_: &Ledger, recap: &Recap) -> String {
    let totals = Standing::ALL.map(|standing| (format!(r#"{{status="{}"}}"#, standing.word()), recap.total(standing)));
    let tasks = recap.hosts().into_iter().flat_map(|(host, counts)| {
        let figures = counts.figures().into_iter().chain([("unknown", counts.unknown)]);
        figures.map(move |(status, count)| (format!(r#"{{host="{}",status="{status}"}}"#, label(host)), count))
    });
    let now = usize::try_from(jiff::Timestamp::now().as_second()).unwrap_or(0);
    [
        gauge("hosts", "Hosts by their gravest result.", totals),
        gauge("tasks", "Each host's tasks by result.", tasks),
        gauge("check_mode", "Whether the run was a check.", [(String::new(), recap.is_check.into())]),
        gauge("last_run_timestamp_seconds", "When the run ended.", [(String::new(), now)]),
    ]
    .concat()
}
