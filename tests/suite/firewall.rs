//! The lockout guard, boot files, other owners of rules, and what firewall tasks cost.

use std::process::Stdio;

use crate::lab::{Fleet, PUSH};

const WEB: &str = "- firewall: {set: web, chain: INPUT, ip_version: ipv4, rules: [-p tcp --dport 80 -j ACCEPT]}\n";

/// Has a script run before each call of a tool on the host.
fn before_tool(fleet: &Fleet, tool: &str, script: &str) {
    let wrapper = format!("#!/bin/sh\n{script}\nexec $(PATH=/usr/sbin:/usr/bin command -v {tool}) \"$@\"");
    fleet.on(1, &format!("cat >/usr/local/sbin/{tool} <<'END'\n{wrapper}\nEND\nchmod +x /usr/local/sbin/{tool}"));
}

fn ports(ports: &[u32]) -> String {
    let rules: Vec<_> = ports.iter().map(|port| format!("-p tcp --dport {port} -j ACCEPT")).collect();
    format!("- firewall: {{set: web, chain: INPUT, ip_version: ipv4, persist: false, rules: {rules:?}}}\n")
}

#[test]
fn killing_push_in_a_lockout_leaves_a_reachable_host() {
    let fleet = Fleet::up(1);
    fleet.write_tasks("- iptables: {chain: INPUT, policy: DROP}\n  vars: {push_firewall_guard: 2}");
    let arguments = ["-i", "hosts.ini", "play.yaml"];
    let mut push = fleet.command(PUSH).args(arguments).stdout(Stdio::null()).spawn().unwrap();
    let await_policy = |policy: &str| {
        fleet.on(1, &format!("timeout 30 sh -c 'until iptables -S | grep -q \"INPUT {policy}\"; do sleep 0.05; done'"))
    };
    await_policy("DROP");
    push.kill().unwrap();
    push.wait().unwrap();
    await_policy("ACCEPT");
    fleet.write_tasks(WEB);
    fleet.play(&[]).exits(0);
}

#[test]
fn a_change_that_silences_the_session_is_rolled_back_and_the_play_goes_on() {
    let fleet = Fleet::up(1);
    let block = "- block: [iptables: {chain: OUTPUT, policy: DROP}]\n  rescue: [copy: {dest: /srv/rescued, content: x}]\n  vars: {push_firewall_guard: 2}";
    fleet.write_tasks(block);
    fleet.play(&[]).exits(0).says("the old rules are back");
    assert_eq!(fleet.on(1, "iptables -S OUTPUT; ls /srv"), "-P OUTPUT ACCEPT\nrescued\n");
}

#[test]
fn the_guard_can_be_turned_off_and_costs_no_login_where_nothing_can_block() {
    let fleet = Fleet::up(1);
    fleet.on(1, "echo 'echo \"$SSH_CONNECTION\" >>/tmp/logins' >/etc/ssh/sshrc");
    fleet.write_tasks(&format!("{WEB}- iptables: {{chain: FORWARD, policy: DROP}}"));
    fleet.play(&[]).exits(0);
    fleet.write_tasks("- iptables: {chain: INPUT, protocol: tcp, destination_port: 22, syn: match, jump: DROP}\n  vars: {push_firewall_guard: false}");
    fleet.play(&[]).exits(0);
    assert_eq!(fleet.on(1, "sort -u /tmp/logins | wc -l; iptables -S | grep -c 'dport 22'"), "2\n1\n");
}

#[test]
fn each_system_gets_its_own_boot_file_and_a_warning_if_nothing_loads_it() {
    let fleet = Fleet::up(1);
    fleet.write_tasks(WEB);
    let unit = "/etc/systemd/system/multi-user.target.wants/iptables.service";
    for (marker, file, loader) in [
        ("debian_version", "iptables/rules.v4", "/usr/share/netfilter-persistent/plugins.d/15-ip4tables"),
        ("redhat-release", "sysconfig/iptables", unit),
        ("alpine-release", "iptables/rules-save", "/etc/runlevels/default/iptables"),
        ("arch-release", "iptables/iptables.rules", unit),
    ] {
        fleet.on(1, &format!("touch /etc/{marker}"));
        fleet.play(&[]).exits(0).says(&format!("nothing on the host loads /etc/{file}"));
        fleet.on(
            1,
            &format!("unshare -n sh -c 'iptables-restore /etc/{file}; iptables -S' | grep 'dport 80.*push:web'"),
        );
        fleet.on(1, &format!("install -D /dev/null {loader}"));
        assert_eq!(fleet.play(&[]).exits(0).never_says("nothing on the host").count("h1", "changed"), 0);
        fleet.on(1, &format!("rm /etc/{marker} {loader}"));
    }
}

#[test]
fn a_boot_file_that_would_not_load_or_would_drop_ssh_is_refused() {
    let fleet = Fleet::up(1);
    fleet.on(1, "iptables -N DOCKER; iptables -A INPUT -p tcp --dport 22 -j ACCEPT");
    let (before, closing) = (fleet.snapshot(1), "- firewall: {set: base, chain: INPUT, policy: DROP, rules: []}\n");
    for (tasks, error) in [
        ("- firewall: {set: a, chain: FORWARD, ip_version: ipv4, rules: [-j DOCKER]}", "would not load at boot"),
        (closing, "would lock out SSH after a reboot"),
    ] {
        fleet.write_tasks(tasks);
        fleet.play(&["--check"]).exits(2).says(error);
        fleet.play(&[]).exits(2).says(error);
        assert_eq!(fleet.snapshot(1), before);
    }
    before_tool(&fleet, "iptables-restore", "echo >>/tmp/commits");
    fleet.write_tasks(&format!(
        "{closing}- firewall: {{set: ssh, chain: INPUT, rules: [-p tcp --dport ssh -j ACCEPT]}}"
    ));
    assert_eq!(fleet.play(&[]).exits(0).count("h1", "changed"), 2);
    assert_eq!(fleet.on(1, "wc -l </tmp/commits"), "1\n");
}

#[test]
fn a_converged_play_is_one_request_and_one_dump_for_each_family() {
    let fleet = Fleet::up(1);
    let both = "- firewall: {set: dns, chain: INPUT, rules: [-p udp --dport domain -j ACCEPT, -p icmp -j ACCEPT]}\n";
    fleet.write_tasks(&format!(
        "{WEB}{both}- iptables: {{table: nat, chain: POSTROUTING, out_interface: x, jump: MASQUERADE}}"
    ));
    fleet.play(&[]).exits(0);
    ["iptables-save", "ip6tables-save"].iter().for_each(|tool| before_tool(&fleet, tool, "echo >>/tmp/dumps"));
    let again = fleet.play(&["-v"]).exits(0);
    assert_eq!((again.count("h1", "changed"), again.requests("h1")), (0, 1));
    assert_eq!(fleet.on(1, "wc -l </tmp/dumps"), "2\n");
}

#[test]
fn order_is_state_and_a_rule_that_arrives_meanwhile_is_left_alone() {
    let fleet = Fleet::up(1);
    let listed = "iptables -S INPUT | grep -o 'dport [0-9]*' | cut -d' ' -f2 | xargs";
    fleet.write_tasks(&ports(&[1, 2, 3]));
    fleet.play(&[]).exits(0);
    fleet.on(1, "iptables -I INPUT 2 -c 7 70 -p udp --dport 9 -j DROP");
    before_tool(
        &fleet,
        "iptables",
        "mkdir /tmp/once 2>/dev/null && /usr/sbin/iptables -I INPUT -p udp --dport 8 -j DROP",
    );
    fleet.write_tasks(&ports(&[2, 4, 3, 1]));
    fleet.play(&[]).exits(0);
    assert_eq!(fleet.on(1, listed), "8 9 2 4 3 1\n");
    fleet.on(1, "iptables-save -c | grep -F '[7:70]'");
}

#[test]
fn a_table_that_fails_undoes_the_earlier_ones() {
    let fleet = Fleet::up(1);
    fleet.write_tasks(&format!(
        "{WEB}- iptables: {{table: raw, chain: OUTPUT, match_set: none, match_set_flags: src, jump: ACCEPT}}"
    ));
    let before = fleet.snapshot(1);
    let run = fleet.play(&[]).exits(2).says("--match-set none src").says("play.yaml:6");
    assert_eq!(["changed", "skipped"].map(|name| run.count("h1", name)), [0, 1]);
    assert_eq!(fleet.snapshot(1), before);
}

#[test]
fn rare_rules_converge_without_a_scratch_namespace() {
    let fleet = Fleet::up(1);
    before_tool(&fleet, "unshare", "exit 1");
    for names in [&["a", "b"][..], &["b"]] {
        let rules: Vec<_> = names.iter().map(|name| format!("-m recent --name {name} --set")).collect();
        fleet.write_tasks(&format!(
            "- firewall: {{set: r, chain: FORWARD, rules: {rules:?}}}\n- iptables: {{chain: OUTPUT, uid_owner: daemon, jump: ACCEPT}}"
        ));
        assert!(fleet.play(&[]).exits(0).count("h1", "changed") > 0);
        assert_eq!(fleet.play(&[]).exits(0).count("h1", "changed"), 0);
        assert_eq!(fleet.on(1, "iptables -S | grep -oP 'name \\K.' | xargs").trim(), names.join(" "));
    }
    fleet.on(
        1,
        r"printf '*mangle\n-A FORWARD -j MARK --set-mark 1\n-A FORWARD -j MARK --set-mark 2\nCOMMIT\n' >/srv/rules",
    );
    fleet.write_tasks("- iptables_state: {path: /srv/rules, state: restored}");
    assert_eq!([(); 2].map(|()| fleet.play(&[]).exits(0).count("h1", "changed")), [1, 0]);
}

#[test]
fn mistakes_are_named_in_check_mode() {
    let fleet = Fleet::up(1);
    fleet.on(1, "iptables -A FORWARD -j DROP");
    fleet.write_tasks(&format!("{}{}", ports(&[1]), ports(&[2])));
    fleet.play(&["--check"]).exits(2).says("play.yaml:5").says("both claim the set web");
    for (rule, error) in [
        ("-p tcp --dport 70000", "'70000' is not a port"),
        ("-p tcp --dprot 1", "--dprot"),
        ("-j ACEPT", "no chain ACEPT"),
    ] {
        fleet.write_tasks(&format!("- firewall: {{set: a, chain: INPUT, rules: [{rule}]}}"));
        fleet.play(&["--check"]).exits(2).says(rule).says(error);
    }
    fleet.write_tasks("- iptables: {chain: FORWARD, source: 192.0.2.1, jump: ACCEPT}");
    fleet.play(&["--check"]).exits(0).says("+ -A FORWARD -s 192.0.2.1/32 -j ACCEPT").says("no packet will reach");
    fleet.on(1, "nft add rule ip filter FORWARD ct state vmap '{ new: accept }'");
    fleet.play(&["--check"]).exits(2).says("incompatible");
}

#[test]
fn a_lockout_fails_the_task_that_closes_and_not_one_that_opens() {
    let fleet = Fleet::up(1);
    fleet.write_tasks(&format!(
        "{}- iptables: {{chain: INPUT, policy: DROP}}\n  vars: {{push_firewall_guard: 1}}",
        ports(&[80])
    ));
    fleet.play(&[]).exits(2).says("play.yaml:6").never_says("play.yaml:5");
}

#[test]
fn a_parameter_without_effect_gets_a_warning() {
    let fleet = Fleet::up(1);
    for (fields, warning) in [
        ("policy: DROP, source: 192.0.2.1", "'-s 192.0.2.1' has no effect beside `policy`"),
        ("flush: true, jump: DROP", "'-j DROP' has no effect beside `flush`"),
        ("rule_num: 1, jump: DROP", "`rule_num` has no effect"),
        ("state: present", "no effect without a rule"),
    ] {
        fleet.write_tasks(&format!("- iptables: {{chain: FORWARD, {fields}}}"));
        fleet.play(&["--check"]).exits(0).says(warning);
    }
    fleet.write_tasks("- iptables: {chain: FORWARD, action: insert, rule_num: 1, jump: DROP, fragment: 'off'}");
    fleet.play(&["--check"]).exits(0).says("-A FORWARD -j DROP").never_says("no effect");
}

#[test]
fn a_protocol_converges_whatever_the_host_calls_it() {
    let fleet = Fleet::up(1);
    fleet.on(1, "sed -i '/^vrrp/d; s/^ipencap/ipv4/' /etc/protocols");
    fleet.write_tasks("- iptables: {chain: FORWARD, protocol: '{{ item }}'}\n  loop: [88, 135, 200, 112, 4, gre]");
    assert_eq!([(); 2].map(|()| fleet.play(&[]).exits(0).count("h1", "changed")), [1, 0]);
    assert_eq!(fleet.on(1, "iptables -S | sed -n 's/.* -p //p' | xargs"), "eigrp mobility-header 200 112 ipv4 gre\n");
}

/// The rules on the host are what Ansible makes of these tasks.
#[test]
fn a_rule_that_ansible_made_is_found_and_removed() {
    let fleet = Fleet::up(1);
    fleet.on(
        1,
        "iptables -A INPUT -p icmp -m limit --limit 1/sec -m icmp --icmp-type 8 -m comment --comment hi -j ACCEPT
        iptables -A OUTPUT -m limit --limit 1/sec -m owner --uid-owner 1 -m owner --gid-owner 6 -j ACCEPT",
    );
    fleet.write_tasks(
        "- iptables: {chain: INPUT, protocol: icmp, icmp_type: ping, limit: 1/s, comment: hi, jump: ACCEPT, state: '{{ it }}'}
- iptables: {chain: OUTPUT, uid_owner: daemon, gid_owner: 6, limit: 1/s, jump: ACCEPT, state: '{{ it }}'}",
    );
    let changes = ["it=present", "it=absent"].map(|state| fleet.play(&["-e", state]).exits(0).count("h1", "changed"));
    assert_eq!((changes, fleet.on(1, "iptables -S | grep -v ^-P || true")), ([0, 2], String::new()));
}
