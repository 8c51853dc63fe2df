use std::collections::BTreeMap;
use std::sync::Arc;

use super::Family;
use super::rule::Rule;
use super::table::{Chain, Table, TableName};
use crate::error::{Error, Result};
use crate::host::{Diff, Plan, Planned, Planner, Stop, planner};
use crate::resource::{Controller, Module};
use crate::{bail, fields};

choices! {
    pub enum State { Present = "present", Absent = "absent" }
}

choices! {
    pub enum Action { Append = "append", Insert = "insert" }
}

choices! {
    pub enum Policy { Accept = "ACCEPT", Drop = "DROP" }
}

parameters! {
    /// Adds or removes one rule or one chain, or sets a policy.
    pub struct Iptables {
        /// The table.
        table: TableName = "filter",
        /// The chain.
        chain: String,
        /// The address family.
        ip_version: Family = "ipv4",
        /// Whether the rule or chain is to be there.
        state: State = "present",
        /// Where a missing rule goes: last or first.
        action: Action = "append",
        /// Make a missing chain; with no rule and `state: absent`, remove the chain.
        chain_management: bool = false,
        /// The policy of a built-in chain.
        policy: Option<Policy>,
        /// The protocol.
        protocol: Option<String>,
        /// The source address or network. A leading `!` negates this and the fields below.
        source: Option<String>,
        /// The destination address or network.
        destination: Option<String>,
        /// The incoming interface.
        in_interface: Option<String>,
        /// The outgoing interface.
        out_interface: Option<String>,
        /// A port number, or a range like `8000:8080`.
        source_port: Option<String>,
        /// A port number, or a range like `8000:8080`.
        destination_port: Option<String>,
        /// `state` makes `ctstate` use the state match in place of conntrack.
        r#match: Vec<String>,
        /// Connection states.
        ctstate: Vec<String>,
        /// A comment.
        comment: Option<String>,
        /// The target.
        jump: Option<String>,
    }
}

impl Module for Iptables {
    const NAMES: &[&str] = &["ansible.builtin.iptables"];

    fn prepare(self, _: &Controller<'_>) -> Result<Planner> {
        let words = self.words();
        if words.iter().any(|word| word.contains(['\n', '\r'])) || self.chain.contains(char::is_whitespace) {
            bail!("a rule cannot contain a line break, nor a chain's name a blank");
        }
        let rule = (!words.is_empty()).then(|| Rule::parse(&words, self.ip_version).map(Arc::new)).transpose()?;
        let table = Table(self.ip_version, self.table);
        Ok(planner(move |host| {
            let before = host.get(&table)?;
            let mut after = (*before).clone();
            self.edit(&mut after, rule.as_ref())?;
            let lines = |chains: &BTreeMap<String, Chain>| {
                chains.get(&self.chain).map(|chain| chain.lines(&self.chain)).unwrap_or_default()
            };
            if after != *before {
                host.show(Diff::new(format!("{} -t {}", table.tool(), self.table)).compare(
                    &lines(&before),
                    &lines(&after),
                    0,
                ));
                host.set(table, before, Arc::new(after));
            }
            Plan::returning(
                fields! {"chain" => &self.chain, "table" => self.table.to_string(), "rule" => words.join(" ")},
            )
        }))
    }
}

impl Iptables {
    fn words(&self) -> Vec<String> {
        let states = Some(self.ctstate.join(",")).filter(|states| !states.is_empty());
        let tracking = if self.r#match.iter().any(|name| name == "state") {
            ("state", "--state")
        } else {
            ("conntrack", "--ctstate")
        };
        let transport = self.protocol.clone().unwrap_or_default().to_lowercase();
        let fields = [
            ("", "-p", &self.protocol),
            ("", "-s", &self.source),
            ("", "-d", &self.destination),
            ("", "-i", &self.in_interface),
            ("", "-o", &self.out_interface),
            (&transport, "--sport", &self.source_port),
            (&transport, "--dport", &self.destination_port),
            (tracking.0, tracking.1, &states),
            ("comment", "--comment", &self.comment),
            ("", "-j", &self.jump),
        ];
        let (mut words, mut loaded) = (Vec::new(), "");
        for (extension, option, value) in
            fields.into_iter().filter_map(|(extension, option, value)| Some((extension, option, value.as_deref()?)))
        {
            if !extension.is_empty() && std::mem::replace(&mut loaded, extension) != extension {
                words.extend(["-m", extension]);
            }
            let negated = value.strip_prefix('!').filter(|_| option != "--comment");
            words.extend(negated.map(|_| "!").into_iter().chain([option, negated.map_or(value, str::trim)]));
        }
        words.into_iter().map(str::to_owned).collect()
    }

    fn edit(&self, chains: &mut BTreeMap<String, Chain>, rule: Option<&Arc<Rule>>) -> Planned<()> {
        if self.chain_management && self.state == State::Present {
            chains.entry(self.chain.clone()).or_default();
        }
        let chain = match chains.get_mut(&self.chain) {
            Some(chain) => chain,
            None if self.state == State::Absent => return Ok(()),
            None => {
                let error = Error::new(format!("`chain`: the {} table has no chain {}", self.table, self.chain));
                return Err(Stop::Missing(error.hint("set `chain_management: true` to make it")));
            }
        };
        match (self.policy, rule, self.state) {
            (Some(_), ..) if chain.policy.is_none() => bail!("`policy` is only for built-in chains"),
            (Some(policy), ..) => chain.policy = Some(policy.to_string()),
            (_, Some(rule), State::Absent) => chain.rules.retain(|other| other != rule),
            (_, Some(rule), _) if chain.rules.contains(rule) => {}
            (_, Some(rule), _) => {
                chain.rules.insert(if self.action == Action::Insert { 0 } else { chain.rules.len() }, rule.clone())
            }
            (_, None, State::Absent) if self.chain_management && chain.policy.is_none() => {
                _ = chains.remove(&self.chain)
            }
            (_, None, _) => {}
        }
        Ok(())
    }
}
