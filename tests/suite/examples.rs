//! The playbooks that ship with the project.

use std::os::unix::process::CommandExt;

use crate::lab::{Finished, Fleet, PUSH, Project, REPOSITORY};

#[test]
fn the_quick_start_needs_no_root_and_settles() {
    let project = Project::with(&[]);
    let copy = format!("cp -r {REPOSITORY}/playbooks {REPOSITORY}/inventory {PUSH} . && chown -R 65534 .");
    Finished::of(std::process::Command::new("sh").args(["-c", &copy]).current_dir(project.path())).exits(0);
    let run = |flags: &[&str]| {
        let mut push = std::process::Command::new(project.path().join("push"));
        Finished::of(
            push.current_dir(project.path()).uid(65534).gid(65534).arg("playbooks/quickstart.yaml").args(flags),
        )
        .exits(0)
    };
    assert_eq!(run(&["--check"]).count("localhost", "changed"), 5);
    assert!(!project.path().join("scratch").exists());
    assert_eq!(run(&[]).count("localhost", "changed"), 5);
    assert_eq!(run(&[]).count("localhost", "changed"), 0);
}

#[test]
fn firewall_acl_certificate_and_ldap_converge_on_ten_hosts() {
    let fleet = Fleet::up(10);
    (1..=10).for_each(|host| _ = fleet.on(host, "start_slapd"));
    let run = |flags: &[&str]| {
        fleet.push(&[&["-i", "hosts.ini", &format!("{REPOSITORY}/playbooks/four-kinds.yaml")], flags].concat()).exits(0)
    };
    run(&["--check"]).says("unknown: [h[1:10]] Issue the site's certificate");
    let (first, second) = (run(&[]), run(&[]));
    let authority = fleet.on(1, "cat /srv/tls/ca.crt");
    for host in 2..=10 {
        assert_eq!((first.count(&format!("h{host}"), "changed"), second.count(&format!("h{host}"), "changed")), (6, 0));
        fleet.on(
            host,
            &format!(
                "openssl verify -CAfile <(echo '{authority}') -verify_hostname h{host}.example.test /srv/tls/site.crt"
            ),
        );
    }
    assert_eq!(second.count("h1", "changed"), 0);
}
