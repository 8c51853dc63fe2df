//! Markdown for a pull request. All text from a project or a host is in code, where it cannot link or mention.

use itertools::Itertools;

use super::title;
use crate::report::findings::{Group, Ledger, Section, Tone, word};
use crate::report::gate::clean_line;
use crate::report::recap::{Recap, counted};

/// GitHub refuses a comment of more than 65,536 characters. Each of the three sections gets a share.
const SECTION_BYTES: usize = 20_000;
const MOST_LINES: usize = 60;

/// More backticks than the text has in a row.
fn fence(text: &str, least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

fn code(text: &str) -> String {
    let text = clean_line(text);
    format!("{0} {text} {0}", fence(&text, 1))
}

fn describe(group: &Group) -> String {
    let (verdict, lines) = (word(group.finding.verdict), &group.finding.lines);
    let (task, names) = (code(&group.finding.title), code(&group.names().join(", ")));
    let heading = format!("\n**{verdict}** {task} on {}: {names}\n", group.size());
    // The sign must begin the line to be coloured.
    let shown = lines.iter().take(MOST_LINES).map(|(tone, line)| match tone {
        Tone::Added | Tone::Removed => clean_line(line.trim_start()),
        Tone::Subject | Tone::Plain => format!(" {}", clean_line(line)),
    });
    let rest = (lines.len() > MOST_LINES).then(|| format!(" ... {}", counted(lines.len() - MOST_LINES, "more line")));
    match shown.chain(rest).join("\n") {
        body if body.is_empty() => heading,
        body => format!("{heading}\n{0}diff\n{body}\n{0}\n", fence(&body, 3)),
    }
}

pub fn render(ledger: &Ledger, recap: &Recap) -> String {
    let mut text = format!("## {}\n\n{}\n", title(recap), recap.summary());
    for groups in ledger.groups().chunk_by(|a, b| a.1.finding.section() == b.1.finding.section()) {
        text += match groups[0].1.finding.section() {
            Section::Course if recap.is_check => "\n### Drift\n",
            Section::Course => "\n### Changes\n",
            Section::Failures => "\n### Failures\n",
            Section::Unknowns => "\n### Unknowns (not drift)\n",
        };
        let (end, mut left_out) = (text.len() + SECTION_BYTES, 0);
        for described in groups.iter().map(|(_, group)| describe(group)) {
            if text.len() + described.len() > end { left_out += 1 } else { text += &described }
        }
        if left_out > 0 {
            text += &format!("\nNo room for {}. An HTML report has them all.\n", counted(left_out, "more result"));
        }
    }
    text
}
