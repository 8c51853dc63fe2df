//! The manual, and what is generated from the modules' definitions.

use std::process::Command;

use crate::lab::{Finished, Project, REPOSITORY, playbook};

fn pages() -> Vec<(std::path::PathBuf, String)> {
    let paths = ["*.md", "docs/*.md"].into_iter().flat_map(|end| glob::glob(&format!("{REPOSITORY}/{end}")).unwrap());
    paths.map(Result::unwrap).map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn the_module_reference_is_current() {
    let made = Project::with(&[]).push(&["doc", "--markdown"]).exits(0).stdout;
    let kept = std::fs::read_to_string(format!("{REPOSITORY}/docs/modules.md")).unwrap();
    assert!(made == kept, "run `cargo run -- doc --markdown >docs/modules.md`");
}

#[test]
fn doc_shows_one_module_or_the_nearest_name() {
    let project = Project::with(&[]);
    project.push(&["doc", "ansible.builtin.copy"]).exits(0).says("\ndest (text)\n").says("Required.");
    project.push(&["doc"]).exits(0).says("\nlineinfile ");
    project.push(&["doc", "lineinfil"]).exits(1).says("`lineinfile`");
}

#[test]
fn every_example_loads() {
    let mut examples = 0;
    for (path, text) in pages() {
        for example in text.split("```yaml\n").skip(1).map(|rest| rest.split("```").next().unwrap()) {
            let play = match example {
                plays if plays.starts_with("- hosts:") => plays.into(),
                tasks if tasks.starts_with("- ") => playbook("hosts: all", tasks),
                variables => format!("- hosts: all\n  vars:\n{}", textwrap::indent(variables, "    ")),
            };
            let checked = Project::with(&[("play.yaml", &play)]).push(&["play.yaml", "--syntax-check"]);
            assert_eq!(checked.code, 0, "{}: {}", path.display(), checked.said());
            examples += 1;
        }
    }
    assert!(examples > 5);
}

#[test]
fn every_link_between_pages_leads_somewhere() {
    for (path, text) in pages() {
        let targets = text.split("](").skip(1).map(|rest| rest.split([')', '#']).next().unwrap());
        for target in targets.filter(|target| !target.contains("://")) {
            assert!(path.parent().unwrap().join(target).exists(), "{}: {target}", path.display());
        }
    }
}

#[test]
fn the_schema_takes_our_playbooks_and_refuses_mistakes() {
    let project = Project::with(&[
        ("name.yaml", "- copy: {dst: /a}"),
        ("choice.yaml", "- hosts: all\n  tasks: [{block: [{file: {path: /a, state: folder}}]}]"),
        ("keyword.yaml", "- {hosts: all, becom: true}"),
    ]);
    let schema = project.push(&["schema"]).exits(0).stdout;
    std::fs::write(project.path().join("schema.json"), schema).unwrap();
    let script = "import json, sys, yaml, jsonschema
jsonschema.validate(yaml.safe_load(open(sys.argv[1])), json.load(open('schema.json')))";
    let validate = |file: &str| {
        Finished::of(Command::new("/usr/bin/python3").args(["-c", script, file]).current_dir(project.path()))
    };
    for good in ["playbooks/site.yaml", "playbooks/quickstart.yaml", "bench/fifty/play.yaml"] {
        validate(&format!("{REPOSITORY}/{good}")).exits(0);
    }
    for (bad, word) in [("name.yaml", "'dst'"), ("choice.yaml", "'folder'"), ("keyword.yaml", "'becom'")] {
        validate(bad).exits(1).says("ValidationError").says(word);
    }
}

#[test]
fn help_completions_and_the_man_page_know_the_flags() {
    let project = Project::with(&[]);
    let help = project.push(&["--help"]).exits(0).says("--syntax-check").stdout;
    assert!(help.lines().count() < 100, "{help}");
    project.push(&["man"]).exits(0).says(".TH push 1").says(r"syntax\-check");
    let completions = project.push(&["completions", "bash"]).exits(0).stdout;
    let complete =
        format!("{completions}\nCOMP_WORDS=(push --synt) COMP_CWORD=1; _push push --synt push; echo $COMPREPLY");
    std::fs::write(project.path().join("complete"), complete).unwrap();
    Finished::of(Command::new("bash").arg(project.path().join("complete"))).says("--syntax-check");
}
