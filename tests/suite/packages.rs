//! Package managers that need Python on the host, and what a converged package task costs.

use crate::lab::{Finished, Fleet, Project};
use crate::transfers::SERVERS;

/// Check mode predicts a change, the run makes it, and a second run makes none.
fn converge(fleet: &Fleet, tasks: &str) -> Finished {
    fleet.write_tasks(tasks);
    let predicted = fleet.play(&["--check"]).exits(0);
    assert_eq!(predicted.count("h1", "changed"), 1, "{}", predicted.said());
    assert_eq!(fleet.play(&[]).exits(0).count("h1", "changed"), 1);
    assert_eq!(fleet.play(&[]).exits(0).count("h1", "changed"), 0);
    predicted
}

#[test]
fn dnf_installs_upgrades_and_removes() {
    let fleet = Fleet::up_with(1, &[("PYTHON", "keep")]);
    let installed = || fleet.on(1, "rpm -qa | sort | xargs");
    fleet.on(1, "rpm_package lib 1; rpm_package app 1 'Requires: lib'; rpm_package app 2 'Requires: lib'");
    converge(&fleet, "- dnf: {name: app-1, releasever: 1}").says("lib-1-1.noarch");
    assert_eq!(installed(), "app-1-1.noarch lib-1-1.noarch\n");
    converge(&fleet, "- yum: {name: app, state: latest, releasever: 1}").says("app-2-1.noarch");
    fleet.write_tasks(
        "- package: {name: app-1, use: dnf, releasever: 1}
- {dnf: {list: available, releasever: 1}, register: offered}
- package_facts: {manager: rpm}
- assert: {that: [\"ansible_facts.packages.app[0].version == '2'\", offered.results | length == 3]}",
    );
    assert_eq!(fleet.play(&[]).exits(0).count("h1", "changed"), 0);
    converge(&fleet, "- dnf: {name: app, state: absent, releasever: 1}");
    assert_eq!(installed(), "lib-1-1.noarch\n");
    fleet.write_tasks("- dnf: {name: nothing, releasever: 1}");
    fleet.play(&[]).exits(2).says("Unable to find a match: nothing");
}

#[test]
fn dnf_knows_capabilities_and_globs() {
    let fleet = Fleet::up_with(1, &[("PYTHON", "keep")]);
    let installed = || fleet.on(1, "rpm -qa | sort | xargs");
    fleet.on(1, "for v in 1 2; do rpm_package app $v 'Provides: editor lib'; done; rpm_package lib 1");
    fleet.on(1, "dnf -qy --releasever 1 install app-1");
    converge(&fleet, "- dnf: {name: [editor, lib], best: true, releasever: 1}");
    assert_eq!(installed(), "app-1-1.noarch lib-1-1.noarch\n");
    converge(&fleet, "- dnf: {name: 'ap*', state: latest, update_only: true, releasever: 1}");
    assert_eq!(installed(), "app-2-1.noarch lib-1-1.noarch\n");
}

#[test]
fn a_lower_bound_that_fresh_lists_may_meet_is_unknown_in_a_check() {
    let fleet = Fleet::up(1);
    fleet.on(1, "deb app 1; publish");
    fleet.write_tasks("- apt: {name: app>=2, update_cache: true}");
    fleet.play(&["--check"]).exits(0).says("does not refresh the package lists");
}

#[test]
fn passwords_in_sources_are_masked() {
    let fleet = Fleet::up(1);
    fleet.write_tasks(
        "- apt_repository: {repo: 'deb https://me:first-secret@a.test/ ./', update_cache: false}
- deb822_repository: {name: b, uris: 'https://me:second-secret@b.test/', suites: ./}",
    );
    fleet.play(&["--diff", "-v"]).exits(0).says("@b.test").never_says("-secret");
}

#[test]
fn logins_are_no_arguments_of_pip_or_dnf() {
    let fleet = Fleet::up_with(1, &[("PYTHON", "keep")]);
    let server = r#"wheel one 1; wheel two 1; wheel three 1; rpm_package app 1; rm /etc/yum.repos.d/tests.repo
        cd /opt/www/private; cp /var/wheels/* /var/rpms/noarch/* .; mkdir -p a/one b/two
        for at in a/one b/two; do echo "<a href='/private/${at#*/}-1-py3-none-any.whl'>it</a>" >$at/index.html; done
        python3 -m venv /opt/app
        for tool in /opt/app/bin/pip /usr/bin/dnf; do
          mv $tool $tool-real; printf '#!/bin/sh\necho "$@" >>/run/arguments; exec %s-real "$@"' $tool | install /dev/stdin $tool
        done"#;
    fleet.on(1, &format!("{SERVERS}{server}"));
    let at = "http://me:pass%22word@127.0.0.1:81/private";
    fleet.write_tasks(&format!(
        "- pip:
    name: [one, two, '{at}/three-1-py3-none-any.whl']
    extra_args: -i {at}/a --extra-index-url={at}/b
    virtualenv: /opt/app
- dnf: {{name: '{at}/app-1-1.noarch.rpm', releasever: 1, disable_gpg_check: true}}"
    ));
    fleet.play(&["-v"]).exits(0).never_says("word@");
    let found =
        fleet.on(1, "rpm -qa; /opt/app/bin/pip list --format freeze | grep -c ==1$; grep -c install /run/arguments");
    assert_eq!(found, "app-1-1.noarch\n3\n2\n");
    assert!(!fleet.on(1, "cat /run/arguments").contains("word"));
    assert_eq!(fleet.play(&[]).exits(0).count("h1", "changed"), 0);
}

#[test]
fn pip_makes_an_environment_and_keeps_to_bounds() {
    let fleet = Fleet::up_with(1, &[("PYTHON", "keep")]);
    let task = |arguments: &str| {
        format!(
            "- pip: {{{arguments}, virtualenv: /opt/app, virtualenv_command: python3 -m venv}}
  environment: {{PIP_NO_INDEX: 1, PIP_FIND_LINKS: /var/wheels}}"
        )
    };
    let installed = || fleet.on(1, "/opt/app/bin/pip freeze");
    fleet.on(1, "wheel my_tool 1.0; wheel my_tool 2.0");
    converge(&fleet, &task("name: 'My.Tool>=1,<2'"));
    assert_eq!(installed(), "my_tool==1.0\n");
    converge(&fleet, &task("name: my-tool, version: '2'"));
    assert_eq!(installed(), "my_tool==2.0\n");
    converge(&fleet, &task("name: my-tool, state: absent"));
    assert_eq!(installed(), "");
    fleet.on(1, "echo my-tool >~/wanted");
    fleet.write_tasks(&task("requirements: ~/wanted, extra_args: --target /srv/lib, umask: 0027"));
    assert_eq!(fleet.play(&[]).exits(0).count("h1", "changed"), 1);
    assert_eq!(fleet.on(1, "stat -c %a /srv/lib"), "750\n");
    fleet.write_tasks(&task("name: my-tool, umask: 77"));
    fleet.play(&[]).says("may mean \"077\" or \"0115\"");
}

#[test]
fn converged_package_tasks_share_one_request_and_one_query() {
    let fleet = Fleet::up(1);
    fleet.on(
        1,
        r#"mv /usr/bin/dpkg-query /usr/bin/real-query; rm /usr/bin/apt-get /usr/bin/apt-cache
        printf '#!/bin/sh\necho >>/run/queries; exec real-query "$@"' | install /dev/stdin /usr/bin/dpkg-query"#,
    );
    fleet.write_tasks(
        "- {package: {name: '{{ item }}'}, loop: [bash, dpkg, sed, tar]}
- apt: {name: nginx, state: absent}
- dpkg_selections: {name: bash, selection: install}
- package_facts:",
    );
    assert_eq!(fleet.play(&["-v"]).exits(0).requests("h1"), 1);
    assert_eq!(fleet.on(1, "wc -l </run/queries"), "1\n");
}

#[test]
fn reboot_never_runs_on_the_controller() {
    let project = Project::of_tasks("- reboot: {reboot_command: touch ran, reboot_timeout: 1}");
    project.push(&["play.yaml"]).exits(2).says("would take down the controller");
    assert!(!project.path().join("ran").exists());
}
