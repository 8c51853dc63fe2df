//! Bad input is refused with its file, line and cause.

use crate::lab::{Finished, Project, playbook, write_file};

#[test]
fn broken_yaml_is_placed() {
    Project::of_tasks("- debug:\n    msg: {{ x }} y")
        .push(&["play.yaml"])
        .exits(1)
        .says("play.yaml:5:")
        .says("must be quoted");
}

#[test]
fn an_unknown_parameter_is_found_before_anything_changes() {
    let project = Project::of_tasks("- copy: {dest: made, content: x}\n- file:\n    path: a\n    onwer: b");
    project.push(&["play.yaml"]).exits(1).says("play.yaml:7:").says("did you mean `owner`?");
    assert!(!project.path().join("made").exists());
}

#[test]
fn unknown_modules_and_keywords_get_the_nearest_name() {
    Project::of_tasks("- lineinfil: {}").push(&["play.yaml"]).exits(1).says("did you mean `lineinfile`?");
    Project::of_tasks("- debug:\n  regster: x").push(&["play.yaml"]).exits(1).says("did you mean `register`?");
}

#[test]
fn an_undefined_variable_is_named_where_it_is_used() {
    let tasks = "- debug: {msg: '{{ url }}'}\n  vars:\n    release: 1\n    url: 'x/{{ relase }}'";
    let run = Project::of_tasks(tasks).push(&["play.yaml"]).exits(2);
    run.says("`relase` is undefined").says("play.yaml:7:").says("did you mean `release`?");
}

#[test]
fn a_fault_in_a_template_file_has_that_files_line() {
    let project = Project::of_tasks("- template: {src: t.j2, dest: out}");
    crate::lab::write_file(
        project.path(),
        "templates/t.j2",
        "one\n{% if true %}\ntwo {{ nothing.at_all }}\n{% endif %}\n",
    );
    project.push(&["play.yaml"]).exits(2).says("t.j2:3:").says("`nothing` is undefined");
}

#[test]
fn a_bad_value_is_shown_at_its_parameter() {
    let run = Project::of_tasks("- file:\n    path: a\n    mode: rw").push(&["play.yaml"]).exits(2);
    run.says("'rw' is not a mode").says("play.yaml:6:");
}

#[test]
fn an_unknown_flag_is_a_usage_error() {
    Project::with(&[]).push(&["--frobnicate", "play.yaml"]).exits(1).says("--frobnicate");
}

#[test]
fn a_hosts_text_cannot_drive_the_terminal() {
    let tasks = r"- command: printf '\033[2J'
  register: said
- debug: {msg: '{{ said.stdout }}'}";
    Project::of_tasks(tasks).push(&["play.yaml"]).exits(0).never_says("\x1b").says("[2J");
}

#[test]
fn a_slip_on_the_command_line_gets_a_hint() {
    let project = Project::of_tasks("- ping:");
    for (arguments, hint) in [
        ("paly.yaml", "did you mean `play.yaml`?"),
        ("shema", "did you mean `schema`?"),
        ("inventroy --list", "did you mean `inventory`?"),
        ("-i a, inventory --list", "a command comes before its flags"),
        ("-i inventory play.yaml --lsit", "--lsit"),
        ("play.yaml -i web1", "`-i web1,`"),
        ("play.yaml --report no/x.md", "its folder does not exist"),
        ("play.yaml --vault-id absent", "the password file absent"),
        ("inventory --list --playbook-dir absent", "no folder absent"),
    ] {
        project.push(&arguments.split(' ').collect::<Vec<_>>()).exits(1).says(hint);
    }
}

#[test]
fn a_repeated_key_is_warned_of_once_and_the_last_one_counts() {
    let play = playbook("hosts: all", r#"- assert: {that: [a == 2, "('{b: 1, b: 2}' | from_yaml).b == 2"]}"#);
    let project = Project::with(&[("play.yaml", &play), ("group_vars/all.yml", "<<: {a: 0}\na: 1\na: 2")]);
    let run = project.push(&["-i", "x,y,", "play.yaml"]).exits(0).says("all.yml:3:1");
    assert_eq!(run.stderr.matches("is given twice").count(), 1);
    project.push(&["-i", "x,", "play.yaml", "--output", "json"]).says(r#""type":"warning""#);
    project.push(&["inventory", "-i", "x,", "--list", "--playbook-dir", "."]).exits(0).says("is given twice");
    write_file(project.path(), "ansible.cfg", "[defaults]\nduplicate_dict_key = error");
    project.push(&["-i", "x,", "play.yaml"]).exits(1).says("is given twice");
}

#[test]
fn lost_output_is_an_error_but_a_closed_pipe_is_not() {
    let project = Project::with(&[]);
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    Finished::of(project.command().arg("schema").stdout(full)).exits(1).says("cannot write to standard output");
    Finished::of(project.command().arg("schema").stdout(std::io::pipe().map(|(_, writer)| writer).unwrap())).exits(0);
}

#[test]
fn a_configuration_that_anyone_could_have_written_is_named() {
    let project = Project::of_tasks("- ping:");
    write_file(project.path(), "ansible.cfg", "broken");
    std::fs::set_permissions(project.path(), std::os::unix::fs::PermissionsExt::from_mode(0o777)).unwrap();
    project.push(&["play.yaml"]).exits(0).says("ansible.cfg is not read");
}
