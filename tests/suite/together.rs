//! Keywords that concern several hosts at once. The hosts are all this machine.

use crate::lab::{Finished, Project, playbook};

const HOSTS: &str = "a\nb\nc\nd\n[all:vars]\nansible_connection=local";

/// The run, and the words that its tasks appended to `log`.
fn run_playbook(text: &str, code: i32) -> (Finished, String) {
    let project = Project::with(&[("hosts", HOSTS), ("play.yaml", text), ("log", "")]);
    let run = project.push(&["-i", "hosts", "play.yaml"]).exits(code);
    (run, project.read("log").split_whitespace().collect::<Vec<_>>().join(" "))
}

fn run(header: &str, tasks: &str, code: i32) -> (Finished, String) {
    run_playbook(&playbook(&format!("hosts: all\n{header}"), tasks), code)
}

const LOG_HOST: &str = "- {shell: 'echo {{ inventory_hostname }} >>log'}";

fn sorted(log: &str) -> String {
    let mut words: Vec<_> = log.split(' ').collect();
    words.sort();
    words.concat()
}

#[test]
fn serial_goes_batch_by_batch_and_stops_after_one_that_fails_wholly() {
    let tasks = "- {shell: 'echo {{ ansible_play_batch | join }} >>log', run_once: true}";
    assert_eq!(run("serial: [1, 50%]\norder: reverse_sorted", tasks, 0).1, "d cb a");
    assert_eq!(run("serial: 1", &format!("{LOG_HOST}\n- {{fail: , when: inventory_hostname == 'b'}}"), 2).1, "a b");
}

#[test]
fn the_failure_limits_stop_all_hosts() {
    let tasks = format!("- {{fail: , when: inventory_hostname in 'ab'}}\n{LOG_HOST}");
    assert_eq!(sorted(&run("max_fail_percentage: 50", &tasks, 2).1), "cd");
    assert_eq!(run("max_fail_percentage: 49", &tasks, 2).1, "");
    assert_eq!(run("any_errors_fatal: true", &tasks, 2).1, "");
    let rescued = format!("- block: [{{fail: , when: inventory_hostname == 'a'}}]\n  rescue:\n    {LOG_HOST}");
    assert_eq!(sorted(&run("any_errors_fatal: true", &rescued, 0).1), "abcd");
}

#[test]
fn run_once_shares_its_result_and_its_failure() {
    let tasks = "- {fail: , when: inventory_hostname == 'a'}\n- {set_fact: {leader: '{{ inventory_hostname }}'}, run_once: true}\n- shell: echo {{ leader }} >>log";
    assert_eq!(run("", tasks, 2).1, "b b b");
    assert_eq!(run("", &format!("- {{fail: , run_once: true}}\n{LOG_HOST}"), 2).1, "");
}

#[test]
fn throttle_lets_one_host_in_at_a_time() {
    assert_eq!(
        run("", "- {shell: 'echo in >>log; sleep 0.05; echo out >>log', throttle: 1}", 0).1,
        ["in out"; 4].join(" ")
    );
}

#[test]
fn the_free_strategy_does_not_wait() {
    let tasks = "- {shell: 'until grep -q b log; do sleep 0.02; done', when: inventory_hostname == 'a', timeout: 60}";
    assert!(!run("strategy: free", &format!("{tasks}\n{LOG_HOST}"), 0).1.starts_with('a'));
}

#[test]
fn hosts_that_edit_one_file_on_a_delegate_lose_no_line() {
    assert_eq!(
        sorted(&run("", "- {lineinfile: {path: log, line: '{{ inventory_hostname }}'}, delegate_to: a}", 0).1),
        "abcd"
    );
}

#[test]
fn hostvars_see_what_others_set_before_and_not_after() {
    let tasks = "- set_fact: {step: 1}\n- {set_fact: {given: x}, delegate_to: d, delegate_facts: true, run_once: true}
- set_fact: {seen: \"{{ groups.all | map('extract', hostvars, 'step') | sum }}{{ hostvars.d.given }}{{ given | default('') }}\"}
- set_fact: {step: 2}\n- shell: echo {{ seen }} >>log";
    assert_eq!(sorted(&run("", tasks, 0).1), "4x4x4x4xx");
}

#[test]
fn another_hosts_costly_facts_are_read_when_they_are_used() {
    let text = "- hosts: a:b\n- hosts: c\n  gather_facts: false\n  tasks:\n    - shell: echo {{ hostvars.a.ansible_memtotal_mb > 0 }} {{ hostvars.b.ansible_facts.user_uid }} {{ ansible_env is defined }} >>log";
    assert_eq!(run_playbook(text, 0).1, "True 0 False");
}

#[test]
fn add_host_and_group_by_feed_later_plays() {
    let first = playbook(
        "hosts: a:b",
        "- add_host: {name: e, groups: new, ansible_connection: local, colour: red}\n- group_by: {key: 'only_{{ inventory_hostname }}'}",
    );
    let second =
        playbook("hosts: new:only_b", "- shell: echo {{ inventory_hostname }}{{ colour | default('') }} >>log");
    assert_eq!(sorted(&run_playbook(&(first + &second), 0).1), "bered");
}

#[test]
fn meta_ends_a_host_or_the_play() {
    assert_eq!(
        sorted(&run("", &format!("- {{meta: end_host, when: inventory_hostname > 'b'}}\n{LOG_HOST}"), 0).1),
        "ab"
    );
    assert_eq!(run("serial: 1", &format!("{LOG_HOST}\n- meta: end_play\n{LOG_HOST}"), 0).1, "a");
}
