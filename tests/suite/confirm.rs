//! `--confirm` applies only what it has shown.

use crate::lab::{Project, Running, playbook, write_file};

fn asking(keywords: &str) -> (Project, Running) {
    let task = format!("- {{name: Note, copy: {{dest: '{{{{ inventory_hostname }}}}.txt', content: new}}{keywords}}}");
    let play = playbook("hosts: all", &task);
    let files = [("inventory", "h[1:2] ansible_connection=local"), ("h1.txt", "old"), ("h2.txt", "old")];
    let project = Project::with(&[&files[..], &[("play.yaml", &play)]].concat());
    let mut run = Running::start(project.command().args(["play.yaml", "--confirm"]));
    run.wait_for("changed: [h1,h2] Note").wait_for("Apply this to h1,h2? [yes/no]");
    assert_eq!(project.read("h1.txt"), "old");
    (project, run)
}

#[test]
fn yes_applies_the_plan() {
    let (project, mut run) = asking("");
    run.type_line("yes");
    run.finish().exits(0).says("2 hosts: 2 changed");
    assert_eq!([project.read("h1.txt"), project.read("h2.txt")], ["new", "new"]);
    project.push(&["play.yaml", "--confirm"]).exits(0).never_says("Apply");
}

#[test]
fn another_answer_or_ctrl_c_applies_nothing() {
    for is_typed in [true, false] {
        let (project, mut run) = asking("");
        if is_typed {
            run.type_line("")
        } else {
            run.signal("INT")
        }
        run.finish().exits(3).says("Nothing was applied");
        assert_eq!(project.read("h1.txt"), "old");
    }
}

#[test]
fn a_host_that_has_moved_is_left_alone_even_if_its_diff_reads_the_same() {
    for keywords in ["", ", no_log: true"] {
        let (project, mut run) = asking(keywords);
        write_file(project.path(), "h2.txt", "odd");
        run.type_line("yes");
        run.finish().exits(2).says("failed: [h2] left alone").says("has moved since the plan was shown");
        assert_eq!([project.read("h1.txt"), project.read("h2.txt")], ["new", "odd"]);
    }
}
