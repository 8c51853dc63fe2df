//! Runs each scenario in `tests/scenarios/` on a fresh host. The format is in the README there.

pub mod lab;

use std::path::Path;

use lab::Fleet;
use libtest_mimic::{Arguments, Trial};
use push::template::pattern::Pattern;
use push::yaml::Node;

const KEYS: [&str; 12] =
    ["name", "why", "suites", "setup", "tasks", "playbook", "files", "first", "says", "predictable", "check", "drift"];

struct Scenario {
    node: Node,
    fleet: Fleet,
}

impl Scenario {
    fn text(&self, key: &str) -> Option<String> {
        self.node.get(key).map(|value| value.literal().to_string())
    }

    fn script(&self, key: &str) {
        let finished = self.fleet.try_on(1, &self.text(key).unwrap_or_default());
        assert_eq!(finished.code, 0, "`{key}` failed:\n{}", finished.said());
    }

    fn expect(&self, step: &str, wanted: &str, flags: &[&str]) {
        let run = self.fleet.play(flags);
        let got = match run.code {
            0 if run.count("h1", "changed") > 0 => "changed",
            0 => "ok",
            _ => "failed",
        };
        assert_eq!(got, wanted, "{step}:\n{}", run.said());
        let says = Pattern::with_flags(&self.text("says").unwrap_or_default(), "i").unwrap();
        assert!(
            wanted != "failed" || says.is_match(&run.said()).unwrap(),
            "{step}: the error does not match `says`:\n{}",
            run.said()
        );
    }

    fn play(&self) {
        for (key, _) in self.node.pairs("a scenario").unwrap() {
            assert!(KEYS.contains(&key.as_str().unwrap()), "unknown key at {}", key.place());
        }
        match self.text("playbook") {
            Some(playbook) => self.fleet.write("play.yaml", playbook),
            None => self.fleet.write_tasks(&self.text("tasks").unwrap()),
        }
        for (name, text) in self.node.get("files").into_iter().flat_map(|files| files.pairs("files").unwrap()) {
            self.fleet.write(name.as_str().unwrap(), text.as_str().unwrap());
        }
        let first = self.text("first").unwrap_or("changed".into());
        self.script("setup");
        let before = self.fleet.snapshot(1);
        if self.node.get("predictable").map_or(first != "failed", |flag| flag.literal().is_true()) {
            self.expect("check mode", &first, &["--check"]);
            assert!(self.fleet.snapshot(1) == before, "check mode changed the host");
        }
        self.expect("first run", &first, &[]);
        self.script("check");
        let after = self.fleet.snapshot(1);
        if first == "changed" {
            self.expect("second run", "ok", &[]);
            assert!(self.fleet.snapshot(1) == after, "the second run said ok and changed the host");
        } else {
            assert!(after == before, "the first run said {first} and changed the host");
        }
        if self.text("drift").is_some() {
            self.script("drift");
            self.expect("run after drift", "changed", &[]);
            self.script("check");
        }
    }
}

fn main() -> std::process::ExitCode {
    let mut trials = Vec::new();
    let files = Path::new(lab::REPOSITORY).join("tests/scenarios/*.yaml");
    for file in glob::glob(files.to_str().unwrap()).unwrap().map(Result::unwrap) {
        for node in push::yaml::load(&file).unwrap().items("scenarios").unwrap() {
            let suites = node
                .get("suites")
                .map(|suites| suites.one_or_many().iter().map(|suite| suite.literal().to_string()).collect());
            for suite in suites.unwrap_or(vec!["bookworm".to_owned()]) {
                let name = format!(
                    "{}::{}::{suite}",
                    file.file_stem().unwrap().display(),
                    node.get("name").unwrap().literal()
                );
                let node = node.clone();
                trials.push(Trial::test(name, move || {
                    Scenario { node, fleet: Fleet::up_with(1, &[("SUITE", &suite)]) }.play();
                    Ok(())
                }));
            }
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
