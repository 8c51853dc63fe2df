//! What only the host can say of a rule: the addresses behind a name, and how its iptables saves the rule.

use std::collections::BTreeSet;
use std::net::IpAddr;

use bstr::ByteSlice;

use super::RulesFile;
use super::rule::words;
use super::rules_file::Command;
use super::table::Table;
use crate::error::{Error, Result};
use crate::host::{Fact, Probe};
use crate::remote::{Operation, Output, Reply, Script};
use crate::sh;

/// A rule that stands before each question's answer in the scratch table, followed by its number.
const MARKER: &str = "-m comment --comment push-question-";

/// Stands in for any chain that is not built in.
const SCRATCH_CHAIN: &str = "push-scratch";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct HostName(pub String);

impl Fact for HostName {
    type State = BTreeSet<IpAddr>;

    /// `ahosts` leaves out a family that the host has no address in, and `hosts` gives only one family.
    fn probes(names: &[HostName]) -> Vec<Probe<HostName>> {
        let probe = |name: &HostName| {
            Probe::single(name, sh!("getent ahosts {}; getent hosts {}", name.0, name.0), |name, output| {
                let text = output.stdout.to_str_lossy();
                let found: BTreeSet<_> =
                    text.lines().filter_map(|line| line.split_whitespace().next()?.parse().ok()).collect();
                if found.is_empty() {
                    crate::bail!("'{}' is neither an address nor a name that the host can resolve", name.0);
                }
                Ok(found)
            })
        };
        names.iter().map(probe).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spelling {
    pub table: Table,
    pub chain: String,
    pub rule: String,
    /// The chain that the rule jumps to, which the scratch table must have too.
    pub jump: Option<String>,
}

#[derive(Clone, PartialEq)]
pub enum Answer {
    Saved(Vec<String>),
    /// The host allows no scratch namespace, and could only say whether the chain has the rule.
    Checked(bool),
}

impl Spelling {
    /// The kernel checks a rule against the built-in chain that it is in.
    fn scratch_chain(&self) -> &str {
        if self.table.1.built_in_chains().contains(&self.chain.as_str()) { &self.chain } else { SCRATCH_CHAIN }
    }

    fn check(&self) -> Script {
        let tool = sh!("{} -w 30 -t {}", self.table.0.tool(), self.table.1.to_string());
        let has_jump = self.jump.iter().map(|chain| sh!("{} -S {} >/dev/null &&", tool, chain));
        sh!("{} {} -C {} {}", Script::words(has_jump), tool, self.chain, Script::words(words::split(&self.rule)))
    }
}

/// Loads the rules into an empty network namespace and saves them. The live rules are not touched.
fn in_scratch_namespace(questions: &[Spelling], first_number: usize) -> Script {
    let Table(family, table) = questions[0].table;
    let chains: BTreeSet<_> =
        questions.iter().filter_map(|asked| asked.jump.as_deref()).chain([SCRATCH_CHAIN]).collect();
    let mut input = format!("*{table}\n");
    input.extend(chains.iter().map(|name| format!(":{name} - [0:0]\n")));
    let mut sets = BTreeSet::new();
    for (number, question) in (first_number..).zip(questions) {
        input += &format!("-A {0} {MARKER}{number}\n-A {0} {1}\n", question.scratch_chain(), question.rule);
        let words = words::split(&question.rule);
        let named =
            words.windows(2).filter(|pair| ["--match-set", "--add-set", "--del-set", "--map-set"].contains(&&*pair[0]));
        sets.extend(named.map(|pair| pair[1].clone()));
    }
    let set_family = if family == super::Family::V4 { "inet" } else { "inet6" };
    sh!(
        r#"{} | XTABLES_LOCKFILE=/proc/self/ns/net unshare -n sh -c '_tool=$1 _family=$2; shift 2
        for _set; do ipset create "$_set" hash:ip family "$_family"; done; "$_tool-restore" && "$_tool-save"' - {} {} {}"#,
        Script::printing(format!("{input}COMMIT\n").as_bytes()),
        family.tool(),
        set_family,
        Script::words(sets)
    )
}

/// Adds each saved rule to the answer whose marker it follows.
fn sort_out(dump: &[u8], answers: &mut [Vec<String>]) -> Result<()> {
    let (text, mut current) = (dump.to_str_lossy(), 0);
    for line in RulesFile::parse(&text)?.sections.iter().flat_map(|section| &section.lines) {
        let Command::Append { rule, .. } = line.command else { continue };
        match rule.strip_prefix(MARKER).and_then(|number| number.parse().ok()) {
            Some(number) => current = number,
            None => answers.get_mut(current).into_iter().for_each(|answer| answer.push(rule.into())),
        }
    }
    Ok(())
}

fn refusal(output: &Output) -> Error {
    let said = output.complaint().message;
    let is_noise = |line: &&str| ["Try `", "Error occurred", "# Warning"].iter().any(|start| line.starts_with(start));
    Error::new(said.lines().filter(|line| !is_noise(line)).map(str::trim).collect::<Vec<_>>().join(" "))
}

/// All in one namespace. Only if that fails does each get its own, to find the one at fault.
fn probe(questions: &[Spelling]) -> Probe<Spelling> {
    let together = sh!(
        "if {}; then _asked=done; elif unshare -n true; then _asked=alone; else _asked=check; echo check; fi",
        in_scratch_namespace(questions, 0)
    );
    let alone = questions.iter().enumerate().map(|(number, question)| {
        let scratch = in_scratch_namespace(std::slice::from_ref(question), number);
        sh!("case $_asked in alone) {};; check) {};; esac", scratch, question.check())
    });
    Probe::new(questions, [together].into_iter().chain(alone).map(Operation::Read).collect(), |questions, replies| {
        let outputs = replies.into_iter().map(Reply::output).collect::<Result<Vec<_>>>()?;
        let (together, alone) = outputs.split_first().ok_or("the host's reply is incomplete")?;
        if together.stdout == b"check\n" {
            let checked = |output: &Output| match output.status {
                0 | 1 => Ok(Answer::Checked(output.status == 0)),
                _ => Err(refusal(output)),
            };
            return Ok(alone.iter().map(checked).collect());
        }
        let mut answers = vec![Vec::new(); questions.len()];
        outputs.iter().try_for_each(|output| sort_out(&output.stdout, &mut answers))?;
        let answer = |(saved, output): (Vec<String>, &Output)| match saved.is_empty() {
            true => Err(refusal(output)),
            false => Ok(Answer::Saved(saved)),
        };
        Ok(answers.into_iter().zip(alone).map(answer).collect())
    })
}

impl Fact for Spelling {
    type State = Answer;

    fn probes(questions: &[Spelling]) -> Vec<Probe<Spelling>> {
        questions.chunk_by(|a, b| a.table == b.table).map(probe).collect()
    }
}
