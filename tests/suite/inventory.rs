//! Inventories, patterns and the order of their variables.

use crate::lab::{Finished, Project, playbook};

const INI: &str = "\u{feff}[web]\r\nweb[01:03] level=host\r\n\r\n[db]\r\ndb1:2222\r\nweb03\r\n[site:children]\r\nweb\r\ndb\r\n\
                   [site:vars]\r\nlevel=site\r\nzone=site\r\n[db:vars]\r\nzone=db\r\n";
const YAML: &str = "site:
  vars: {level: site, zone: site}
  children:
    web: {hosts: {'web[01:03]': {level: host}}}
    db: {hosts: {'db1:2222': , web03: }, vars: {zone: db}}";

fn shown(inventory: (&str, &str), pattern: &str, flags: &[&str]) -> Vec<String> {
    let tasks = "- debug: {msg: '={{ inventory_hostname }} {{ level }} {{ zone }} {{ ansible_port | default(22) }}'}";
    let play = playbook(&format!("hosts: '{pattern}'"), tasks);
    let project = Project::with(&[inventory, ("play.yaml", &play), ("host_vars/web02.yml", "zone: own")]);
    let run = project.push(&[&["-i", inventory.0, "play.yaml"], flags].concat()).exits(0);
    let mut lines: Vec<_> =
        run.stdout.lines().filter_map(|line| line.trim().strip_prefix('=')).map(str::to_owned).collect();
    lines.sort();
    lines
}

#[test]
fn both_forms_give_the_same_hosts_and_variables() {
    let wanted = ["db1 site db 2222", "web01 host site 22", "web02 host own 22", "web03 host db 22"];
    assert_eq!(shown(("hosts", INI), "all", &[]), wanted);
    assert_eq!(shown(("hosts.yml", YAML), "site", &[]), wanted);
}

#[test]
fn patterns_and_limits_pick_hosts() {
    let names = |pattern, flags| {
        shown(("hosts", INI), pattern, flags)
            .iter()
            .map(|line| line.split(' ').next().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(names("web:&db", &[]), ["web03"]);
    assert_eq!(names("!db:web", &[]), ["web01", "web02"]);
    assert_eq!(names("web[1:]", &[]), ["web02", "web03"]);
    assert_eq!(names("~.*1$", &["--limit", "w*"]), ["web01"]);
}

#[test]
fn a_bad_line_is_placed() {
    let project = Project::with(&[("hosts", "[web]\nweb1 port\n"), ("play.yaml", "- hosts: all")]);
    project.push(&["-i", "hosts", "play.yaml"]).exits(1).says("hosts:2:").says("name=value");
}

#[test]
fn a_broken_inventory_never_passes_for_other_hosts() {
    for (name, text, cause) in [
        ("hosts", "all:\n  hosts:\n    a:\n   b:\n", "invalid YAML"),
        ("hosts", "web1:99999\n", "needs a port"),
        ("hosts", "[web\n", "section's name"),
        ("hosts.toml", "[web]\n", "TOML"),
        ("script", "#!/bin/sh\n", "printed nothing"),
    ] {
        let project = Project::with(&[(name, text)]);
        let executable = std::os::unix::fs::PermissionsExt::from_mode(0o755);
        std::fs::set_permissions(project.path().join(name), executable).unwrap();
        project.push(&["inventory", "-i", name, "--list"]).exits(1).says(cause);
    }
    let project = Project::with(&[("empty", ""), ("play.yaml", "- hosts: all")]);
    project.push(&["-i", "empty", "play.yaml"]).exits(0).says("the inventory has no hosts");
    project.push(&["inventory", "-i", "a,b,", "--list", "-l", "all[-3]"]).exits(1).says("before the first");
}

#[test]
fn paths_in_the_configuration_may_use_the_environment() {
    let settings = "[defaults]\ninventory = $HOME/${STAGE}/$UNSET_NAME\nvault_identity_list = a@$STAGE/word";
    let project = Project::with(&[("ansible.cfg", settings), ("live/$UNSET_NAME", "web1"), ("live/word", "sesame")]);
    Finished::of(project.command().env("STAGE", "live").args(["inventory", "--graph"])).exits(0).says("web1");
}
