//! What a run prints and writes. The hosts are names for this machine, each with a folder of its own.

use std::process::Command;

use serde_json::Value;

use crate::lab::{Finished, PUSH, Project, playbook, write_file};

const TASKS: &str = "\
- name: Settings
  copy: {dest: '{{ inventory_hostname }}/app.conf', content: \"port = 80\\n\"}
- name: Probe
  command: 'true'
- name: Sanity
  fail: {msg: the disk is full}
  when: inventory_hostname in ['web11', 'web12']";

const CHECK: &str = "\
PLAY [all]
changed: [web[02:05]] Settings  (4 hosts)
  ./<host>/app.conf
    - port = 8080
    + port = 80
changed: [web09] Settings  <- the odd one out
  ./web09/app.conf
    - port = 1
    + port = 80

FAILURES
failed: [web11,web12] Sanity
  error: the disk is full
   --> play.yaml:9:7
    |
  9 |       fail: {msg: the disk is full}
    |       ^^^^

UNKNOWNS (not drift)
unknown: [web[01:12]] Probe  (12 hosts)
  why: check mode does not run commands

PLAY RECAP
";

fn fleet() -> Project {
    let play = playbook("hosts: all", TASKS);
    let project = Project::with(&[("inventory", "web[01:12] ansible_connection=local\n"), ("play.yaml", &play)]);
    for host in 1..=12 {
        let port = match host {
            2..=5 => 8080,
            9 => 1,
            _ => 80,
        };
        write_file(project.path(), &format!("web{host:02}/app.conf"), format!("port = {port}\n"));
    }
    project
}

fn tidy(project: &Project, text: &str) -> String {
    text.replace(project.path().to_str().unwrap(), ".").replace('\r', "")
}

#[test]
fn a_check_shows_each_difference_once_then_failures_then_unknowns() {
    let project = fleet();
    let run = project.push(&["play.yaml", "--check", "--diff"]).exits(2);
    assert_eq!(tidy(&project, &run.stdout).split_inclusive("PLAY RECAP\n").next(), Some(CHECK));
    assert!(run.stdout.ends_with("\n12 hosts: 5 clean, 5 drifted, 2 failed; 12 unknowns on 12 hosts\n"), "{run:?}");
    assert_eq!((run.count("web09", "changed"), run.stderr.as_str()), (1, ""));
    project.push(&["play.yaml"]).exits(2).says("changed: [web[01:12]] Probe  (12 hosts)").says("failed: [web11,web12]");
}

#[test]
fn drift_sets_the_exit_code_and_the_saved_limit_mends_it() {
    let project = fleet();
    let check = ["play.yaml", "--check", "--fail-on-drift", "--limit", "web0*", "--save-limit", "due"];
    project.push(&check).exits(3).never_says("port = ");
    assert_eq!(project.read("due"), "web02\nweb03\nweb04\nweb05\nweb09\n");
    project.push(&["play.yaml", "--limit", "@due"]).exits(0).says("5 hosts: 5 changed");
    project.push(&check).exits(0).says("9 hosts: 9 clean; 9 unknowns");
    assert_eq!(project.read("due"), "");
    project.push(&["play.yaml", "--limit", "@due"]).never_says("web01");
    project.push(&["play.yaml", "--fail-on-drift"]).exits(1).says("--check");
    project.push(&["play.yaml", "--report", "report.pdf"]).exits(1).says("must end in");
    project.push(&["play.yaml", "--report", "nowhere/report.md"]).exits(1).never_says("PLAY");
}

#[test]
fn a_terminal_gets_colour_within_its_width() {
    let project = fleet();
    let on_terminal = |no_color: &str| {
        let line = format!("stty cols 40 rows 20; {PUSH} play.yaml --check --diff 2>/dev/null");
        let mut script = Command::new("script");
        script.args(["-qec", &line, "/dev/null"]).current_dir(project.path()).env("HOME", project.path());
        tidy(&project, &Finished::of(script.env("TERM", "xterm").env("NO_COLOR", no_color)).stdout)
    };
    assert!(on_terminal("").contains("\x1b[32m    + port = 80\x1b[0m\n"));
    let plain = on_terminal("1");
    assert!(!plain.contains('\x1b') && plain.lines().all(|line| line.len() <= 40), "{plain}");
}

#[test]
fn json_lines_tell_all_and_nothing_else_is_printed() {
    let run = fleet().push(&["play.yaml", "--check", "--diff", "--output", "json"]).exits(2);
    let lines: Vec<Value> = run.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().all(|line| line["version"] == 1));
    let odd = lines.iter().find(|line| line["host"] == "web09" && line["name"] == "Settings").unwrap();
    assert_eq!(odd["items"][0]["diffs"][0]["lines"][0], serde_json::json!({"kind": "removed", "text": "port = 1"}));
    let summary = serde_json::json!({
        "version": 1, "type": "summary", "check": true, "hosts": 12, "unknown": 12,
        "clean": 5, "changed": 5, "failed": 2, "unreachable": 0,
    });
    assert_eq!(lines.last(), Some(&summary));
}

const MARKUP: &str = "</script><img src=x id=planted> ``` ]]> & \x1b[2J";

/// A check whose diff has markup, an escape sequence and the become password in it.
fn check_with_reports() -> Project {
    let project = fleet();
    write_file(project.path(), "web09/app.conf", format!("{MARKUP} pa\"ss<word\n"));
    write_file(project.path(), "password", "pa\"ss<word\n");
    let flags = "play.yaml --check --diff --become-password-file password --output json \
        --report r.xml --report r.md --report r.prom --report r.html";
    let run = project.push(&Vec::from_iter(flags.split_whitespace())).exits(2);
    for text in ["r.xml", "r.md", "r.html"].map(|name| project.read(name)).iter().chain([&run.stdout]) {
        assert!(text.contains("********") && !text.contains("word\n") && !text.contains("pa\\\"ss"), "{text}");
        assert!(!text.contains('\x1b'));
    }
    project
}

#[test]
fn report_files_keep_host_text_as_text_and_secrets_out() {
    let project = check_with_reports();
    let query = |path: &str| {
        let found = Finished::of(Command::new("xmllint").args(["--xpath", path]).arg(project.path().join("r.xml")));
        found.exits(0).stdout.trim().to_owned()
    };
    assert_eq!(["failure", "error", "skipped"].map(|name| query(&format!("count(//{name})"))), ["5", "2", "22"]);
    assert!(query("string(//testsuite[@name='web09']//failure)").contains("</script><img src=x id=planted>"));
    assert!(project.read("r.md").contains("on 4 hosts: ` web[02:05] `\n\n```diff\n"));
    assert!(project.read("r.md").contains("on 1 host: ` web09 `\n\n````diff\n"));
    assert!(project.read("r.prom").contains("\npush_hosts{status=\"changed\"} 5\n"));
    assert!(project.read("r.prom").contains("\npush_tasks{host=\"web11\",status=\"failed\"} 1\n"));
}

#[test]
fn the_page_draws_the_fleet_and_filters_it_in_a_browser() {
    let project = check_with_reports();
    let open = |filters: &str| {
        let mut browser = Command::new("chromium");
        browser.args(["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--dump-dom"]);
        browser.arg("--host-resolver-rules=MAP * ~NOTFOUND").env("HOME", project.path());
        let page = Finished::of(browser.arg(format!("file://{}/r.html#{filters}", project.path().display()))).exits(0);
        page.stdout.split("<script").next().unwrap().to_owned()
    };
    let page = open("");
    assert_eq!((page.matches("<canvas").count(), page.matches("<details").count()), (3, 4), "{page}");
    assert!(page.contains("&lt;img src=x id=planted&gt;") && !page.contains("<img"), "{page}");
    let page = open("host=web03&task=settings");
    assert_eq!((page.matches("<canvas").count(), page.matches("<details").count()), (1, 1), "{page}");
}
