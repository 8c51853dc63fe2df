//! Becoming another user, and logins that are not the usual kind.

use crate::lab::Fleet;

const TASKS: &str = r#"- copy: {dest: /srv/bytes, content: "{{ 'AP8DBA0K' | b64decode }}"}
- copy: {dest: /srv/large, content: "{{ 'x' * 3000000 }}"}
- {shell: 'id -un; test ! -t 1', register: who, failed_when: who.stdout != 'root' or who.rc != 0}
- {shell: id -un, become_user: nobody, register: who, failed_when: who.stdout != 'nobody'}"#;

fn fleet_after(suite: &str, setup: &str) -> Fleet {
    let fleet = Fleet::up_with(1, &[("SUITE", suite)]);
    fleet.on(1, &format!("printf 'ops:pass phrase\\nroot:pass phrase\\nnobody:pass phrase\\n' | chpasswd; chmod 700 /home/ops; {setup}"));
    fleet.write_tasks(TASKS);
    fleet
}

fn converges(fleet: &Fleet, variables: &str) {
    fleet.play(&["-e", variables]).exits(0).never_says("pass phrase");
    assert_eq!(fleet.on(1, "od -An -tx1 /srv/bytes; wc -c </srv/large; rm /srv/*"), " 00 ff 03 04 0d 0a\n3000000\n");
}

const PASSWORD: &str = "ansible_become_password='pass phrase'";
const ASKS: &str = "printf 'Defaults lecture=always\\nops ALL=(ALL) ALL\\n' >/etc/sudoers.d/ops";

#[test]
fn sudo_gets_its_password_only_when_it_asks_and_a_wrong_one_once() {
    let fleet = fleet_after("bookworm", "");
    converges(&fleet, "ansible_become_password='touch /tmp/ran'");
    fleet.on(1, &format!("test ! -e /tmp/ran; {ASKS}"));
    converges(&fleet, PASSWORD);
    fleet.play(&["-e", "ansible_become_password=mistaken"]).exits(2).says("the become password is wrong");
    let mut run = fleet.start_play(&["-K"]);
    run.type_line("pass phrase");
    run.finish().exits(0);
}

#[test]
fn requiretty_is_met_with_or_without_a_password() {
    let fleet = fleet_after("bookworm", "echo 'Defaults requiretty' >/etc/sudoers.d/tty");
    converges(&fleet, "a=b");
    fleet.on(1, ASKS);
    converges(&fleet, PASSWORD);
    fleet.wait_on(1, "! pgrep -u ops");
}

#[test]
fn sudo_rs_works() {
    let fleet = fleet_after("trixie", "");
    converges(&fleet, "ansible_become_exe=sudo-rs");
    fleet.on(1, "echo 'ops ALL=(ALL) ALL' >/etc/sudoers.d/ops");
    converges(&fleet, &format!("ansible_become_exe=sudo-rs {PASSWORD}"));
}

#[test]
fn doas_and_su_work() {
    let fleet = fleet_after("bookworm", "echo 'permit nopass ops' >/etc/doas.conf; usermod -s /bin/sh nobody");
    converges(&fleet, "ansible_become_method=doas");
    fleet.on(1, "echo 'permit ops' >/etc/doas.conf");
    converges(&fleet, &format!("ansible_become_method=doas {PASSWORD}"));
    converges(&fleet, &format!("ansible_become_method=su {PASSWORD}"));
    converges(&fleet, "ansible_become_method=su ansible_user=root");
    fleet.play(&["-e", "ansible_become_method=su"]).exits(2).says("-K");
    fleet.on(1, ASKS);
    converges(&fleet, &format!("ansible_become_method=su ansible_become_exe='sudo su -' {PASSWORD}"));
}

#[test]
fn noisy_logins_other_shells_and_unwritable_folders_do_no_harm() {
    let noise = r"printf '\033[1mWelcome: '; printf 'warning: ' >&2";
    let fleet = fleet_after(
        "bookworm",
        &format!(
            "cat >/home/ops/.bashrc <<'END'\n{noise}\nEND\nmount -t tmpfs -o noexec tmpfs /tmp; mount --bind -o ro /home /home"
        ),
    );
    for shell in ["bash", "fish", "tcsh"] {
        fleet.on(
            1,
            &format!("usermod -s $(command -v {shell}) ops; echo 'ops ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/ops"),
        );
        converges(&fleet, "a=b");
        fleet.on(1, ASKS);
        converges(&fleet, PASSWORD);
    }
}

#[test]
fn a_host_with_only_busybox_runs_commands_and_gives_facts() {
    let fleet = fleet_after(
        "bookworm",
        "rm /usr/bin/{getent,stdbuf}; for tool in $(busybox --list | grep -vxE 'su|login|passwd'); do ln -sf /usr/bin/busybox /usr/local/bin/$tool; done; ln -sf busybox /usr/bin/sh",
    );
    converges(&fleet, "a=b");
    fleet.write("play.yaml", "- hosts: all\n  tasks:\n    - assert: {that: [ansible_user_id == 'ops', ansible_all_ipv4_addresses | join == '198.18.1.2']}");
    fleet.play(&["-v"]).exits(0);
}

#[test]
fn a_login_file_that_hangs_costs_a_bounded_wait() {
    let fleet = fleet_after("bookworm", "echo 'sleep 600' >/home/ops/.bashrc");
    fleet.play(&["-T", "1"]).exits(2).says("no shell started");
}
