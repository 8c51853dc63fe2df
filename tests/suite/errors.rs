//! Bad input is refused with its file, line and cause.

use crate::lab::Project;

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
