//! From a rule's words to its parts. What is not understood is kept word for word, so that it equals only itself.

use super::extensions::{self, BASE, Known, options_of};
use super::words::TEXT_OPTIONS;
use super::{Clause, Extension, Parts};
use crate::bail;
use crate::error::Result;
use crate::resource::firewall::Family;

#[rustfmt::skip]
const COMMANDS: &[&str] = &[
    "-A", "-C", "-D", "-E", "-F", "-I", "-L", "-N", "-P", "-R", "-S", "-X", "-Z", "-t", "--append", "--delete",
    "--flush", "--insert", "--new-chain", "--policy", "--replace", "--table",
];

/// Which extension was named last.
#[derive(Clone, Copy)]
enum Latest {
    None,
    Match(usize),
    Target,
}

struct Parser<'a> {
    rest: &'a [String],
    family: Family,
    parts: Parts,
    latest: Latest,
    /// The words so far, with the values that we understand respelled.
    words: Vec<String>,
}

/// The parts, and words that mean the same.
pub fn parse(words: &[String], family: Family) -> Result<(Parts, Vec<String>)> {
    let parts = Parts { understood: true, ..Parts::default() };
    let mut parser = Parser { rest: words, family, parts, latest: Latest::None, words: Vec::new() };
    while !parser.rest.is_empty() {
        parser.option()?;
    }
    parser.finish()?;
    Ok((parser.parts, parser.words))
}

fn find(options: Option<&'static [Known]>, name: &str) -> Option<&'static Known> {
    options?.iter().find(|known| known.names.contains(&name))
}

impl<'a> Parser<'a> {
    fn take(&mut self, count: usize, option: &str) -> Result<&'a [String]> {
        let Some((taken, rest)) = self.rest.split_at_checked(count) else { bail!("{option} lacks a value") };
        self.rest = rest;
        Ok(taken)
    }

    fn protocol(&self) -> String {
        let clause = self.parts.base.iter().find(|clause| clause.name == "-p" && !clause.negated);
        clause.map_or("", Clause::value).into()
    }

    fn option(&mut self) -> Result<()> {
        let negated = self.rest[0] == "!";
        let name = self.take(1 + usize::from(negated), "!")?[usize::from(negated)].as_str();
        match name {
            _ if !name.starts_with('-') => bail!("'{name}' is not an option, and no option takes it as its value"),
            _ if COMMANDS.contains(&name) => bail!("{name} is not part of a rule; chain and table are parameters"),
            "-m" | "--match" | "-j" | "--jump" | "-g" | "--goto" if !negated => return self.extension(name),
            "-c" | "--set-counters" if !negated => {
                let count = if self.rest.first().is_some_and(|both| both.contains(',')) { 1 } else { 2 };
                let counters = self.take(count, name)?.join(",");
                match counters.split_once(',').map(|(packets, bytes)| (packets.parse(), bytes.parse())) {
                    Some((Ok(packets), Ok(bytes))) => self.parts.counters = Some((packets, bytes)),
                    _ => bail!("{name} takes the numbers of packets and bytes"),
                }
            }
            "-4" | "--ipv4" if self.family == Family::V4 => {}
            "-6" | "--ipv6" if self.family == Family::V6 => {}
            "-4" | "--ipv4" | "-6" | "--ipv6" => bail!("{name} cannot be in an {} rule", self.family),
            _ if let Some(known) = find(Some(BASE), name) => {
                let clause = self.known_clause(known, negated)?;
                if self.parts.base.iter().any(|other| other.name == clause.name) {
                    bail!("{name} is given twice");
                }
                self.parts.base.push(clause);
            }
            _ => return self.extension_option(name, negated),
        }
        Ok(())
    }

    fn extension(&mut self, option: &str) -> Result<()> {
        let name = &self.take(1, option)?[0];
        if name.is_empty() || name.starts_with(['-', '!']) || name.contains(char::is_whitespace) {
            bail!("'{name}' is not a name for {option}");
        }
        let short = &option.trim_start_matches('-')[..1];
        self.words.extend([format!("-{short}"), name.clone()]);
        if short == "m" {
            self.load(if name == "icmpv6" { "icmp6" } else { name });
        } else if self.parts.target.replace(Extension::named(name)).is_some() {
            bail!("a rule can have only one target");
        } else {
            (self.parts.goes_to, self.latest) = (short == "g", Latest::Target);
        }
        Ok(())
    }

    fn load(&mut self, name: &str) -> &mut Extension {
        self.latest = Latest::Match(self.parts.matches.len());
        self.parts.matches.push_mut(Extension::named(name))
    }

    fn at(&mut self, which: Latest) -> Option<&mut Extension> {
        match which {
            Latest::None => None,
            Latest::Match(index) => self.parts.matches.get_mut(index),
            Latest::Target => self.parts.target.as_mut(),
        }
    }

    /// The extension that surely owns an option: one that is loaded, or the protocol's own.
    fn owner(&mut self, name: &str) -> Option<(Latest, &'static Known)> {
        if self.parts.matches.iter().any(|loaded| options_of(&loaded.name).is_none()) {
            return Some((self.latest, find(options_of(&self.at(self.latest)?.name), name)?));
        }
        for which in (0..self.parts.matches.len()).rev().map(Latest::Match).chain([Latest::Target]) {
            if let Some(known) = self.at(which).and_then(|extension| find(options_of(&extension.name), name)) {
                return Some((which, known));
            }
        }
        // getopt takes `--dport` for multiport's `--dports`.
        let implied = self.protocol().replace("ipv6-icmp", "icmp6");
        let known = find(options_of(&implied), name).filter(|_| self.parts.find("multiport").is_none())?;
        self.load(&implied);
        Some((self.latest, known))
    }

    fn extension_option(&mut self, name: &str, negated: bool) -> Result<()> {
        let (which, clause) = match self.owner(name) {
            Some((which, known)) => (which, self.known_clause(known, negated)?),
            None => (self.latest, self.unknown_clause(name, negated)?),
        };
        match self.at(which) {
            Some(extension) => extension.clauses.push(clause),
            None => self.load("").clauses.push(clause),
        }
        Ok(())
    }

    fn known_clause(&mut self, known: &Known, negated: bool) -> Result<Clause> {
        let name = known.names[0];
        if negated && !known.negatable {
            bail!("{name} cannot be negated");
        }
        let mut clause = Clause { name: name.into(), negated, values: self.take(known.values, name)?.to_vec() };
        self.parts.understood &= extensions::respell(&mut clause, &self.protocol(), self.family)?;
        self.parts.understood &= !(negated && extensions::is_default(&clause));
        self.words.extend(clause.words().map(str::to_owned));
        Ok(clause)
    }

    fn unknown_clause(&mut self, name: &str, negated: bool) -> Result<Clause> {
        let values = self.rest.iter().take_while(|word| !word.starts_with('-') && *word != "!").count();
        let count = if TEXT_OPTIONS.contains(&name) { 1 } else { values };
        let clause = Clause { name: name.into(), negated, values: self.take(count, name)?.to_vec() };
        self.parts.understood = false;
        self.words.extend(clause.words().map(str::to_owned));
        Ok(clause)
    }

    fn finish(&mut self) -> Result<()> {
        let (protocol, parts) = (self.protocol(), &mut self.parts);
        tidy(&mut parts.base, BASE);
        if let Some(target) =
            parts.target.as_mut().filter(|target| target.name == "REJECT" && target.clauses.is_empty())
        {
            let values = vec![extensions::rejections(self.family)[0].into()];
            target.clauses.push(Clause { name: "--reject-with".into(), negated: false, values });
        }
        for extension in &parts.matches {
            let needs_protocol = ["tcp", "udp", "icmp"].contains(&extension.name.as_str());
            if needs_protocol && extension.name != protocol && parts.understood {
                bail!("-m {0} needs the protocol {0}", extension.name);
            }
            let is_repeated = parts.matches.iter().filter(|other| other.name == extension.name).count() > 1;
            parts.understood &= is_complete(extension, &protocol) && !(needs_protocol && is_repeated);
        }
        parts.understood &= parts.target.as_ref().is_none_or(|target| is_complete(target, &protocol))
            || parts.chain_jumped_to().is_some();
        for extension in parts.matches.iter_mut().chain(&mut parts.target) {
            let is_known = |clause: &Clause| find(options_of(&extension.name), &clause.name).is_some();
            if let Some(options) = options_of(&extension.name).filter(|_| extension.clauses.iter().all(is_known)) {
                tidy(&mut extension.clauses, options);
            }
        }
        Ok(())
    }
}

/// Whether iptables will take a known extension as it stands. If not, the host says what is wrong with it.
fn is_complete(extension: &Extension, protocol: &str) -> bool {
    let clauses = &extension.clauses;
    let has_ports = ["tcp", "udp"].contains(&protocol);
    let is_whole = match extension.name.as_str() {
        "tcp" | "udp" | "LOG" | "ACCEPT" | "DROP" | "RETURN" | "MASQUERADE" => true,
        "multiport" => clauses.len() == 1 && has_ports,
        "icmp6" => clauses.len() == 1 && protocol == "ipv6-icmp",
        "limit" => clauses.iter().any(|clause| clause.name == "--limit"),
        "REDIRECT" => has_ports,
        "DNAT" | "SNAT" => clauses.first().is_some_and(|to| has_ports || !to.value().contains(':')),
        name => options_of(name).is_some() && !clauses.is_empty(),
    };
    is_whole && clauses.iter().enumerate().all(|(index, a)| clauses[..index].iter().all(|b| a.name != b.name))
}

fn tidy(clauses: &mut Vec<Clause>, order: &[Known]) {
    clauses.retain(|clause| clause.negated || !extensions::is_default(clause));
    clauses.sort_by_key(|clause| order.iter().position(|known| known.names[0] == clause.name));
}
