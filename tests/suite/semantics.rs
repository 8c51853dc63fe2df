//! Corners of the language. Unless a test is about secrets or errors, ansible-core 2.19 is its reference.

use crate::lab::{Finished, Project, playbook, write_file};

const HOSTS: &str = "[web]\nw[1:3]\n[web:vars]\nansible_connection=local";

fn run(play: &str, files: &[(&str, &str)], flags: &[&str]) -> Finished {
    let project = Project::with(&[&[("hosts", HOSTS), ("play.yaml", play)], files].concat());
    project.push(&[&["-i", "hosts", "play.yaml"], flags].concat())
}

fn run_tasks(tasks: &str) -> Finished {
    run(&playbook("hosts: w1", tasks), &[("fails.yml", "- fail:")], &[])
}

#[test]
fn ignore_errors_on_an_include_is_not_for_its_tasks() {
    run_tasks("- {include_tasks: fails.yml, ignore_errors: true}").exits(2);
    run_tasks("- {import_tasks: fails.yml, ignore_errors: true}").exits(0);
    run_tasks("- {block: [include_tasks: fails.yml], ignore_errors: true}").exits(0);
}

#[test]
fn ignore_errors_may_depend_on_the_item() {
    run_tasks("- {command: 'test {{ item }} = 2', loop: [1, 2], ignore_errors: '{{ item == 1 }}'}").exits(0);
    run_tasks("- {command: 'test {{ item }} = 3', loop: [1, 2], ignore_errors: '{{ item == 1 }}'}").exits(2);
}

#[test]
fn a_loop_sees_the_result_of_its_latest_item() {
    run_tasks(
        "- {command: 'echo {{ item }}', loop: [a, b, c, d], register: last, when: last.stdout | default('') != 'b'}
- debug: {msg: \"ran {{ last.results | map(attribute='changed') | list }}\"}
- {copy: {dest: '{{ item }}', content: x}, loop: [a, b], register: made, when: made is not defined or not made.changed}
- debug: {msg: \"made {{ made.results | map(attribute='changed') | list }}\"}",
    )
    .exits(0)
    .says("ran [True, True, False, False]")
    .says("made [True, False]");
}

#[test]
fn the_plays_hosts_leave_out_one_that_failed_earlier() {
    let tasks = "- {file: {path: absent/file, state: touch}, when: inventory_hostname == 'w3'}
- debug: {msg: 'left {{ ansible_play_hosts | join }}.'}";
    run(&playbook("hosts: web", tasks), &[], &[]).exits(2).says("left w1w2.").never_says("w1w2w3");
}

#[test]
fn a_rescue_that_tags_leave_out_rescues_nothing() {
    let play = playbook("hosts: w1", "- {block: [{fail: , tags: a}], rescue: [{debug: , tags: b}]}");
    run(&play, &[], &["-t", "a"]).exits(2);
    run(&play, &[], &["-t", "a,b"]).exits(0);
}

#[test]
fn the_names_of_modules_and_roles_may_be_templates() {
    let play = playbook(
        "hosts: w1\nvars: {tool: debug, first: a}\nroles: ['{{ first }}', role: '{{ second }}']",
        "- action: '{{ tool }} msg=\"{{ role_names }} {{ ansible_dependent_role_names }}\"'",
    );
    let files = [
        ("roles/a/meta/main.yml", "dependencies: [c]"),
        ("roles/b/tasks/main.yml", ""),
        ("roles/c/tasks/main.yml", ""),
    ];
    run(&play, &files, &["-e", "second=b"]).exits(0).says("['a', 'b'] ['c']");
    run_tasks("- action: \"{{ 'debog' }}\"").exits(2).says("no module `debog`");
}

/// Under delegation Ansible gives the delegate's name, a difference that the manual lists.
#[test]
fn conditions_and_delegated_tasks_know_the_connection() {
    run_tasks(
        "- {debug: {msg: reached}, when: ansible_host == 'w1'}
- {debug: {msg: 'for {{ ansible_host }}'}, delegate_to: w2}",
    )
    .exits(0)
    .says("reached")
    .says("for w1");
}

#[test]
fn the_first_handler_of_a_name_runs_whatever_chose_its_playbook() {
    let inner = playbook(
        "hosts: w1\nhandlers: [{name: h, debug: {msg: first}}, {name: h, debug: {msg: second}}]",
        "- {set_fact: {done: 1}, changed_when: true, notify: h}",
    );
    run("- {import_playbook: inner.yml, when: done is not defined}", &[("inner.yml", &inner)], &[])
        .exits(0)
        .says("first")
        .never_says("second");
}

#[test]
fn keywords_that_say_nothing_usable_are_refused() {
    run_tasks("- {debug: , with_items: }").exits(1).says("no items");
    run_tasks("- {debug: , module_defaults: '{{ mine }}'}").exits(1).says("`module_defaults`");
    run_tasks("- {debug: , register: '{{ mine }}'}").exits(1).says("plain name");
    run_tasks("- {debug: , run_once: '{{ mine }}'}").exits(2).says("`mine` is undefined");
    for keyword in ["force_handlers", "max_fail_percentage"] {
        run(&format!("- {{hosts: w1, {keyword}: maybe}}"), &[], &[]).exits(1).says("play.yaml:1:");
    }
}

#[test]
fn a_command_is_ended_when_its_async_time_is_up() {
    run_tasks(
        "- {shell: 'sleep 4; touch late', async: 1, poll: 1, ignore_errors: true}
- {shell: 'sleep 4; test ! -e late && cat', args: {stdin: fed}, async: 60, poll: 1, register: after}
- assert: {that: after.stdout == 'fed'}",
    )
    .exits(0);
}

#[test]
fn values_in_an_ini_inventory_are_python_literals() {
    let values = "[all]\rh\r[all:vars]\ra=22 # ssh\rb='x#y' # quoted\rc=x # y\rd=80,443\re=\"1\\t2\"\rf=a,b\r";
    let project = Project::with(&[("hosts", values)]);
    let listed = project.push(&["inventory", "-i", "hosts", "--host", "h"]).exits(0).stdout;
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&listed).unwrap(),
        serde_json::json!({"a": 22, "b": "x#y", "c": "x # y", "d": [80, 443], "e": "1\t2", "f": "a,b"})
    );
}

#[test]
fn errors_do_not_quote_passwords_from_flags_inventories_or_lookups() {
    run("", &[], &["-e", "{\"password\": \"planted\", x"]).exits(1).never_says("planted");
    let project = Project::of_tasks(
        "- {debug: {msg: \"{{ lookup('pipe', 'echo plan$(echo ted) >&2; false') }}\"}, no_log: true}",
    );
    project.push(&["play.yaml"]).exits(2).says("exit status").never_says("planted");
    write_file(project.path(), "hosts", "h ansible_password=planted stray");
    project.push(&["-i", "hosts", "play.yaml"]).exits(1).says("stray").never_says("planted");
}

#[test]
fn an_absurd_width_is_an_error_in_every_kind_of_layout() {
    for layout in ["'%999999999999d' % 1", "'%.999999999999f' | format(1.0)", "'{:>999999999999}'.format(1)"] {
        run_tasks(&format!("- debug: {{msg: \"{{{{ {layout} }}}}\"}}")).exits(2).says("at most seven digits");
    }
    run_tasks("- debug: {msg: \"{{ '%(a)03d%%12345678' | format(a=7) }}\"}").exits(0).says("007%12345678");
}

#[test]
fn a_misspelt_module_in_module_defaults_is_an_error() {
    run_tasks("- {debug: {}, module_defaults: {debgu: {msg: a}}}").exits(1).says("`debgu`").says("play.yaml:4");
    run_tasks("- {debug: {}, module_defaults: {group/aws: {region: a}}}").exits(0);
}

#[test]
fn a_setting_that_has_no_effect_says_so() {
    let files = [("ansible.cfg", "[defaults]\nlog_path = log")];
    run(&playbook("hosts: w1", "- debug:"), &files, &[]).exits(0).says("`log_path` has no effect");
}
