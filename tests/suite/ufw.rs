//! ufw is written in Python, so these hosts keep it.

use crate::lab::Fleet;

const RULES: &str = r#"
- ufw: {state: enabled, policy: deny}
- ufw: {logging: medium}
- ufw: {rule: allow, port: ssh, comment: lets us in}
- ufw: {rule: limit, port: "443,80", proto: tcp, src: 192.0.2.9/24, log: true}
- ufw: {rule: allow, name: www full}
- ufw: {rule: deny, direction: out, interface: eth1, to_ip: "2001:db8:0::1"}
- ufw: {rule: allow, route: true, interface_in: eth0, interface_out: eth1}
- ufw: {rule: deny, route: true, port: 25}
- ufw: {rule: reject, src: 203.0.113.1/32, insert: 1}
- ufw: {rule: allow, port: 23, delete: true}
"#;

#[test]
fn consecutive_tasks_are_one_change_and_then_one_read() {
    let fleet = Fleet::up_with(1, &[("PYTHON", "keep")]);
    fleet.on(1, "ufw allow 23");
    fleet.write_tasks(RULES);
    assert_eq!(fleet.play(&["--check"]).exits(0).count("h1", "changed"), 10);
    assert_eq!(fleet.play(&[]).exits(0).count("h1", "changed"), 10);
    let status = fleet.on(1, "ufw status numbered | tr -s ' '");
    for line in
        ["Status: active", "[ 1] Anywhere REJECT IN 203.0.113.1", "80,443/tcp LIMIT IN 192.0.2.0/24", "WWW Full (v6)"]
    {
        assert!(status.contains(line), "{status}");
    }
    assert!(!status.contains("] 23"), "{status}");
    let again = fleet.play(&["-v"]).exits(0);
    assert_eq!((again.count("h1", "changed"), again.requests("h1")), (0, 2));

    fleet.on(1, "sed -i '/^DEFAULT_INPUT/s/DROP/ACCEPT/; /^DEFAULT_FORWARD/s/DROP/REJECT/' /etc/default/ufw");
    fleet.write_tasks("- ufw: {state: reset}\n- ufw: {policy: deny}");
    assert_eq!(fleet.play(&[]).exits(0).count("h1", "changed"), 2);
    assert_eq!(
        fleet.on(1, "ufw status; . /etc/default/ufw; echo $DEFAULT_INPUT_POLICY $DEFAULT_FORWARD_POLICY"),
        "Status: inactive\nDROP REJECT\n"
    );
}

#[test]
fn a_lockout_is_rolled_back() {
    let fleet = Fleet::up_with(1, &[("PYTHON", "keep")]);
    fleet.on(1, "echo '# ours' >>/etc/ufw/before.rules");
    fleet.write_tasks("- ufw: {state: reset}\n- ufw: {state: enabled, policy: reject}");
    fleet.play(&["-e", "push_firewall_guard=2"]).exits(2).says("rolled it back to prevent a lockout");
    assert_eq!(
        fleet.on(1, "ufw status; grep ^DEFAULT_INPUT /etc/default/ufw; tail -n1 /etc/ufw/before.rules"),
        "Status: inactive\nDEFAULT_INPUT_POLICY=\"DROP\"\n# ours\n"
    );
}
