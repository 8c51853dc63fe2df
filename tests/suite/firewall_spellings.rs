//! Rules in any spelling, held against real iptables.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use push::resource::firewall::{Family, Rule};
use serde_json::{Value, json};

use crate::lab::Fleet;

const LEGACY: &str =
    "for tool in iptables ip6tables; do update-alternatives --quiet --set $tool /usr/sbin/$tool-legacy; done";

/// Model-written lines, each with what iptables saves for it on each build.
fn spellings() -> Vec<Value> {
    include_str!("../data/iptables-spellings.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn text<'a>(line: &'a Value, key: &str) -> &'a str {
    line[key].as_str().unwrap()
}

/// Each line gets a chain of its own, which no packet passes.
fn task(number: usize, line: &Value, ignore_errors: bool) -> String {
    let arguments = json!({
        "chain": format!("T{number}"), "table": line["table"], "ip_version": format!("ipv{}", line["family"]),
        "exclusive": true, "persist": false, "rules": [line["typed"]],
    });
    format!(
        "- {}\n",
        json!({"name": format!("line {}", number + 1), "firewall": arguments, "ignore_errors": ignore_errors})
    )
}

fn every_spelling_converges(suite: &str, build: &str, setup: &str) {
    let (fleet, lines) = (Fleet::up_with(1, &[("SUITE", suite)]), spellings());
    let is_accepted = |line: &Value| !line["other"].get(build).unwrap_or(&line["saved"]).is_null();
    let (accepted, refused): (Vec<_>, Vec<_>) = lines.iter().enumerate().partition(|(_, line)| is_accepted(line));
    let mut script = format!("{setup}\nipset create office hash:ip,port; iptables -N SIDE\n");
    for (number, line) in &accepted {
        let tool = format!("{} -t {}", if line["family"] == 4 { "iptables" } else { "ip6tables" }, text(line, "table"));
        script += &format!("{tool} -N T{number}; {tool} -A T{number} {}\n", text(line, "typed"));
    }
    fleet.on(1, &script);
    // iptables adds this name's one address twice.
    fleet.on(1, "iptables -S | grep -- '-s 127.0.0.1/32' | uniq -d | sed 's/^-A/-D/' | xargs -rL1 iptables");
    fleet.write_tasks(&accepted.iter().map(|(number, line)| task(*number, line, false)).collect::<String>());
    let run = fleet.play(&["-v"]).exits(0);
    assert_eq!((run.count("h1", "ok"), run.count("h1", "changed")), (accepted.len(), 0), "{}", run.said());
    assert!(run.requests("h1") <= 3);

    // Written by push, they are the same rules.
    let writable = accepted.iter().filter(|(_, line)| !text(line, "typed").contains('\n'));
    fleet.write_tasks(&writable.map(|(number, line)| task(*number, line, false)).collect::<String>());
    fleet.on(1, "for table in filter nat mangle raw; do iptables -t $table -F; ip6tables -t $table -F; done");
    assert_eq!(fleet.play(&[]).exits(0).count("h1", "changed"), accepted.len() - 1);
    assert_eq!(fleet.play(&[]).exits(0).count("h1", "changed"), 0);

    let refused: Vec<_> = refused.into_iter().filter(|(_, line)| !text(line, "typed").contains("7937-9936")).collect();
    fleet.write_tasks(&refused.iter().map(|(number, line)| task(*number, line, true)).collect::<String>());
    let run = fleet.play(&["--check"]).exits(0);
    assert_eq!(run.count("h1", "ignored"), refused.len(), "{}", run.said());
}

#[test]
fn every_spelling_converges_on_debian_12() {
    every_spelling_converges("bookworm", "bookworm-nft", "");
}

#[test]
fn every_spelling_converges_on_the_legacy_back_end() {
    every_spelling_converges("bookworm", "bookworm-legacy", LEGACY);
}

#[test]
fn every_spelling_converges_on_debian_13() {
    every_spelling_converges("trixie", "trixie-nft", "");
}

/// Rules from few parts in many spellings, so that many are equal and many nearly so.
fn rules() -> impl Strategy<Value = String> {
    #[rustfmt::skip]
    let addresses = select(vec![
        "", "-d 0/0", "-d 127.0.0.9/0", "-d 127.0.0.8", "--dst 127.0.0.010/32", "-d 127.0.0.10", "-d 127.0.0.9/30",
        "-d 127.0.0.8/255.255.255.252", "! -d 127.0.0.8", "-d 127.0.1.9/255.255.0.255",
    ]);
    #[rustfmt::skip]
    let ports = select(vec![
        "", "-m udp --dport 53", "-m udp --dport domain", "-m udp --dport 065", "-m udp --dport 53:53", "-m udp --dport 65",
        "-m udp ! --dport :53", "-m udp --dport 54:", "-m udp --dport 53:", "-m udp ! --dport 53", "-m udp --sport 53",
        "-m multiport --dports 53,65", "-m multiport --dports 65,domain", "-m multiport --dports 53:65",
    ]);
    let states = select(vec![
        "",
        "-m conntrack --ctstate new,INVALID",
        "-m conntrack --ctstate INVALID,NEW",
        "-m conntrack ! --ctstate NEW",
    ]);
    let matches = (ports, states).prop_map(|(ports, states)| vec![ports, states]).prop_shuffle();
    (addresses, select(vec!["udp", "UDP", "17"]), matches)
        .prop_map(|(address, protocol, matches)| format!("-p {protocol} {address} {}", matches.join(" ")))
}

fn rates() -> impl Strategy<Value = String> {
    (1..2000u32, select(vec!["s", "min", "hour", "d"]))
        .prop_map(|(count, unit)| format!("-m limit --limit {count}/{unit}"))
}

#[test]
fn rules_saved_alike_are_equal_and_equal_rules_match_the_same_packets() {
    let (mut runner, strategy) = (TestRunner::deterministic(), prop_oneof![2 => rules(), 1 => rates()]);
    let typed: Vec<_> = (0..900).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect();
    let fleet = Fleet::up(1);
    let input: String = typed.iter().map(|rule| format!("-A OUTPUT {rule}\n")).collect();
    let saved = fleet.on(
        1,
        &format!(
            "iptables-restore <<END\n*filter\n{input}COMMIT\nEND
        for address in 0.7 0.8 0.9 0.10 0.12 1.9; do for port in 52 53 54 65 66; do
          for _ in $(seq $((port - 51))); do echo >/dev/udp/127.0.$address/$port; done
        done; done
        iptables-save -c | grep -e '-A OUTPUT'"
        ),
    );
    assert_eq!(saved.lines().count(), typed.len());
    let (mut seen, mut by_saved) = (Vec::<(Rule, &str)>::new(), BTreeMap::new());
    for (typed, line) in typed.iter().zip(saved.lines()) {
        let (packets, saved) = line.split_once(" -A OUTPUT ").unwrap();
        let rule = Rule::typed(&shlex::split(typed).unwrap(), Family::V4).unwrap();
        if !rule.is_understood() {
            assert!(typed.contains("limit") || typed.contains("065"), "{typed}");
            continue;
        }
        assert_eq!(rule, Rule::saved(saved, Family::V4), "{typed}");
        assert_eq!(&rule, by_saved.entry(saved).or_insert(rule.clone()), "{typed}");
        for (other, counted) in seen.iter().filter(|(other, _)| *other == rule) {
            assert_eq!(packets, *counted, "{typed} and {other}");
        }
        seen.push((rule, packets));
    }
    let counts: std::collections::BTreeSet<_> = seen.iter().map(|(_, packets)| packets).collect();
    assert!(counts.len() > 20 && by_saved.len() < seen.len() - 100, "the sample tells too little apart");
}
