//! A rule as named fields, and the words that they stand for.

use crate::bail;
use crate::error::Result;
use crate::resource::firewall::Family;

choices! {
    pub enum Syn { Ignore = "ignore", Match = "match", Negate = "negate" }
}

parameters! {
    /// A test of TCP flags.
    pub struct TcpFlags {
        /// The flags to look at.
        flags: Vec<String>,
        /// Those of them that must be set.
        flags_set: Vec<String>,
    }
}

parameters! {
    /// One rule. A leading `!` negates a field that tests packets.
    pub struct RuleFields {
        /// The protocol's name or number.
        protocol: Option<String>,
        /// Source addresses, networks or host names, with commas between them.
        source: Option<String>,
        /// Destination addresses, networks or host names, with commas between them.
        destination: Option<String>,
        /// The incoming interface. A final `+` matches any ending.
        in_interface: Option<String>,
        /// The outgoing interface. A final `+` matches any ending.
        out_interface: Option<String>,
        /// True for the second and later fragments of a packet only, `!` for the others.
        fragment: Option<String>,
        /// A port, a service, or a range like `8000:8080`.
        source_port: Option<String>,
        /// A port, a service, or a range like `8000:8080`.
        destination_port: Option<String>,
        /// Up to 15 ports, of which a range counts as two.
        destination_ports: Vec<String>,
        /// The TCP flags to test.
        tcp_flags: Option<TcpFlags>,
        /// Whether to match only the first packet of a TCP connection, or only the others.
        syn: Syn = "ignore",
        /// The ICMP type, by name or as `type/code`.
        icmp_type: Option<String>,
        /// Further matches to load. With `state` among them, `ctstate` uses that in place of conntrack.
        r#match: Vec<String>,
        /// Connection states.
        ctstate: Vec<String>,
        /// A range of source addresses, like `192.0.2.1-192.0.2.9`.
        src_range: Option<String>,
        /// A range of destination addresses.
        dst_range: Option<String>,
        /// An ipset. It needs `match_set_flags`.
        match_set: Option<String>,
        /// Which of a packet's addresses and ports are looked up in the set, like `src` or `dst,dst`.
        match_set_flags: Option<String>,
        /// The highest average rate, like `5/minute`.
        limit: Option<String>,
        /// How many packets may match before `limit` applies.
        limit_burst: Option<String>,
        /// The user who owns the sending socket.
        uid_owner: Option<String>,
        /// The group that owns the sending socket.
        gid_owner: Option<String>,
        /// A comment of up to 255 bytes.
        comment: Option<String>,
        /// The target or chain. The fields of LOG, REJECT and DSCP imply theirs.
        jump: Option<String>,
        /// A chain to go on in without coming back.
        goto: Option<String>,
        /// The answer that REJECT sends.
        reject_with: Option<String>,
        /// Up to 29 bytes that LOG puts first.
        log_prefix: Option<String>,
        /// LOG's level, as a number or a name from `emerg` to `debug`.
        log_level: Option<String>,
        /// The new destination, for DNAT.
        to_destination: Option<String>,
        /// The new source, for SNAT.
        to_source: Option<String>,
        /// The new port or ports, for REDIRECT and MASQUERADE.
        to_ports: Option<String>,
        /// Where TEE sends its copy.
        gateway: Option<String>,
        /// The value that DSCP sets.
        set_dscp_mark: Option<String>,
        /// The class that DSCP sets.
        set_dscp_mark_class: Option<String>,
        /// The packet and byte counts that a new rule starts with, like `"5 500"`.
        set_counters: Option<String>,
    }
}

#[derive(Default)]
struct Words(Vec<String>);

fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().filter(|value| !value.is_empty())
}

impl Words {
    fn push(&mut self, words: &[&str]) {
        self.0.extend(words.iter().map(|word| word.to_string()));
    }

    fn text(&mut self, option: &str, value: &Option<String>) {
        given(value).into_iter().for_each(|value| self.push(&[option, value]));
    }

    fn test(&mut self, option: &str, value: &Option<String>) {
        match given(value).map(str::trim) {
            Some(value) if let Some(value) = value.strip_prefix('!') => self.push(&["!", option, value.trim()]),
            Some(value) => self.push(&[option, value]),
            None => {}
        }
    }

    /// A match with those of its options that are given, if any is.
    fn extension(&mut self, name: &str, options: &[(&str, &Option<String>)]) {
        if options.iter().any(|(_, value)| given(value).is_some()) {
            self.push(&["-m", name]);
            options.iter().for_each(|(option, value)| self.test(option, value));
        }
    }

    fn loads(&self, name: &str) -> bool {
        self.0.windows(2).any(|pair| pair[0] == "-m" && pair[1] == name)
    }
}

impl RuleFields {
    /// `families` are those that the task is for. An ICMP type without a protocol's family needs it.
    pub fn words(&self, families: &[Family]) -> Result<Vec<String>> {
        let mut words = Words::default();
        words.test("-p", &self.protocol);
        words.test("-s", &self.source);
        words.test("-d", &self.destination);
        words.test("-i", &self.in_interface);
        words.test("-o", &self.out_interface);
        match given(&self.fragment).map(str::to_lowercase).as_deref() {
            None | Some("false" | "no" | "off" | "0") => {}
            Some(negated) if negated.starts_with('!') => words.push(&["!", "-f"]),
            Some(_) => words.push(&["-f"]),
        }
        self.add_transport(&mut words, families)?;
        self.add_matches(&mut words)?;
        self.add_target(&mut words);
        given(&self.set_counters).into_iter().for_each(|counts| words.push(&["-c", &counts.trim().replace(' ', ",")]));
        Ok(words.0)
    }

    fn add_transport(&self, words: &mut Words, families: &[Family]) -> Result<()> {
        let protocol = given(&self.protocol).unwrap_or_default().to_lowercase();
        let has_ports = given(&self.source_port).or(given(&self.destination_port)).is_some();
        if protocol.is_empty() && (has_ports || !self.destination_ports.is_empty()) {
            bail!("a port needs a `protocol`, such as tcp or udp");
        }
        if has_ports && self.r#match.iter().any(|name| name == "multiport") && self.destination_ports.is_empty() {
            words.extension("multiport", &[("--sports", &self.source_port)]);
            words.extension("multiport", &[("--dports", &self.destination_port)]);
        } else {
            words.test("--sport", &self.source_port);
            words.test("--dport", &self.destination_port);
        }
        if let Some(tcp) = self.tcp_flags.as_ref().filter(|tcp| !tcp.flags.is_empty() || !tcp.flags_set.is_empty()) {
            if tcp.flags.is_empty() || tcp.flags_set.is_empty() {
                bail!("`tcp_flags` needs both flags and flags_set, which may be NONE");
            }
            words.push(&["--tcp-flags", &tcp.flags.join(","), &tcp.flags_set.join(",")]);
        }
        match self.syn {
            Syn::Ignore => {}
            Syn::Match => words.push(&["--syn"]),
            Syn::Negate => words.push(&["!", "--syn"]),
        }
        let is_v6 = families == [Family::V6] || protocol.contains('6') || protocol == "58";
        words.test(if is_v6 { "--icmpv6-type" } else { "--icmp-type" }, &self.icmp_type);
        words.extension("multiport", &[("--dports", &Some(self.destination_ports.join(",")))]);
        Ok(())
    }

    fn add_matches(&self, words: &mut Words) -> Result<()> {
        let asks_for = |name: &str| self.r#match.iter().any(|other| other == name);
        let (tracker, option) =
            if asks_for("state") && !asks_for("conntrack") { ("state", "--state") } else { ("conntrack", "--ctstate") };
        words.extension(tracker, &[(option, &Some(self.ctstate.join(",")))]);
        words.extension("iprange", &[("--src-range", &self.src_range), ("--dst-range", &self.dst_range)]);
        words.extension("set", &[("--match-set", &self.match_set)]);
        match (given(&self.match_set), given(&self.match_set_flags)) {
            (Some(_), Some(flags)) => words.push(&[flags]),
            (None, None) => {}
            _ => bail!("`match_set` and `match_set_flags` go together"),
        }
        words.extension("owner", &[("--uid-owner", &self.uid_owner), ("--gid-owner", &self.gid_owner)]);
        words.extension("limit", &[("--limit", &self.limit), ("--limit-burst", &self.limit_burst)]);
        if let Some(comment) = given(&self.comment) {
            words.push(&["-m", "comment", "--comment", comment]);
        }
        let is_implied = |name: &str| match name {
            "icmp" | "icmp6" | "icmpv6" => given(&self.icmp_type).is_some(),
            _ => {
                ["tcp", "udp", "sctp", "dccp"].contains(&name)
                    && words
                        .0
                        .iter()
                        .any(|word| ["--sport", "--dport", "--syn", "--tcp-flags"].contains(&word.as_str()))
            }
        };
        let further: Vec<_> = self.r#match.iter().filter(|name| !words.loads(name) && !is_implied(name)).collect();
        further.into_iter().for_each(|name| words.push(&["-m", name]));
        Ok(())
    }

    fn add_target(&self, words: &mut Words) {
        let options = [
            ("REJECT", "--reject-with", &self.reject_with),
            ("LOG", "--log-prefix", &self.log_prefix),
            ("LOG", "--log-level", &self.log_level),
            ("DSCP", "--set-dscp", &self.set_dscp_mark),
            ("DSCP", "--set-dscp-class", &self.set_dscp_mark_class),
            ("", "--to-destination", &self.to_destination),
            ("", "--to-source", &self.to_source),
            ("", "--to-ports", &self.to_ports),
            ("", "--gateway", &self.gateway),
        ];
        let implied = options.iter().find(|(.., value)| given(value).is_some()).map(|(target, ..)| *target);
        words.text("-j", &given(&self.jump).or(implied).map(Into::into));
        words.text("-g", &self.goto);
        options.iter().for_each(|(_, option, value)| words.text(option, value));
    }
}
