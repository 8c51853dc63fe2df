//! What a run costs, and that batching keeps the meaning of one task at a time.

use crate::lab::{Fleet, Project};

#[test]
fn an_unchanged_host_costs_one_login_and_one_request() {
    let fleet = Fleet::up(1);
    let tasks = (0..10).map(|n| {
        format!(
            "- file: {{path: /srv/{n}, state: directory, owner: www-data, mode: '0750'}}
- acl: {{path: /srv/{n}, etype: group, entity: backup, permissions: rwX, state: present}}
- copy: {{dest: /srv/{n}/a, content: '{n}', group: adm}}
- lineinfile: {{path: /srv/{n}/b, line: x, create: true}}
- iptables: {{chain: INPUT, protocol: tcp, destination_port: 80{n}, jump: ACCEPT}}\n"
        )
    });
    fleet.write_tasks(&tasks.collect::<String>());
    assert_eq!(fleet.play(&[]).exits(0).count("h1", "changed"), 50);
    // sshd runs this for each session, and the client's port tells one login from another.
    fleet.on(1, "echo 'echo \"$SSH_CONNECTION\" >>/tmp/logins' >/etc/ssh/sshrc");
    let again = fleet.play(&["-v"]).exits(0);
    assert_eq!((again.count("h1", "ok"), again.count("h1", "changed"), again.requests("h1")), (50, 0, 1));
    assert_eq!(fleet.on(1, "wc -l </tmp/logins"), "1\n");
}

#[test]
fn a_write_that_does_not_hold_fails_the_task_that_owns_the_field() {
    let fleet = Fleet::up(1);
    fleet.on(1, "touch /srv/a");
    fleet.wrap_tool("chmod", "true");
    fleet.write_tasks(
        "- {name: mode, file: {path: /srv/a, mode: '0600'}}\n- {name: owner, file: {path: /srv/a, owner: daemon}}",
    );
    let run = fleet.play(&[]).exits(2).says("failed: [h1] mode").says("changed: [h1] owner");
    run.says("does not converge: the mode of /srv/a should now be 0600, but is 0644");
}

#[test]
fn an_edit_is_planned_again_when_someone_else_got_there_first() {
    let fleet = Fleet::up(1);
    fleet.on(1, "echo old >/srv/a");
    fleet.wrap_tool("mktemp", "mkdir /tmp/once 2>/dev/null && echo theirs >>/srv/a; exec /usr/bin/mktemp \"$@\"");
    fleet.write_tasks("- lineinfile: {path: /srv/a, line: ours}\n- lineinfile: {path: /srv/a, line: too}");
    assert_eq!(fleet.play(&[]).exits(0).count("h1", "changed"), 2);
    assert_eq!(fleet.on(1, "cat /srv/a; ls -A /srv"), "old\ntheirs\nours\ntoo\na\n");
}

#[test]
fn tasks_after_a_failed_write_never_happened() {
    let fleet = Fleet::up(1);
    fleet.wrap_tool("mkdir", "echo no room >&2; exit 1");
    fleet.write_tasks(
        "- block:
    - copy: {dest: /srv/before, content: x}
    - file: {path: /srv/folder, state: directory}
    - set_fact: {late: true}
    - copy: {dest: /srv/after, content: x}
  rescue:
    - assert: {that: late is not defined}",
    );
    let run = fleet.play(&[]).exits(0).says("no room");
    assert_eq!((run.count("h1", "changed"), run.count("h1", "rescued")), (1, 1));
    assert_eq!(fleet.on(1, "ls /srv"), "before\n");
}

#[test]
fn a_daemon_neither_holds_up_a_command_nor_prints_into_the_next() {
    let tasks = "- shell: (sleep 0.2; echo late; sleep 3) & echo first; echo a >/dev/stderr; echo b >/dev/stderr
  register: first
- shell: cat; sleep 0.4; printf second
  register: second
- assert: {that: [first.stdout == 'first', first.stderr_lines | length == 2, second.stdout == 'second']}";
    Project::of_tasks(tasks).push(&["play.yaml"]).exits(0);
}

#[test]
fn check_mode_reports_what_derives_from_a_command_as_unknown() {
    let tasks = "- {command: touch ran, register: said}
- set_fact: {derived: '{{ said.stdout }}'}
- copy: {dest: a, content: '{{ derived }}'}
- lineinfile: {path: ran, line: x}
- copy: {dest: b, content: known}";
    let project = Project::of_tasks(tasks);
    let run = project.push(&["play.yaml", "--check"]).exits(0).never_says("+ known");
    assert_eq!((run.count("localhost", "skipped"), run.count("localhost", "changed")), (4, 1));
    project.push(&["play.yaml", "--check", "--diff"]).says("+ known");
    assert_eq!(std::fs::read_dir(project.path()).unwrap().count(), 1);
}

#[test]
fn variables_that_an_unknown_task_might_set_are_unknown() {
    let check = |setter: &str, user: &str| {
        let project = Project::of_tasks(&format!("- {{command: echo more, register: said}}\n- {setter}\n- {user}"));
        std::fs::write(project.path().join("more.yaml"), "port: 2").unwrap();
        std::fs::write(project.path().join("more-tasks.yaml"), "- set_fact: {port: 2}").unwrap();
        project.push(&["play.yaml", "--check"])
    };
    let known_file = "{include_vars: more.yaml, when: said.rc == 0}";
    for setter in
        [known_file, "include_vars: '{{ said.stdout }}.yaml'", "include_tasks: '{{ said.stdout }}-tasks.yaml'"]
    {
        assert_eq!(check(setter, "copy: {dest: a, content: '{{ port }}'}").exits(0).count("localhost", "skipped"), 3);
    }
    let with_default = check(known_file, "copy: {dest: a, content: '{{ port | default(1) }}'}");
    assert_eq!(with_default.exits(0).count("localhost", "changed"), 0);
    check(known_file, "debug: {msg: '{{ prot }}'}").exits(2).says("`prot` is undefined");
}

#[test]
fn a_forced_command_whose_program_is_still_to_come_is_unknown() {
    let probe = "- {command: ./tool, check_mode: false, changed_when: false, register: said}
- assert: {that: said.stdout == ''}";
    Project::of_tasks(probe).push(&["play.yaml", "--check"]).exits(2).says("status 127");
    let project = Project::of_tasks(&format!("- command: ln -s /bin/true tool\n{probe}"));
    let check = project.push(&["play.yaml", "--check"]).exits(0).says("an earlier task may bring it");
    assert_eq!(check.count("localhost", "skipped"), 3);
    project.push(&["play.yaml"]).exits(0);
}

#[test]
fn no_host_runs_a_command_before_all_have_done_the_task_before() {
    let tasks = "- shell: sleep {{ delay }}; echo one >>log\n- shell: echo two >>log";
    let hosts = "a delay=0.3\nb delay=0\n[all:vars]\nansible_connection=local";
    let project = Project::with(&[("hosts", hosts), ("play.yaml", &crate::lab::playbook("hosts: all", tasks))]);
    project.push(&["-i", "hosts", "play.yaml"]).exits(0);
    assert_eq!(project.read("log"), "one\none\ntwo\ntwo\n");
}

#[test]
fn timings_name_the_slow_task_first_and_its_phase_and_host() {
    let project = crate::lab::Project::of_tasks("- {name: Quick, debug: {}}\n- {name: Slow, command: sleep 1}");
    project.push(&["play.yaml"]).exits(0).never_says("total ms");
    let run = project.push(&["play.yaml", "--timings"]).exits(0).says("1  localhost\n").says("rendering tasks");
    assert!(run.stderr.split("  task\n").nth(1).unwrap().lines().next().unwrap().contains("Slow (play.yaml:5"));
}

#[test]
fn consecutive_edits_of_a_file_are_written_once() {
    let fleet = Fleet::up(1);
    fleet.on(1, "echo old >/srv/a");
    fleet.wrap_tool("mv", "echo >>/tmp/renames; exec /bin/mv \"$@\"");
    fleet.write_tasks(
        "- {lineinfile: {path: /srv/a, line: '{{ item }}'}, loop: [one, two, three]}
- replace: {path: /srv/a, regexp: old, replace: new}
- lineinfile: {path: /srv/a, line: four, mode: '0600'}
- lineinfile: {path: /srv/a, line: five}
- copy: {dest: /srv/b, content: \"first\\n\", owner: daemon}
- lineinfile: {path: /srv/b, line: second}",
    );
    assert_eq!(fleet.play(&[]).exits(0).count("h1", "changed"), 6);
    let state = fleet.on(1, "wc -l </tmp/renames; cd /srv; stat -c '%a %U' a b; cat a b | xargs");
    assert_eq!(state, "3\n600 root\n644 daemon\nnew one two three four five first second\n");
}

#[test]
fn a_fleet_larger_than_the_forks_is_logged_out_of_host_by_host() {
    let fleet = Fleet::up(2);
    // The first host's second read is asked for by the other, after its own part is over.
    fleet.write(
        "play.yaml",
        "- hosts: all
  gather_facts: false
  strategy: free
  tasks:
    - ping:
    - {ping: {}, delegate_to: h1, when: inventory_hostname == 'h2' and is_early | bool}
    - {wait_for: {timeout: \"{{ 2 if inventory_hostname == 'h2' else 1 if is_early | bool else 0 }}\"}}
    - {ping: {}, delegate_to: h1, when: inventory_hostname == 'h2'}",
    );
    fleet.on(1, "echo 'echo \"$SSH_CONNECTION\" >>/tmp/logins' >/etc/ssh/sshrc");
    for (forks, is_early, logins) in [("2", false, "1\n"), ("1", false, "2\n"), ("1", true, "1\n")] {
        fleet.play(&["--forks", forks, "-e", &format!("is_early={is_early}")]).exits(0);
        assert_eq!(fleet.on(1, "sort -u /tmp/logins | wc -l; : >/tmp/logins"), logins);
    }
}
