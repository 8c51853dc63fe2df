//! The playbook language and the flags that go with it, on this machine.

use crate::lab::{Project, playbook, write_file};

fn logged(project: &Project, flags: &[&str], code: i32) -> String {
    write_file(project.path(), "log", "");
    project.push(&[&["play.yaml"], flags].concat()).exits(code);
    project.read("log").split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn tags_are_inherited_by_imports_but_not_by_includes() {
    let project = Project::of_tasks(
        "- {shell: echo plain >>log}
- {name: second, shell: echo always >>log, tags: always}
- {shell: echo never >>log, tags: [never, rare]}
- {import_tasks: more.yml, tags: 'x,y', vars: {how: imported}}
- {include_tasks: more.yml, tags: x, vars: {how: included}}
- {include_tasks: {file: more.yml, apply: {tags: x}}, tags: x, vars: {how: applied}}",
    );
    write_file(project.path(), "more.yml", "- shell: echo {{ how }} >>log");
    assert_eq!(logged(&project, &[], 0), "plain always imported included applied");
    assert_eq!(logged(&project, &["-t", "x,rare"], 0), "always never imported applied");
    assert_eq!(logged(&project, &["--skip-tags", "y", "--start-at-task", "sec*"], 0), "always included applied");
    project
        .push(&["play.yaml", "--list-tasks", "--list-tags", "--list-hosts"])
        .exits(0)
        .says("second\tTAGS: [always]")
        .says("TASK TAGS: [always, x, y]")
        .says("hosts (1)");
}

#[test]
fn variables_come_from_flags_files_prompts_and_imports() {
    let inner = playbook(
        "hosts: localhost\nvars: {d: own}\nvars_files: [['none.yml', '{{ a }}.yml']]\nvars_prompt: [{name: e, default: asked}]\nmodule_defaults: {shell: {stdin: fed}}",
        "- shell: echo {{ a }} {{ b + 1 }} {{ c }} {{ d }} {{ e }} {{ f }} $(cat) >>../log",
    );
    let files = [
        ("play.yaml", "- {import_playbook: sub/inner.yml, vars: {d: given}}"),
        ("sub/inner.yml", &inner),
        ("sub/one.yml", "f: filed"),
        ("extra.yml", "c: 3"),
    ];
    assert_eq!(
        logged(&Project::with(&files), &["-e", "a=one", "-e", "{\"b\": 1}", "-e", "@extra.yml"], 0),
        "one 2 3 given asked filed fed"
    );
}

#[test]
fn ansible_cfg_finds_the_inventory_roles_and_collections() {
    let project = Project::with(&[
        (
            "ansible.cfg",
            "[defaults]\r\ninventory = env ; a comment\r\nroles_path: elsewhere\r\ngathering = explicit\r\n",
        ),
        ("env/1-static", "[web]\nw1 ansible_connection=local"),
        (
            "env/2-script",
            "#!/bin/sh\necho '{\"web\": {\"vars\": {\"x\": \"{{ 6 * 7 }}\"}}, \"_meta\": {\"hostvars\": {}}}'",
        ),
        ("elsewhere/r/tasks/main.yml", "- shell: echo '{{ x }}' {{ ansible_system is defined }} >>log"),
        (
            "collections/ansible_collections/our/own/roles/c/tasks/main.yml",
            "- shell: echo {{ role_name }} >>log\n- meta: end_role\n- fail:",
        ),
        ("play.yaml", "- {hosts: web, roles: [r, our.own.c]}"),
    ]);
    std::fs::set_permissions(project.path().join("env/2-script"), std::os::unix::fs::PermissionsExt::from_mode(0o755))
        .unwrap();
    assert_eq!(logged(&project, &[], 0), "{{ 6 * 7 }} False c");
    project.push(&["inventory", "--graph"]).exits(0).says("@all:\n  |--@ungrouped:\n  |--@web:\n  |  |--w1\n");
    project.push(&["inventory", "--host", "w1"]).exits(0).says("\"ansible_connection\": \"local\"");
    project.push(&["inventory", "--list"]).exits(0).says("\"hosts\": [\n            \"w1\"");
}

#[test]
fn handlers_chain_and_can_be_forced() {
    let handlers = "handlers: [{name: a, shell: echo a >>log}, {name: b, shell: echo b >>log, notify: a}]";
    let project = Project::with(&[(
        "play.yaml",
        &playbook(
            &format!("hosts: localhost\n{handlers}"),
            "- {command: 'true', notify: b}\n- {fail: , when: fails | bool}",
        ),
    )]);
    assert_eq!(logged(&project, &["-e", "fails=yes", "--force-handlers"], 2), "b a");
    assert_eq!(logged(&project, &["-e", "fails=no"], 0), "b a");
    Project::of_tasks("- {command: 'true', notify: nobody}")
        .push(&["play.yaml"])
        .exits(2)
        .says("no handler is named `nobody`");
}

#[test]
fn time_limits_end_a_task_and_a_detached_one_can_be_asked_after() {
    for limit in ["timeout: 1", "async: 1"] {
        Project::of_tasks(&format!("- {{command: sleep 5, {limit}}}"))
            .push(&["play.yaml"])
            .exits(2)
            .says("within its 1 seconds");
    }
    let tasks = "- {shell: 'until [ -e go ]; do sleep 0.02; done; echo done', async: 60, poll: 0, register: job}
- file: {path: go, state: touch}
- {async_status: {jid: '{{ job.ansible_job_id }}'}, register: ended, until: ended is finished, retries: 300, delay: 0.1}
- shell: echo {{ ended.stdout }} {{ ended.rc }} >>log";
    assert_eq!(logged(&Project::of_tasks(tasks), &[], 0), "done 0");
}

#[test]
fn older_spellings_still_run() {
    let project = Project::of_tasks(
        "- include: more.yml word=bare
- {local_action: shell echo local >>log, when: '{{ 1 + 1 }} == 2'}
- {action: {module: shell, cmd: echo truthy >>log}, when: ['[1]', \"'{{ 2 }}' == 2 or '{{ 2 }}' == '2'\"]}
- {shell: 'echo {{ item }} >>log', loop: [1, 2, 3], loop_control: {break_when: item == 2}}",
    );
    write_file(project.path(), "more.yml", "- shell: echo {{ word }} >>log");
    assert_eq!(logged(&project, &[], 0), "bare local truthy 1 2");
}

#[test]
fn the_syntax_check_lists_all_that_is_lacking_and_a_run_only_what_it_would_reach() {
    let project = Project::of_tasks(
        "- {shell: echo ran >>log}
- when: false
  block:
    - win_ping:
    - {debug: {msg: '{{ 1 | no_filter }}'}, when: 1 is no_test}
    - {debug: , debugger: never}
    - {debug: , with_no_lookup: [1]}
    - template: {src: t.j2, dest: t}",
    );
    write_file(project.path(), "templates/t.j2", "\n{{ lookup('other.plugin') }}");
    let run = project.push(&["play.yaml", "--syntax-check"]).exits(1);
    ["win_ping", "no_filter", "no_test", "debugger", "no_lookup", "t.j2:2:"]
        .iter()
        .fold(run, |run, name| run.says(name));
    assert_eq!(logged(&project, &[], 0), "ran");
    assert_eq!(
        logged(&Project::of_tasks("- shell: echo ran >>log\n- debug: {msg: '{{ 1 | no_filter }}'}"), &[], 1),
        ""
    );
}

#[test]
fn circles_are_refused() {
    let with = |tasks: &str, name: &str, text: &str| {
        Project::with(&[("play.yaml", &playbook("hosts: localhost", tasks)), (name, text)]).push(&["play.yaml"])
    };
    with("- import_tasks: a.yml", "a.yml", "- import_tasks: a.yml").exits(1).says("imports itself");
    with("- include_tasks: a.yml", "a.yml", "- include_tasks: a.yml\n- include_tasks: a.yml")
        .exits(2)
        .says("levels deep");
    with("- import_role: {name: r}", "roles/r/meta/main.yml", "dependencies: [r]").exits(1).says("imports itself");
    with("- debug: {var: a}", "group_vars/all.yml", "a: '{{ b }}'\nb: ['{{ a }}']").exits(2).says("refers to itself");
}

#[test]
fn a_roles_arguments_are_validated() {
    let specs = "argument_specs: {main: {options: {size: {type: int, required: true}, kind: {choices: [a, b]}}}}";
    let project = Project::with(&[
        ("play.yaml", "- {hosts: localhost, gather_facts: false, roles: [r]}"),
        ("roles/r/meta/argument_specs.yml", specs),
    ]);
    project.push(&["play.yaml"]).exits(2).says("size: is required");
    project.push(&["play.yaml", "-e", "size=1 kind=c"]).exits(2).says("'c' is not one of");
    project.push(&["play.yaml", "-e", "size=1 kind=a"]).exits(0);
}

#[test]
fn facts_come_with_the_first_reads_and_costly_ones_only_when_used() {
    let play = |tasks: &str| format!("- {{hosts: localhost, fact_path: facts, tasks: [{tasks}]}}");
    let project = Project::with(&[
        ("play.yaml", &play("file: {path: /}, debug: {var: ansible_os_family}")),
        ("facts/site.fact", "[rack]\nrow = 4"),
    ]);
    assert_eq!(project.push(&["play.yaml", "-v"]).exits(0).says("Debian").requests("localhost"), 1);
    write_file(project.path(), "play.yaml", play("debug: {msg: 'row {{ ansible_local.site.rack.row }}'}"));
    assert_eq!(project.push(&["play.yaml", "-v"]).exits(0).says("row 4").requests("localhost"), 2);
}

#[test]
fn a_generated_password_is_stored_once_and_privately() {
    let project =
        Project::of_tasks("- ping:\n- shell: echo {{ lookup('password', 'kept/db length=9 chars=digits') }} >>log");
    let first = logged(&project, &[], 0);
    assert_eq!(
        (first.len(), &first, &first),
        (9, &logged(&project, &[], 0), &project.read("kept/db").trim().to_owned())
    );
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&project.path().join("kept/db").metadata().unwrap()) & 0o777,
        0o600
    );
}
