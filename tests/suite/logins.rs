//! Keys, agents and host keys, against a real sshd.

use crate::lab::{Finished, Fleet, PUSH};

fn fleet_with_a_task(count: usize) -> Fleet {
    let fleet = Fleet::up(count);
    fleet.write_tasks("- copy: {dest: /srv/a, content: x}");
    fleet
}

#[test]
fn an_unreachable_host_does_not_stop_the_others() {
    let fleet = fleet_with_a_task(2);
    fleet.on(1, "kill $(cat /run/sshd.pid); while [ -e /run/sshd.pid ]; do sleep 0.01; done");
    let run = fleet.play(&["--forks", "1"]).exits(4).says("Connection refused");
    assert_eq!((run.count("h1", "unreachable"), run.count("h2", "changed")), (1, 1));
}

#[test]
fn unknown_changed_and_revoked_host_keys_stop_the_host() {
    let fleet = fleet_with_a_task(1);
    let known = std::fs::read_to_string(fleet.folder.join("known_hosts")).unwrap();
    let other = "198.18.1.2 ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB";
    for (listing, cause) in
        [("", "not in known_hosts"), (other, "has changed"), (&format!("{known}@revoked {known}"), "revoked")]
    {
        fleet.write("known_hosts", listing);
        fleet.play(&[]).exits(4).says(cause);
    }
    assert_eq!(fleet.on(1, "ls /srv"), "");
}

#[test]
fn the_agent_and_the_ssh_configuration_are_used() {
    let fleet = fleet_with_a_task(1);
    fleet.write("config", "Host alias\n  HostName 198.18.1.2\n  User ops\n  UserKnownHostsFile known_hosts\n");
    fleet.write("hosts.ini", "alias ansible_ssh_common_args='-F config'");
    let script = format!("ssh-add -q key && {PUSH} -i hosts.ini play.yaml");
    assert_eq!(
        Finished::of(fleet.command("ssh-agent").args(["sh", "-c", &script])).exits(0).count("alias", "changed"),
        1
    );
    fleet.play(&[]).exits(4).says("permission denied");
}

#[test]
fn a_refusal_by_sudo_is_a_failure_in_its_own_words() {
    let fleet = fleet_with_a_task(1);
    fleet.on(1, "echo 'ops ALL=(ALL) ALL' >/etc/sudoers.d/ops");
    fleet.play(&[]).exits(2).says("password is required");
}
