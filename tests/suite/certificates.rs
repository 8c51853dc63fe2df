//! CAs on other machines, signing policies, and the reader of PEM.

use std::process::Command;

use data_encoding::{BASE64, HEXUPPER};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use push::resource::x509::pem;

use crate::lab::{Finished, Fleet, Project, playbook};

const MAKE_CA: &str = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ca.key -out ca.crt \
                       -subj /DC=org/DC=example/CN=CA -days 900";

fn shell_in(folder: &std::path::Path, script: &str) -> String {
    Finished::of(Command::new("bash").args(["-ec", script]).current_dir(folder)).exits(0).stdout
}

#[test]
fn a_fleet_is_served_by_a_ca_host_over_one_login_and_can_shake_hands() {
    let fleet = Fleet::up(4);
    fleet.on(4, &format!("cd /srv; {MAKE_CA}; echo 'echo \"$SSH_CONNECTION\" >>/tmp/logins' >/etc/ssh/sshrc"));
    let header = "hosts: h1,h2,h3
become: true
vars:
  signing_policies:
    web:
      ca: {host: h4, cert: /srv/ca.crt, key: /srv/ca.key}
      hosts: h*
      allowed_names: ['{{ inventory_hostname }}.example.test']
      max_days_valid: 30
      copy_to: /srv/issued
      set: {extended_key_usage: [serverAuth]}";
    let task = "- certificate: {path: /srv/www.crt, private_key: /srv/www.key, signing_policy: web, subject_alt_names: '{{ inventory_hostname }}.example.test'}";
    fleet.write("play.yaml", playbook(header, task));
    assert_eq!(fleet.play(&["--check"]).exits(0).says("to be issued: it is missing").count("h3", "changed"), 1);
    fleet.on(4, "test ! -e /srv/issued; rm /tmp/logins");
    fleet.play(&[]).exits(0);
    assert_eq!(fleet.on(4, "sort -u /tmp/logins | wc -l; ls /srv/issued | wc -l"), "1\n3\n");
    let again = fleet.play(&["-v"]).exits(0);
    assert_eq!((again.count("h1", "changed"), again.requests("h1"), again.requests("h4")), (0, 1, 1));
    let handshake = format!(
        "cd /srv; echo '{}' >ca.crt
        if openssl x509 -in www.crt -noout -checkend $((31 * 86400)); then exit 1; fi
        timeout 20 openssl s_server -quiet -www -naccept 1 -accept 127.0.0.1:4433 -cert www.crt -key www.key >/dev/null 2>&1 &
        timeout 20 sh -c 'until ss -ltn | grep -q :4433; do sleep 0.05; done'
        openssl s_client -connect 127.0.0.1:4433 -CAfile ca.crt -verify_return_error -verify_hostname h2.example.test",
        fleet.on(4, "cat /srv/ca.crt")
    );
    assert!(fleet.on(2, &handshake).contains("Verified peername: h2.example.test"));
}

#[test]
fn a_ca_on_the_controller_signs_and_chains_are_never_read_there() {
    let fleet = Fleet::up(1);
    shell_in(&fleet.folder, MAKE_CA);
    let task = |more: &str| {
        format!(
            "- certificate: {{path: /srv/a.crt, private_key: /srv/a.key, common_name: a, ca: {{cert: ca.crt, key: ca.key}}, {more}}}"
        )
    };
    fleet.write_tasks(&task(&format!("append_certs: {}/ca.crt", fleet.folder.display())));
    fleet.play(&[]).exits(2).says("`append_certs`: item 1").says("does not exist");
    fleet.write_tasks(&task("days_valid: 30"));
    fleet.play(&[]).exits(0);
    fleet.write("a.crt", fleet.on(1, "cat /srv/a.crt"));
    shell_in(&fleet.folder, "openssl verify -CAfile ca.crt a.crt");
}

#[test]
fn a_task_that_contradicts_its_policy_fails_in_check_mode_too() {
    let header = "hosts: localhost
vars:
  signing_policies:
    web: {ca: &ca {cert: ca.crt, key: ca.key}, allowed_names: ['*.example.test', 192.0.2.0/24], max_days_valid: 90, set: {key_usage: [digitalSignature]}}
    db: {ca: *ca, hosts: [databases]}";
    let project = Project::with(&[]);
    shell_in(project.path(), MAKE_CA);
    let check = |policy: &str, more: &str| {
        let task = format!("- certificate: {{path: a.crt, private_key: a.key, signing_policy: {policy}, {more}}}");
        crate::lab::write_file(project.path(), "play.yaml", playbook(header, &task));
        project.push(&["play.yaml", "--check"])
    };
    check("web", "common_name: A.example.test, subject_alt_names: 192.0.2.7, key_usage: digitalSignature").exits(0);
    for (policy, more, fault) in [
        ("web", "common_name: a.example.org", "do not include DNS:a.example.org"),
        ("web", "subject: {CN: a.example.org}", "do not include DNS:a.example.org"),
        ("web", "subject_alt_names: 192.0.3.7", "do not include IP:192.0.3.7"),
        ("web", "subject_alt_names: a@b.example.test", "do not include email:"),
        ("web", "common_name: a.example.test, days_valid: 91", "`max_days_valid` is 90"),
        ("web", "common_name: a.example.test, not_after: 2099-01-01", "`max_days_valid` is 90"),
        ("web", "common_name: a.example.test, key_usage: keyCertSign", "sets `key_usage`"),
        ("web", "common_name: a.example.test, is_ca: true", "does not allow `is_ca`"),
        ("db", "common_name: a", "do not include localhost"),
        ("wbe", "common_name: a", "did you mean `web`"),
    ] {
        check(policy, more).exits(2).says(fault);
    }
}

#[test]
fn pem_is_read_through_any_white_space_and_never_with_a_piece_missing() {
    let project = Project::with(&[]);
    shell_in(project.path(), &format!("{MAKE_CA}; openssl x509 -in ca.crt -outform DER -out ca.der"));
    let (text, der) = (project.read("ca.crt").repeat(2), std::fs::read(project.path().join("ca.der")).unwrap());
    let spellings = vec![
        text.clone(),
        BASE64.encode(text.as_bytes()),
        BASE64.encode(&der.repeat(2)),
        HEXUPPER.encode(&der.repeat(2)),
    ];
    let blank = || prop::sample::select(vec!["", " ", "\n", "\r\n", "\t", "\n    ", r"\n", r"\r\n", "\u{a0}"]);
    let mangling = (
        prop::sample::select(spellings),
        blank(),
        prop::collection::vec((any::<prop::sample::Index>(), blank()), 0..30),
    );
    let mut runner =
        TestRunner::new(Config { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() });
    let outcome = runner.run(&mangling, |(spelling, line_end, insertions)| {
        let mut pieces: Vec<_> =
            spelling.chars().map(|c| if c == '\n' { line_end.into() } else { c.to_string() }).collect();
        for (place, blank) in insertions {
            place.get_mut(&mut pieces).push_str(blank);
        }
        prop_assert_eq!(pem::certificates(pieces.concat().as_bytes()).ok(), Some(vec![der.clone(); 2]));
        Ok(())
    });
    outcome.unwrap();
    for lost in 0..text.lines().count() {
        let rest: String =
            text.split_inclusive('\n').enumerate().filter(|line| line.0 != lost).map(|line| line.1).collect();
        assert!(pem::certificates(rest.as_bytes()).is_err(), "without line {lost}");
    }
}

#[test]
fn a_key_in_der_is_not_overwritten_and_a_setting_without_effect_is_refused() {
    let fleet = Fleet::up(1);
    fleet.on(
        1,
        "cd /srv; openssl genpkey -algorithm ed25519 -out key; openssl pkey -in key -outform der -out plain
        openssl pkcs8 -topk8 -in key -outform der -passout pass:sesame -out encrypted",
    );
    let before = fleet.snapshot(1);
    for (fields, error) in [
        ("path: /srv/plain", "holds a private key"),
        ("path: /srv/encrypted", "holds a private key"),
        ("path: /srv/new, dir_mode: '0700'", "needs `makedirs`"),
        ("path: /srv/new, days_valid: 4000000000", "at most"),
    ] {
        fleet.write_tasks(&format!("- certificate: {{private_key: /srv/key, common_name: a, {fields}}}"));
        fleet.play(&[]).exits(2).says(error);
    }
    fleet.write_tasks("- openssl_privatekey: {path: /srv/key, size: 0}");
    fleet.play(&["--check"]).exits(2).says("`size` must be");
    assert_eq!(fleet.snapshot(1), before);
}

/// The wrapper gives openssl the default of the LibreSSL on macOS.
#[test]
fn a_new_key_names_its_curve() {
    let fleet = Fleet::up(1);
    let explicit =
        r#"[ "$1" != genpkey ] || { shift 3; set -- genpkey -algorithm EC -pkeyopt ec_param_enc:explicit "$@"; }"#;
    fleet.wrap_tool("openssl", &format!("{explicit}\nexec /usr/bin/openssl \"$@\""));
    fleet.write_tasks("- certificate: {path: /srv/a.crt, private_key: /srv/a.key, common_name: a}");
    fleet.play(&[]).exits(0);
    fleet.on(1, "openssl x509 -in /srv/a.crt -noout -text | grep 'NIST CURVE: P-256'");
}
