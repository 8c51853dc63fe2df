//! JUnit XML: a suite for each host, and a case for each task.

use std::collections::HashMap;

use itertools::Itertools;

use super::{markup, title};
use crate::engine::event::Verdict;
use crate::report::findings::{Finding, Ledger, word};
use crate::report::recap::Recap;

/// The element that says how a case ended. Drift fails a check; a real run's change is its purpose.
fn element(verdict: Verdict, is_check: bool) -> &'static str {
    match verdict {
        Verdict::Changed if is_check => "failure",
        Verdict::Failed | Verdict::Unreachable => "error",
        Verdict::Skipped | Verdict::Unknown => "skipped",
        _ => "system-out",
    }
}

fn totals(elements: &[&str]) -> String {
    let [failures, errors, skipped] =
        ["failure", "error", "skipped"].map(|name| elements.iter().filter(|element| **element == name).count());
    format!(r#"tests="{}" failures="{failures}" errors="{errors}" skipped="{skipped}""#, elements.len())
}

pub fn render(ledger: &Ledger, recap: &Recap) -> String {
    let mut details = HashMap::<_, Vec<&Finding>>::new();
    for (index, row) in ledger.rows.values().enumerate() {
        for (finding, hosts) in row.findings.exact() {
            hosts.iter().for_each(|host| details.entry((index, host)).or_default().push(finding));
        }
    }
    let (mut suites, mut all) = (String::new(), Vec::new());
    for (host, _) in recap.hosts() {
        let (mut cases, mut elements, name) = (String::new(), Vec::new(), markup(host));
        for (index, (spot, row)) in ledger.rows.iter().enumerate() {
            let Some(&verdict) = row.verdicts.get(host) else { continue };
            let findings = details.get(&(index, host)).into_iter().flatten();
            let text = markup(&findings.map(|finding| format!("{}\n{}", finding.title, finding.body())).join("\n"));
            let element = element(verdict, recap.is_check);
            let inner = match element {
                "system-out" if text.is_empty() => text,
                "system-out" => format!("<system-out>{text}</system-out>"),
                _ => format!(r#"<{element} message="{}">{text}</{element}>"#, word(verdict)),
            };
            let task = markup(&format!("{} ({})", row.name, spot.place));
            cases += &format!("    <testcase classname=\"{name}\" name=\"{task}\">{inner}</testcase>\n");
            elements.push(element);
        }
        suites += &format!("  <testsuite name=\"{name}\" {}>\n{cases}  </testsuite>\n", totals(&elements));
        all.extend(elements);
    }
    let declaration = r#"<?xml version="1.0" encoding="UTF-8"?>"#;
    format!("{declaration}\n<testsuites name=\"{}\" {}>\n{suites}</testsuites>\n", title(recap), totals(&all))
}
