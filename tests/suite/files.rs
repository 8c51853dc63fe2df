//! Files and ACLs, held against the host's own setfacl and chmod.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::lab::{Fleet, Project};

const PATHS: [&str; 6] = [".", "a", "a/b", "f", "a/g", "a/b/h"];
const FOLDERS: usize = 3;

/// A task, and the command that means the same. `@` stands for the tree.
type Step = (String, String);

fn entry(defaults: bool) -> impl Strategy<Value = String> {
    let whom = select(vec!["u:33", "u:34", "g:50", "u:", "g:", "o:", "m:"]);
    let rights = select(vec!["r", "rw", "rX", "rwX", "rwx", "-", "x"]);
    (any::<bool>(), whom, rights).prop_map(move |(default, whom, rights)| {
        format!("{}{whom}:{rights}", if default && defaults { "d:" } else { "" })
    })
}

fn step() -> impl Strategy<Value = Step> {
    (0..PATHS.len(), any::<bool>()).prop_flat_map(|(index, deep)| {
        let (path, recursive) = (format!("@/{}", PATHS[index]), deep && index < FOLDERS);
        let reach = if recursive { "-R" } else { "" };
        let masks = select(vec![("default", ""), ("mask", "--mask"), ("no_mask", "-n")]);
        let modes = select(vec!["00750", "00644", "02775", "g+w", "o=", "u=rwX,g=rX", "a-x", "g=u", "+t"]);
        let [granted, revoked] = [path.clone(), path.clone()];
        let grant = (vec(entry(index < FOLDERS), 1..4), masks).prop_map(move |(entries, (mask, flag))| {
            let task = format!(
                "acl: {{path: {granted}, recursive: {recursive}, recalculate_mask: {mask}, entries: {entries:?}}}"
            );
            (task, format!("for _ in 1 2 3 4; do setfacl {reach} {flag} -m {} {granted}; done", entries.join(",")))
        });
        let revoke = select(vec!["u:33", "g:50"]).prop_map(move |whom| {
            let task = format!("acl: {{path: {revoked}, recursive: {recursive}, state: absent, entry: '{whom}'}}");
            (task, format!("setfacl {reach} -x {whom} {revoked}"))
        });
        let chmod = modes.prop_map(move |mode| {
            (
                format!("file: {{path: {path}, recurse: {recursive}, mode: '{mode}'}}"),
                format!("chmod {reach} {mode} {path}"),
            )
        });
        prop_oneof![3 => grant, 1 => revoke, 2 => chmod]
    })
}

#[test]
fn random_acls_and_modes_agree_with_setfacl_and_chmod() {
    let (fleet, mut runner) = (Fleet::up(1), TestRunner::deterministic());
    let cases = std::env::var("PROPTEST_CASES").map_or(30, |cases| cases.parse().unwrap());
    let dump = |tree: &str| fleet.on(1, &format!("cd {tree}; find . | sort | xargs getfacl -n"));
    for case in 0..cases {
        let (history, steps) = (vec(step(), 0..6), vec(step(), 1..6)).new_tree(&mut runner).unwrap().current();
        let commands =
            |steps: &[Step], tree| steps.iter().map(|step| step.1.replace('@', tree) + "\n").collect::<String>();
        // Some trees have so many files that the named ones are seldom among those that are predicted one by one.
        let crowd = if case % 2 == 0 { 900 } else { 1 };
        fleet.on(1, &format!(
            "rm -rf /srv/t /srv/twin; mkdir -p /srv/t/a/b; touch /srv/t/{{f,a/g,a/b/h}} /srv/t/{{.,a,a/b}}/n{{1..{crowd}}}\n{}cp -a /srv/t /srv/twin",
            commands(&history, "/srv/t")
        ));
        let tasks: String = steps.iter().map(|step| format!("- {}\n", step.0.replace('@', "/srv/t"))).collect();
        fleet.write_tasks(&tasks);
        let context = format!("after\n{}with\n{tasks}", commands(&history, "/srv/t"));
        // As with the tools themselves, a later task's `x` can give an earlier `X` more to do on the next run.
        let is_stable = (0..4).any(|_| {
            let before = dump("/srv/t");
            let predicted = fleet.play(&["--check"]).exits(0).count("h1", "changed");
            assert!(dump("/srv/t") == before, "check mode wrote, {context}");
            let run = fleet.play(&[]);
            assert_eq!(run.code, 0, "{context}{}", run.said());
            assert_eq!(run.count("h1", "changed"), predicted, "{context}");
            fleet.on(1, &commands(&steps, "/srv/twin"));
            let after = dump("/srv/t");
            assert!(after == dump("/srv/twin"), "the trees differ, {context}");
            assert_eq!(predicted > 0, after != before, "{context}");
            after == before
        });
        assert!(is_stable, "{context}");
    }
}

#[test]
fn changes_that_undo_each_other_are_quiet_in_large_and_nested_trees() {
    let fleet = Fleet::up(1);
    fleet.on(1, "mkdir -p /srv/t/in; touch /srv/t/{.,in}/n{1..500}");
    let mode = |path: &str, mode: &str| format!("- file: {{path: /srv/t{path}, mode: {mode}, recurse: true}}\n");
    let by_name = "- {file: {path: '/srv/t/n{{ item }}', mode: g+w}, loop: [1, 2, 250, 499, 500]}\n".to_owned();
    for tasks in [
        [mode("", "g-w"), mode("/in", "g+w")].concat(),
        [mode("/in", "o+w"), mode("", "o-w")].concat(),
        [mode("", "g-w"), by_name].concat(),
    ] {
        fleet.write_tasks(&tasks);
        fleet.play(&[]).exits(0);
        for flags in [&["--check"][..], &[]] {
            assert_eq!(fleet.play(flags).exits(0).count("h1", "changed"), 0, "{tasks}");
        }
    }
}

#[test]
fn fetch_streams_once_and_stays_under_its_folder() {
    let fleet = Fleet::up(1);
    fleet.on(1, "head -c 3000000 /dev/zero >/srv/real; ln -s real /srv/data");
    fleet.write_tasks("- fetch: {src: /srv/data, dest: got}");
    assert_eq!(fleet.play(&["--check"]).exits(0).count("h1", "changed"), 1);
    assert!(!fleet.folder.join("got").exists());
    assert_eq!(fleet.play(&[]).exits(0).count("h1", "changed"), 1);
    assert!(std::fs::read(fleet.folder.join("got/h1/srv/data")).unwrap() == vec![0; 3_000_000]);
    assert_eq!(fleet.play(&[]).exits(0).count("h1", "changed"), 0);
    fleet.write_tasks("- fetch: {src: /srv/../../etc/passwd, dest: got}");
    fleet.play(&[]).exits(2).says("lead out of");
}

#[test]
fn templates_take_delimiters_and_land_in_a_temporary_file() {
    let project = Project::of_tasks(
        r#"
- tempfile: {path: ., suffix: .conf}
  register: made
- template: {src: t.j2, dest: "{{ made.path }}", variable_start_string: "[[", variable_end_string: "]]", newline_sequence: '\r\n'}
  register: saved
- stat: {path: "{{ made.path }}", checksum_algorithm: md5}
  register: seen
- assert:
    that: [made.path is search('.conf$'), saved.mode == '0600', saved.owner == seen.stat.pw_name, seen.stat.checksum == saved.md5sum]
- copy: {src: "{{ made.path }}", dest: result, remote_src: true}"#,
    );
    crate::lab::write_file(project.path(), "t.j2", "{{ x }} [[ template_path[-4:] ]]\n");
    project.push(&["play.yaml"]).exits(0);
    assert_eq!(project.read("result"), "{{ x }} t.j2\r\n");
}

#[test]
fn archives_of_each_kind_unpack_as_with_tar_also_without_root_and_from_a_url() {
    let fleet = Fleet::up(1);
    fleet.here("mkdir -p tree/top/sealed; echo a >tree/top/sealed/a; chmod 555 tree/top/sealed; for kind in gz bz2 xz zst; do tar -C tree -caf a.tar.$kind .; done");
    fleet.on(
        1,
        "install -d -o ops /srv/{bz2,xz,zst,url}; busybox httpd -p 127.0.0.1:8080 -h /srv </dev/null >/dev/null 2>&1",
    );
    fleet.write_tasks(
        "- unarchive: {src: 'a.tar.{{ item }}', dest: '/srv/{{ item }}', extra_opts: [--strip-components=2]}
  loop: [bz2, xz, zst]
  become: false
- copy: {src: a.tar.gz, dest: /srv/}",
    );
    assert_eq!([(); 2].map(|()| fleet.play(&[]).exits(0).count("h1", "changed")), [2, 0]);
    assert_eq!(
        fleet.on(1, "stat -c %a:%U /srv/*/sealed | xargs; cat /srv/*/sealed/a"),
        "555:ops 555:ops 555:ops\na\na\na\n"
    );
    fleet.write_tasks("- unarchive: {src: 'http://127.0.0.1:8080/a.tar.gz', dest: /srv/url, remote_src: true}");
    for tool in ["curl", "wget"] {
        fleet.play(&[]).exits(0);
        fleet.on(1, &format!("rm -r /srv/url/top /usr/bin/{tool}"));
    }
    fleet.on(1, "ln -s busybox /usr/bin/wget");
    fleet.play(&[]).exits(2).says("takes curl or GNU wget");
}

#[test]
fn a_path_that_leads_back_to_what_it_came_from_destroys_nothing() {
    for (fields, error) in [
        ("path: '@/none/..', state: absent", "ends in `..`"),
        ("path: '@', src: '@', state: link, force: true", "itself"),
    ] {
        let kept = Project::with(&[("data", "kept")]);
        let task = format!("- file: {{{}}}", fields.replace('@', &kept.path().to_string_lossy()));
        Project::of_tasks(&task).push(&["play.yaml"]).exits(2).says(error);
        assert_eq!(kept.read("data"), "kept");
    }
}
