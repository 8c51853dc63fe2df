//! `push vault`, and vaults that ansible-vault wrote.

use crate::lab::{Finished, Project, playbook, write_file};

/// `word: sealed`, written by ansible-vault with the id `prod` and the password `pw-one`.
const SEALED: &str = include_str!("../oracle/sealed.yml");

fn project() -> Project {
    let play = playbook("hosts: localhost\nvars_files: [v.yml]", "- copy: {dest: out, content: '{{ word }}'}");
    Project::with(&[("one", "pw-one\r\n"), ("two", "pw-two"), ("v.yml", SEALED), ("play.yaml", &play)])
}

#[test]
fn a_vault_larger_than_any_source_opens_again() {
    let (project, text) = (project(), "x".repeat(17 << 20));
    write_file(project.path(), "large", &text);
    for action in ["encrypt", "decrypt"] {
        project.push(&["vault", action, "large", "--vault-id", "two"]).exits(0);
    }
    assert!(project.read("large") == text);
}

#[test]
fn the_right_one_of_several_passwords_is_found() {
    let project = project();
    project.push(&["play.yaml"]).exits(1).says("no vault password");
    project.push(&["play.yaml", "--vault-id", "two"]).exits(1).says("none of the vault passwords");
    project.push(&["play.yaml", "--vault-id", "dev@two", "--vault-id", "prod@one"]).exits(0);
    assert_eq!(project.read("out"), "sealed");
}

#[test]
fn files_are_edited_rekeyed_and_decrypted() {
    let project = project();
    Finished::of(project.command().env("EDITOR", "sed -i s/sealed/edited/").args([
        "vault",
        "edit",
        "--vault-id",
        "prod@one",
        "v.yml",
    ]))
    .exits(0);
    assert!(project.read("v.yml").starts_with("$ANSIBLE_VAULT;1.2;AES256;prod\n"));
    project.push(&["vault", "rekey", "--vault-id", "one", "--new-vault-id", "two", "v.yml"]).exits(0);
    project.push(&["vault", "encrypt", "--vault-id", "two", "v.yml"]).exits(1).says("encrypted already");
    assert_eq!(project.push(&["vault", "view", "--vault-id", "two", "v.yml"]).stdout, "word: edited\n");
    project.push(&["vault", "decrypt", "--vault-id", "two", "v.yml", "play.yaml"]).exits(1);
    assert!(project.read("v.yml").starts_with("$ANSIBLE_VAULT;1.1;"));
    project.push(&["vault", "decrypt", "--vault-id", "two", "v.yml"]).exits(0);
    assert_eq!(project.read("v.yml"), "word: edited\n");
}

#[test]
fn an_encrypted_string_is_a_variable() {
    let project = project();
    write_file(
        project.path(),
        "v.yml",
        project.push(&["vault", "encrypt_string", "--vault-id", "one", "-n", "word", "{{ kept }}"]).exits(0).stdout,
    );
    project.push(&["play.yaml", "--vault-password-file", "one"]).exits(0);
    assert_eq!(project.read("out"), "{{ kept }}");
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config { cases: 16, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_bytes_come_back_whole(plain: Vec<u8>) {
        let passwords = [push::vault::Password { id: "x".into(), secret: push::secret::Secret::new("pass") }];
        let envelope = push::vault::encrypt(&plain, &passwords[0], None).unwrap().replace('\n', "\r\n");
        assert_eq!(push::vault::decrypt(envelope.as_bytes(), &passwords).unwrap().0, plain);
    }
}

#[test]
fn a_diff_shows_neither_a_vaulted_file_nor_an_escaped_value() {
    let tasks = "- copy: {src: key, dest: copied}
- template: {src: conf, dest: rendered}
- copy: {dest: escaped, content: '{{ word | to_json }} {{ [word] }} {{ word | quote }} {{ [word] | to_yaml }} {{ word | b64encode }}'}";
    let play = playbook("hosts: localhost\nvars_files: [v.yml]", tasks);
    let secrets = [("key", "planted key\n"), ("conf", "planted setting\n"), ("v.yml", r#"word: planted'"\é"#)];
    let project = Project::with(&[&secrets[..], &[("pw", "pw-one"), ("play.yaml", &play)]].concat());
    project.push(&["vault", "encrypt", "--vault-id", "pw", "key", "conf", "v.yml"]).exits(0);
    project
        .push(&["play.yaml", "--vault-id", "pw", "--diff"])
        .exits(0)
        .says("********")
        .never_says("planted")
        .never_says("cGxhbnRl");
    assert_eq!(project.read("copied"), "planted key\n");
}

#[test]
fn the_configuration_chooses_the_password_and_a_path_may_have_an_at_sign() {
    let project = project();
    write_file(
        project.path(),
        "ansible.cfg",
        "[defaults]\nvault_identity_list = a@one, b@two\nvault_encrypt_identity = b",
    );
    project.push(&["vault", "encrypt_string", "text"]).exits(0).says("AES256;b");
    write_file(project.path(), "me@work/pw", "pw-three");
    project.push(&["vault", "rekey", "--new-vault-password-file", "me@work/pw", "v.yml"]).exits(0);
    project.push(&["vault", "view", "--vault-password-file", "me@work/pw", "v.yml"]).exits(0).says("sealed");
}

#[test]
fn output_to_a_pipe_goes_through_it() {
    let project = project();
    let script = format!(
        "mkfifo pipe; timeout 9 cat pipe & {} vault decrypt --vault-id one v.yml --output pipe; wait",
        crate::lab::PUSH
    );
    let run = Finished::of(std::process::Command::new("sh").args(["-c", &script]).current_dir(project.path()));
    assert_eq!(run.stdout, "word: sealed\n");
}
