//! Random directives against a real slapd.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use crate::lab::Fleet;
use crate::ldap::{SEARCH, slapd};

/// Spellings of an attribute, and values, some of which its matching rule takes for the same.
const ATTRIBUTES: [(&[&str], &[&str]); 7] = [
    (&["description", "2.5.4.13", "description;LANG-de"], &["a b", "A  B", " a b", "Zoë", "ZOË", "c"]),
    (&["l", "localityName"], &["Oslo", "oslo", "Bergen"]),
    (&["telephoneNumber"], &["+1 555-0100", "+15550100", "+1 555-0199"]),
    (&["seeAlso", "SEEALSO"], &[r"cn=Ray\, Bo,dc=x", r"CN=ray\2c bo , DC=X", "uid=b+cn=a,dc=x", "cn=a+uid=b,dc=x"]),
    (&["facsimileTelephoneNumber", "fax"], &["1", "2", "3"]),
    (&["x121Address"], &["1 2", "12", "3"]),
    (&["postalAddress"], &["a $ b", "A$B", "c"]),
];
const NAMES: [&str; 6] = ["ou=a", "OU=A ", "ou=b", r"ou=c\, d", r"ou=C\2C d", "ou=x,ou=a"];

fn directive() -> impl Strategy<Value = Value> {
    let attribute =
        select(&ATTRIBUTES[..]).prop_flat_map(|(names, values)| (select(names), subsequence(values, 0..=3)));
    let named = |(name, values): (&str, Vec<&str>)| (name.to_owned(), json!(values));
    prop::collection::vec(attribute.prop_map(named), 0..=2).prop_map(|pairs| Value::Object(pairs.into_iter().collect()))
}

fn item() -> impl Strategy<Value = Value> {
    let flag = prop::bool::weighted;
    (select(&NAMES[..]), flag(0.12), flag(0.2), [directive(), directive(), directive(), directive()]).prop_map(
        |(name, is_absent, delete_others, [mut default, add, delete, replace])| {
            default["objectClass"] = json!("organizationalUnit");
            let state = if is_absent { "absent" } else { "present" };
            json!({
                "dn": format!("{name},dc=nodomain"), "state": state, "recursive": true, "delete_others": delete_others,
                "default": default, "add": add, "delete": delete, "replace": replace,
            })
        },
    )
}

/// The lines of each entry that a diff shows.
fn shown(fleet: &Fleet, flags: &[&str]) -> (i32, Vec<String>) {
    let run = fleet.play(flags);
    let is_diff = |line: &&str| line.starts_with(['+', '-']) || line.contains("dn: ") || line.contains("changetype");
    (run.code, run.stdout.lines().map(str::trim).filter(is_diff).map(String::from).collect())
}

#[test]
fn check_mode_predicts_the_run_and_a_second_run_writes_nothing() {
    let fleet = slapd(&[]);
    let versions = || fleet.on(1, &format!("{SEARCH} -b dc=nodomain '*' entryCSN"));
    let mut runner = TestRunner::new(Config { rng_seed: RngSeed::Fixed(7), ..Config::default() });
    let (rounds, mut changed) = (std::env::var("PROPTEST_CASES").map_or(25, |cases| cases.parse().unwrap()), 0);
    for _ in 0..rounds {
        let items = prop::collection::vec(item(), 1..4).new_tree(&mut runner).unwrap().current();
        let task = format!("- ldap: {}", json!({"entries": items}));
        fleet.write_tasks(&task);
        let before = versions();
        let predicted = shown(&fleet, &["--check", "--diff"]);
        assert_eq!(versions(), before, "check mode wrote: {task}");
        let done = shown(&fleet, &["--diff"]);
        assert_eq!(predicted, done, "{task}\n{before}");
        if done.0 == 0 {
            let after = versions();
            assert_eq!(after != before, !done.1.is_empty(), "{task}\n{before}");
            assert_eq!((shown(&fleet, &["--diff"]), versions()), ((0, Vec::new()), after), "{task}\n{before}");
            changed += usize::from(!done.1.is_empty());
        }
    }
    assert!(changed > rounds / 2, "only {changed} rounds changed anything");
}
