//! Our own expressions and templates give what ansible-core gave for them, byte for byte.
//! `tests/oracle/record` asks ansible-core again.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::lab::{Finished, Project, REPOSITORY, write_file};

/// Each case with its answer as JSON text, or `"an error"`.
fn answers(program: Option<&str>) -> Vec<(String, Value)> {
    let (project, folder) = (Project::with(&[]), Path::new(REPOSITORY).join("tests/oracle"));
    Finished::of(Command::new("cp").arg("-r").arg(folder.join(".")).arg(project.path())).exits(0);
    let in_braces = |line: &str| {
        if line.contains("{{ ") && !line.starts_with("lookup") || line.contains("{%") {
            line.to_owned()
        } else {
            format!("{{{{ {line} }}}}")
        }
    };
    let mut cases: Vec<_> =
        project.read("expressions.txt").lines().map(|line| (line.to_owned(), in_braces(line))).collect();
    for (index, text) in project.read("templates.txt").split("====\n").enumerate() {
        write_file(project.path(), &format!("templates/{index}.j2"), text);
        cases.push((text.into(), format!("{{{{ lookup('template', '{index}.j2') }}}}")));
    }
    let task = |(index, (_, template)): (usize, &(String, String))| json!({"set_fact": {format!("case{index}"): [template]}, "ignore_errors": true});
    let mut tasks: Vec<_> = cases.iter().enumerate().map(task).collect();
    let all = format!(
        "{{% for n in range({}) %}}{{{{ lookup('vars', 'case' ~ n, default='an error') | to_json }}}}\n{{% endfor %}}",
        cases.len()
    );
    tasks.push(json!({"copy": {"dest": "answers", "content": all}}));
    let play = json!([{"hosts": "localhost", "gather_facts": false, "vars_files": ["vars.yml"], "tasks": tasks}]);
    write_file(project.path(), "play.yaml", play.to_string());
    let mut command = program.map_or_else(|| project.command(), Command::new);
    Finished::of(command.current_dir(project.path()).arg("play.yaml")).exits(0);
    let lines = project.read("answers");
    assert_eq!(lines.lines().count(), cases.len());
    cases.into_iter().zip(lines.lines()).map(|((case, _), line)| (case, line.into())).collect()
}

#[test]
fn expressions_and_templates_agree_with_ansible() {
    let path = Path::new(REPOSITORY).join("tests/oracle/answers.jsonl");
    if let Ok(program) = std::env::var("RECORD_WITH") {
        std::fs::write(
            &path,
            answers(Some(&program)).iter().map(|answer| format!("{}\n", json!(answer))).collect::<String>(),
        )
        .unwrap();
    }
    let recorded: Vec<(String, Value)> =
        std::fs::read_to_string(path).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let ours = answers(None);
    assert!(
        ours.iter().map(|(case, _)| case).eq(recorded.iter().map(|(case, _)| case)),
        "the cases have changed; run tests/oracle/record"
    );
    let differing = ours.iter().zip(&recorded).filter(|(ours, theirs)| ours != theirs);
    let report: String = differing
        .map(|((case, ours), (_, theirs))| {
            format!("{case}\n    push: {}\n ansible: {}\n", ours.as_str().unwrap(), theirs.as_str().unwrap())
        })
        .collect();
    assert!(report.is_empty(), "{report}");
}
