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
    fleet.write(
        "config",
        "Host alias\n  HostName 198.18.1.2\n  User ops\n  IdentityFile none\n  UserKnownHostsFile known_hosts\n",
    );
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

/// An inventory of the first host with just these variables, and an SSH configuration of these lines.
fn reach_by(fleet: &Fleet, variables: &str, settings: &str) {
    fleet.write(
        "config",
        format!("{settings}\nHost *\n  User ops\n  IdentityFile none\n  UserKnownHostsFile known_hosts\n"),
    );
    fleet.write("hosts.ini", format!("h1 ansible_host=198.18.1.2 ansible_ssh_common_args='-F config' {variables}"));
}

#[test]
fn known_hosts_may_be_hashed_wild_or_for_another_port() {
    let fleet = fleet_with_a_task(1);
    fleet.configure_sshd(1, "Port 22\nPort 2222");
    let rsa = fleet.on(1, "cut -d' ' -f1,2 /etc/ssh/ssh_host_rsa_key.pub");
    for (names, port, code) in [
        ("198.18.*", 22, 0),
        ("x,198.18.?.2", 22, 0),
        ("198.*,!*.2", 22, 4),
        ("[198.18.*]:2222", 2222, 0),
        ("[198.18.1.2]:2222", 22, 4),
        ("198.18.1.2", 2222, 0),
    ] {
        fleet.write("known_hosts", format!("# note\r\nrubbish\r\n{names}\t{rsa}"));
        fleet.play(&["-e", &format!("ansible_port={port}")]).exits(code);
    }
    // ssh agrees that a line without a port counts, for the kind of key that it asks for first.
    fleet.write("usual", format!("198.18.1.2 {}", fleet.on(1, "cat /etc/ssh/ssh_host_ed25519_key.pub")));
    fleet.here("ssh -F ssh_config -o UserKnownHostsFile=usual -p 2222 h1 true");
    fleet.here("ssh-keygen -qHf known_hosts 2>/dev/null || { grep 198 known_hosts >plain; ssh-keygen -qHf plain 2>/dev/null; mv plain known_hosts; }; ! grep 198.18 known_hosts");
    fleet.play(&[]).exits(0);
}

#[test]
fn new_keys_are_recorded_where_the_settings_say_so() {
    let fleet = fleet_with_a_task(1);
    fleet.write("known_hosts", "");
    fleet.play(&["--ssh-extra-args", "-o StrictHostKeyChecking=accept-new"]).exits(0);
    fleet.play(&["--ssh-extra-args", "-o StrictHostKeyChecking=yes"]).exits(0);
    fleet.write("known_hosts", "");
    fleet.write("ansible.cfg", "[defaults]\nhost_key_checking = False\n");
    fleet.play(&[]).exits(0);
}

#[test]
fn one_question_confirms_a_fleets_keys() {
    let fleet = fleet_with_a_task(3);
    fleet.write("known_hosts", "");
    let mut run = fleet.start_play_on_terminal("");
    run.wait_for("(yes/no)").type_line("yes");
    assert_eq!(run.finish().exits(0).stdout.matches("(yes/no)").count(), 1);
    fleet.play(&[]).exits(0);
}

#[test]
fn certificates_of_hosts_and_of_users_are_checked() {
    let fleet = fleet_with_a_task(1);
    fleet.write("host.pub", fleet.on(1, "cat /etc/ssh/ssh_host_ed25519_key.pub"));
    fleet.here("ssh-keygen -qN '' -t ed25519 -f ca; ssh-keygen -qN '' -t rsa -f user; ssh-keygen -qs ca -I u -n ops user.pub; echo \"@cert-authority * $(cat ca.pub)\" >known_hosts");
    reach_by(&fleet, "", "IdentityFile user");
    for (principal, code) in [("elsewhere", 4), ("198.18.1.2", 0)] {
        let certificate = fleet.here(&format!("ssh-keygen -qs ca -h -I h -n {principal} host.pub; cat host-cert.pub"));
        fleet.on(
            1,
            &format!(
                "echo '{certificate}' >/etc/ssh/host-cert.pub; echo '{}' >/etc/ssh/ca.pub",
                fleet.here("cat ca.pub")
            ),
        );
        fleet.configure_sshd(1, "HostCertificate /etc/ssh/host-cert.pub\nTrustedUserCAKeys /etc/ssh/ca.pub");
        fleet.play(&[]).exits(code);
    }
    fleet.here("echo \"@revoked * $(cat ca.pub)\" >>known_hosts");
    fleet.play(&[]).exits(4).says("revoked");
}

#[test]
fn an_encrypted_key_is_asked_for_once() {
    let fleet = fleet_with_a_task(3);
    fleet.here("ssh-keygen -qp -a 1 -N 'open sesame' -f key");
    fleet.play(&[]).exits(4).says("is encrypted");
    let mut run = fleet.start_play_on_terminal("");
    run.wait_for("Passphrase for").type_line("open sesame");
    assert_eq!(run.finish().exits(0).never_says("sesame").stdout.matches("Passphrase for").count(), 1);
}

#[test]
fn passwords_work_by_both_methods_and_a_wrong_one_is_tried_once() {
    let fleet = fleet_with_a_task(1);
    fleet.on(1, "echo 'ops:right one' | chpasswd");
    reach_by(&fleet, "", "");
    fleet.configure_sshd(1, "");
    fleet.play(&["-e", "ansible_password=wrong-one"]).exits(4).says("permission denied").never_says("wrong-one");
    assert_eq!(fleet.on(1, "grep -c 'Failed password' /var/log/sshd"), "1\n");
    let mut run = fleet.start_play(&["-k"]);
    run.type_line("right one");
    run.finish().exits(0);
    fleet.configure_sshd(1, "PasswordAuthentication no\nKbdInteractiveAuthentication yes");
    fleet.play(&["-e", "ansible_password='right one'"]).exits(0);
}

#[test]
fn include_match_and_host_blocks_tell_hosts_apart() {
    let fleet = Fleet::up(3);
    fleet.write("play.yaml", crate::lab::playbook("hosts: all", "- shell: echo $(hostname) $USER >/tmp/who"));
    for (block, flag) in [("Host *.3", ""), ("Host *.3", "-q"), ("Match host 198.18.1.3", "")] {
        fleet.write("hosts.ini", format!("198.18.1.[2:4]\n[all:vars]\nansible_ssh_common_args=-F config {flag}"));
        fleet.write("more", format!("{block}\n  User root\n"));
        fleet.write("config", format!("Include {0}/more\nInclude {0}/ssh_config\n", fleet.folder.display()));
        fleet.play(&[]).exits(0);
        assert_eq!(
            [1, 2, 3].map(|host| fleet.on(host, "cat /tmp/who; rm /tmp/who")),
            ["h1 ops\n", "h2 root\n", "h3 ops\n"]
        );
    }
}

#[test]
fn many_hosts_share_one_connection_to_their_bastion() {
    let fleet = Fleet::up(3);
    fleet.write_tasks("- ping:");
    fleet.on(3, "iptables -A INPUT -p tcp ! -s 198.18.1.3 -j REJECT");
    fleet.on(2, "iptables -A INPUT -p tcp -s 198.18.0.1 -j REJECT");
    for proxy in ["-J h1,h2", "-o 'ProxyCommand ssh -q -F ssh_config -J h1 -W %h:%p h2'"] {
        fleet.configure_sshd(1, "");
        fleet.on(1, ": >/var/log/sshd");
        fleet.write(
            "hosts.ini",
            format!("n[1:40]\n[all:vars]\nansible_host=h3\nansible_ssh_common_args=-F ssh_config {proxy}"),
        );
        fleet.play(&[]).exits(0);
        assert_eq!(fleet.on(1, "grep -c Accepted /var/log/sshd"), "1\n");
    }
}

#[test]
fn a_proxy_command_carries_the_login_or_says_why_not() {
    let fleet = fleet_with_a_task(1);
    reach_by(&fleet, "", "IdentityFile key\nProxyCommand env ssh -F ssh_config -W %h:%p h1");
    fleet.play(&[]).exits(0);
    reach_by(&fleet, "", "ProxyCommand sh -c 'echo no way >&2'");
    fleet.play(&[]).exits(4).says("no way");
}

#[test]
fn ipv6_dropbear_and_openssh_10_work() {
    let fleet = Fleet::up_with(1, &[("SUITE", "trixie")]);
    fleet.write_tasks("- ping:");
    fleet.on(1, "ip address add fd00::2/64 dev eth0 nodad; mkdir -p /etc/dropbear; dropbear -R -p 2222");
    fleet.here("ip address add fd00::1/64 dev lan nodad");
    for variables in ["ansible_host=fd00::2", "ansible_port=2222"] {
        fleet.play(&["-e", variables, "-e", "ansible_host_key_checking=false"]).exits(0);
    }
}

#[test]
fn what_russh_lacks_goes_through_the_systems_ssh() {
    let fleet = fleet_with_a_task(1);
    fleet.configure_sshd(1, "MACs umac-128-etm@openssh.com\nCiphers aes128-ctr");
    assert_eq!(fleet.play(&[]).exits(0).count("h1", "changed"), 1);
    fleet.write("known_hosts", "");
    fleet.play(&["-e", "push_system_ssh=true"]).exits(4).says("Host key verification failed");
}

/// Runs the play beside an agent, after a script that fills it.
fn play_with_agent(fleet: &Fleet, script: &str) -> Finished {
    let script = format!("{script} && {PUSH} -i hosts.ini play.yaml");
    Finished::of(fleet.command("ssh-agent").args(["sh", "-c", &script]).env("SSH_ASKPASS", "false"))
}

#[test]
fn a_login_that_is_cut_off_is_no_refusal() {
    let fleet = fleet_with_a_task(1);
    fleet.here("for name in a b; do ssh-keygen -qN '' -t ed25519 -f $name; done");
    reach_by(&fleet, "", "IdentityFile a\nIdentityFile b");
    fleet.configure_sshd(1, "MaxAuthTries 2");
    fleet.play(&[]).exits(4).says("Too many authentication failures").says("tried a, b").never_says("denied");
    // The command's parent is the sshd of that one connection.
    fleet.wrap_tool("hang-up", "kill -9 $PPID");
    fleet.configure_sshd(1, "AuthorizedKeysCommand /usr/local/bin/hang-up\nAuthorizedKeysCommandUser root");
    fleet.play(&[]).exits(4).says("the connection was lost during the login").never_says("denied");
    fleet
        .play(&["--private-key", "nowhere", "--ssh-extra-args=-oPubkeyAuthentication=no"])
        .says("nowhere does not exist");
}

#[test]
fn the_agent_is_used_as_ssh_uses_it() {
    let fleet = fleet_with_a_task(1);
    fleet.here("for name in wrong ca signed; do ssh-keygen -qN '' -t ed25519 -f $name; done");
    fleet.here("ssh-keygen -qs ca -I u -n ops signed.pub; mkdir away; mv signed away");
    fleet.on(1, &format!("echo '{}' >/etc/ssh/ca.pub", fleet.here("cat ca.pub")));
    fleet.configure_sshd(1, "MaxAuthTries 2\nTrustedUserCAKeys /etc/ssh/ca.pub");
    // A key in both places costs one attempt.
    reach_by(&fleet, "", "IdentityFile wrong");
    play_with_agent(&fleet, "ssh-add -q wrong key").exits(0);
    reach_by(&fleet, "", "IdentityFile signed");
    play_with_agent(&fleet, "ssh-add -q away/signed").exits(0);
    reach_by(&fleet, "", "CertificateFile signed-cert.pub");
    play_with_agent(&fleet, "ssh-add -qc key && ssh-add -q away/signed").exits(0);
    play_with_agent(&fleet, "ssh-add -qc key").exits(4).says("did not sign");
    play_with_agent(&fleet, "ssh-add -q -H known_hosts -h 198.18.1.2 key").exits(0);
}

#[test]
fn a_server_may_want_two_methods_in_either_order() {
    let fleet = fleet_with_a_task(1);
    fleet.on(1, "echo 'ops:right one' | chpasswd");
    for order in ["publickey,password", "password,publickey", "keyboard-interactive,publickey"] {
        fleet.on(1, "rm -f /etc/ssh/sshd_config.d/test.conf");
        fleet.configure_sshd(1, &format!("KbdInteractiveAuthentication yes\nAuthenticationMethods {order}"));
        for named in ["", "ansible_ssh_private_key_file=key"] {
            reach_by(&fleet, named, "IdentityFile key");
            fleet.play(&["-e", "ansible_password='right one'"]).exits(0);
        }
    }
}

#[test]
fn a_wrong_password_is_called_so_where_kerberos_is_on_offer() {
    let fleet = fleet_with_a_task(1);
    fleet.configure_sshd(1, "GSSAPIAuthentication yes");
    reach_by(&fleet, "ansible_password=wrong-one", "GSSAPIAuthentication yes");
    fleet.play(&[]).exits(4).says("permission denied").says("tried the password");
}

#[test]
fn one_session_for_each_login_and_frequent_rekeying_are_enough() {
    let fleet = Fleet::up(1);
    fleet.configure_sshd(1, "MaxSessions 1\nRekeyLimit 256K");
    fleet.write("large", vec![7; 9 << 20]);
    fleet.write_tasks(
        "- {command: id, become: false}\n- copy: {src: large, dest: /srv/large}\n- {command: id, become_user: nobody}",
    );
    assert_eq!(fleet.play(&[]).exits(0).count("h1", "changed"), 3);
    fleet.on(1, "rm /etc/ssh/sshd_config.d/test.conf");
    fleet.configure_sshd(1, "MaxSessions 0");
    fleet.play(&[]).exits(4).says("MaxSessions");
}

#[test]
fn each_address_of_a_name_is_tried_within_its_family() {
    let fleet = fleet_with_a_task(2);
    fleet.on(1, "iptables -A INPUT -p tcp -j DROP");
    fleet.write("names", "198.18.1.2 twin\n198.18.1.3 twin\n");
    fleet.write("host.conf", "multi on\n");
    let play = |flag: &str| {
        let script = format!(
            "mount --bind names /etc/hosts && mount --bind host.conf /etc/host.conf &&
            {PUSH} -i hosts.ini play.yaml -l h1 -T 1 -e ansible_host=twin --ssh-extra-args='-oHostKeyAlias=198.18.1.3 {flag}'"
        );
        Finished::of(fleet.command("unshare").args(["--mount", "sh", "-c", &script]))
    };
    play("").exits(0);
    play("-6").exits(4).says("AddressFamily");
}
