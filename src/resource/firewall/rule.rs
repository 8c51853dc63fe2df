//! One rule, parsed from iptables' words into a form in which equal rules are equal.

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;

use ipnet::IpNet;

use super::Family;
use crate::bail;
use crate::error::Result;

#[derive(Clone, Debug)]
pub struct Rule {
    /// Each option's match, name and negation, with its values. Their order makes no difference.
    options: BTreeMap<(String, String, bool), Vec<String>>,
    /// The words that iptables-restore is given.
    words: Vec<String>,
}

impl PartialEq for Rule {
    fn eq(&self, other: &Rule) -> bool {
        self.options == other.options
    }
}

impl Rule {
    /// From the words after `-A CHAIN`.
    pub fn parse(words: &[String], family: Family) -> Result<Rule> {
        let mut rule = Rule { options: BTreeMap::new(), words: Vec::new() };
        let (mut extension, mut rest) = (String::new(), words);
        while !rest.is_empty() {
            let negated = rest[0] == "!";
            let Some((option, tail)) = rest[usize::from(negated)..].split_first() else {
                bail!("the rule ends in `!`")
            };
            let is_value = |word: &&String| !word.starts_with('-') && *word != "!";
            let count =
                if option == "--comment" { tail.len().min(1) } else { tail.iter().take_while(is_value).count() };
            let values =
                tail[..count].iter().map(|value| canonical(option, value, family)).collect::<Result<Vec<_>>>()?;
            rest = &tail[count..];
            rule.words
                .extend(negated.then(|| "!".to_owned()).into_iter().chain([option.clone()]).chain(values.clone()));
            let is_any = |value: &String| {
                !negated && matches!((&**option, &**value), ("-s" | "-d", "0.0.0.0/0" | "::/0") | ("-p", "all"))
            };
            match option.as_str() {
                "-m" => extension = values.concat(),
                _ if values.iter().any(is_any) => {}
                _ => {
                    let owner = if option.starts_with("--") { extension.clone() } else { String::new() };
                    rule.options.entry((owner, option.clone(), negated)).or_default().extend(values);
                }
            }
        }
        Ok(rule)
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quote = |word: &String| match word.is_empty() || word.contains([' ', '\t', '"', '\'', '\\']) {
            true => format!("\"{}\"", word.replace('\\', "\\\\").replace('"', "\\\"")),
            false => word.clone(),
        };
        f.write_str(&self.words.iter().map(quote).collect::<Vec<_>>().join(" "))
    }
}

fn canonical(option: &str, value: &str, family: Family) -> Result<String> {
    Ok(match option {
        "-s" | "-d" => network(value, family)?,
        "-p" => match value.to_lowercase().as_str() {
            "0" => "all",
            "1" => "icmp",
            "6" => "tcp",
            "17" => "udp",
            "58" | "icmpv6" => "ipv6-icmp",
            other => other,
        }
        .into(),
        "--sport" | "--dport" => ports(value)?,
        "--state" | "--ctstate" => {
            let states: std::collections::BTreeSet<_> = value.split(',').map(str::to_uppercase).collect();
            Vec::from_iter(states).join(",")
        }
        _ => value.into(),
    })
}

fn network(text: &str, family: Family) -> Result<String> {
    match text.parse::<IpNet>().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from)) {
        Some(network) if network.addr().is_ipv4() == (family == Family::V4) => Ok(network.trunc().to_string()),
        // iptables-save prints a mask that is not a prefix in this form.
        None if text.split_once('/').is_some_and(|(_, mask)| mask.parse::<IpAddr>().is_ok()) => Ok(text.into()),
        _ => bail!("'{text}' is not an {family} address, with or without a prefix length"),
    }
}

fn ports(text: &str) -> Result<String> {
    let (first, last) = text.split_once([':', '-']).unwrap_or((text, text));
    let port = |text: &str, open: u16| if text.is_empty() { Some(open) } else { text.parse().ok() };
    match port(first, 0).zip(port(last, u16::MAX)) {
        Some((first, last)) if first == last => Ok(first.to_string()),
        Some((first, last)) if first < last => Ok(format!("{first}:{last}")),
        _ => bail!("'{text}' is not a port number or a range of them"),
    }
}
