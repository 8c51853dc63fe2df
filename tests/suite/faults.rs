//! Hosts that hang or die, runs that are stopped, runs that meet, and secrets.

use std::time::Duration;

use push::template::Dice;

use crate::lab::{Fleet, playbook};

/// Ends the first host's side of every SSH connection.
const CUT: &str =
    "ss -Htnp state established 'sport = 22' | grep -o 'pid=[0-9]*' | cut -d= -f2 | sort -u | xargs -r kill -9 || true";

/// Has a tool wait in its first call until `/tmp/go` exists.
fn stall(fleet: &Fleet, tool: &str) {
    fleet.wrap_tool(tool, &format!("if /bin/mkdir /tmp/stalled 2>/dev/null; then until [ -e /tmp/go ]; do sleep 0.05; done; fi; exec /bin/{tool} \"$@\""));
}

#[test]
fn a_host_that_is_cut_off_costs_a_bounded_wait_and_not_the_others() {
    let fleet = Fleet::up(2);
    fleet.write_tasks("- shell: \"[ $(hostname) = h2 ] || ip link set eth0 down\"\n- copy: {dest: /srv/a, content: x}");
    let run = fleet.play(&["-T", "2"]).exits(4);
    assert_eq!((run.count("h1", "unreachable"), run.count("h2", "changed")), (1, 2));
}

#[test]
fn a_read_that_hangs_ends() {
    let fleet = Fleet::up(1);
    fleet.wrap_tool("stat", "sleep 600");
    fleet.write_tasks("- stat: {path: /srv}");
    fleet.play(&["-T", "1"]).exits(2).says("the host hangs");
}

#[test]
fn after_a_lost_reply_the_host_is_read_again_and_a_command_is_not_repeated() {
    let fleet = Fleet::up(1);
    fleet.wrap_tool("mv", &format!("/bin/mv \"$@\"; if mkdir /tmp/once 2>/dev/null; then {CUT}; fi"));
    fleet.write_tasks(&format!(
        "- lineinfile: {{path: /srv/a, line: x, create: true}}\n- shell: |\n    echo ran >>/srv/log; {CUT}; sleep 1"
    ));
    let run = fleet.play(&[]).exits(4);
    assert_eq!((run.count("h1", "changed"), fleet.on(1, "cat /srv/a /srv/log")), (1, "x\nran\n".into()));
}

#[test]
fn ctrl_c_lets_a_write_finish_and_a_second_one_stops_at_once() {
    let fleet = Fleet::up(1);
    stall(&fleet, "mv");
    fleet.write_tasks("- copy: {dest: /srv/a, content: x}\n- command: touch /srv/b\n- command: sleep 600");
    let mut run = fleet.start_play(&[]);
    fleet.wait_on(1, "[ -e /tmp/stalled ]");
    run.signal("INT");
    run.wait_for("stopping once");
    fleet.on(1, "touch /tmp/go");
    assert_eq!((run.finish().exits(130).count("h1", "changed"), fleet.on(1, "ls -A /srv")), (1, "a\n".into()));

    let mut run = fleet.start_play(&[]);
    fleet.wait_on(1, "pgrep -fx 'sleep 600'");
    run.signal("INT");
    run.wait_for("stopping once").signal("INT");
    run.finish().exits(130).says("stopped at once");
}

fn play_with_a_handler(fleet: &Fleet, header: &str, tasks: &str) {
    fleet.write(
        "play.yaml",
        playbook(
            &format!("hosts: all\n{header}\nhandlers: [{{name: restart, shell: echo restarted >>/tmp/log}}]"),
            tasks,
        ),
    );
}

#[test]
fn a_handler_is_owed_until_it_has_run_once() {
    for (header, folder) in [("become: true", "/var/lib/push"), ("become: false", "/home/ops/.local/state/push")] {
        let fleet = Fleet::up(1);
        let tasks = "- {stat: {path: /tmp/a}, register: a}\n- {copy: {dest: /tmp/a, content: x}, notify: restart, when: not a.stat.exists}\n- {command: test -e /tmp/fixed, changed_when: false}";
        play_with_a_handler(&fleet, header, tasks);
        fleet.play(&[]).exits(2);
        fleet.on(1, &format!("test ! -e /tmp/log; ls {folder}/handlers-1/*.*; touch /tmp/fixed"));
        fleet.play(&["--check"]).exits(0).says("owed: [h1] restart");
        fleet.play(&[]).exits(0).says("owed: [h1] restart");
        fleet.play(&[]).exits(0).never_says("owed");
        assert_eq!(fleet.on(1, &format!("cat /tmp/log; ls {folder}/handlers-1")), "restarted\n");
    }
}

#[test]
fn a_killed_run_owes_its_handler_and_an_unchanged_task_does_not() {
    let fleet = Fleet::up(1);
    play_with_a_handler(&fleet, "become: true", "- {command: 'true', changed_when: false, notify: restart}\n- fail:");
    fleet.play(&[]).exits(2);
    assert_eq!(fleet.on(1, "ls /var/lib/push/handlers-1"), "");
    stall(&fleet, "mv");
    play_with_a_handler(&fleet, "become: true", "- {copy: {dest: /srv/a, content: x}, notify: restart}");
    let run = fleet.start_play(&[]);
    fleet.wait_on(1, "[ -e /tmp/stalled ]");
    drop(run);
    fleet.on(1, "touch /tmp/go");
    fleet.play(&[]).exits(0);
    assert_eq!(fleet.on(1, "cat /tmp/log"), "restarted\n");
}

#[test]
fn an_unwritable_state_folder_is_a_warning_and_handlers_cost_no_request() {
    let fleet = Fleet::up(1);
    fleet.on(1, "touch /var/lib/push");
    play_with_a_handler(&fleet, "become: true", "- {copy: {dest: /srv/a, content: x}, notify: restart}");
    fleet.play(&[]).exits(0).says("no state folder can be written");
    assert_eq!(fleet.play(&["-v"]).exits(0).requests("h1"), 1);
}

#[test]
fn a_second_run_waits_and_says_who_holds_the_host() {
    let fleet = Fleet::up(1);
    stall(&fleet, "mv");
    fleet.write_tasks("- lineinfile: {path: /srv/a, line: '{{ word }}', create: true}");
    let first = fleet.start_play(&["-e", "word=first"]);
    fleet.wait_on(1, "[ -e /tmp/stalled ]");
    fleet
        .play(&["-e", "word=x ansible_become=false", "--lock-timeout", "1"])
        .exits(2)
        .says("held by another run")
        .says("play.yaml");
    fleet.play(&["-e", "word=x", "--check"]).exits(0).never_says("held");
    let mut second = fleet.start_play(&["-e", "word=second"]);
    second.wait_for("waiting for h1");
    fleet.on(1, "touch /tmp/go");
    first.finish().exits(0);
    second.finish().exits(0);
    assert_eq!(fleet.on(1, "cat /srv/a"), "first\nsecond\n");
}

#[test]
fn the_lock_of_a_run_that_fell_silent_runs_out() {
    let fleet = Fleet::up(1);
    fleet.write_tasks("- ping:\n- pause: {seconds: '{{ seconds }}'}");
    let silent = fleet.start_play(&["-e", "seconds=600"]);
    fleet.wait_on(1, "grep -qs ^idle /tmp/.push-lock.* /dev/shm/.push-lock.*");
    silent.signal("STOP");
    fleet.play(&["-e", "seconds=0"]).exits(0).says("waiting for h1");
}

#[test]
fn a_commands_output_is_shown_as_it_comes() {
    let fleet = Fleet::up(1);
    fleet.write_tasks("- shell: echo begun; until [ -e /tmp/go ]; do sleep 0.05; done");
    let mut run = fleet.start_play(&["-v"]);
    run.wait_for("h1 | begun");
    fleet.on(1, "touch /tmp/go");
    run.finish().exits(0);
}

#[test]
fn a_planted_secret_is_in_no_output_no_temporary_file_and_no_process_list() {
    let fleet = Fleet::up(1);
    fleet.on(1, "echo ops:planted-login | chpasswd; echo 'ops ALL=(ALL) ALL' >/etc/sudoers.d/ops");
    fleet.wrap_tool("mv", "ps -eww -o args >>/var/processes; grep -rls planted /tmp /var/tmp /dev/shm /home >>/var/files; exec /bin/mv \"$@\"");
    fleet.write("password", "planted-vault");
    fleet.write("group_vars/all.yml", "token: planted-token\nansible_become_password: planted-login");
    fleet.push(&["vault", "encrypt", "--vault-password-file", "password", "group_vars/all.yml"]).exits(0);
    fleet.write_tasks(
        "- copy: {dest: /srv/a, content: 'token={{ token }}', mode: '0600'}
- {command: cat /srv/a, register: read}
- debug: {var: read}
- {shell: 'cat; exit 3', args: {stdin: '{{ item }}'}, loop: [planted-item], no_log: true, ignore_errors: true}
- {file: {path: /srv/planted-path/x}, no_log: true, ignore_errors: true}
- {debug: {msg: '{{ \"planted-text\" | human_to_bytes }}'}, no_log: true, ignore_errors: true}",
    );
    let run = fleet.play(&["--vault-password-file", "password", "--diff", "-v"]).exits(0).never_says("planted");
    run.says("token=********").says("status 3").says("does not exist");
    assert_eq!(fleet.on(1, "test -s /var/processes; grep planted /var/processes || cat /var/files"), "");
}

const WORK: &str = "- iptables: {chain: INPUT, protocol: tcp, destination_port: '{{ item }}', jump: ACCEPT}
  loop: [81, 82, 83]
- {copy: {dest: '/srv/{{ item }}', content: '{{ item * 50000 }}', mode: '0640'}, loop: [a, b, c], notify: restart}
- acl: {path: /srv, entries: ['u:33:rX'], recursive: true}
- certificate: {path: /opt/c.crt, private_key: /opt/c.key, common_name: c}
- ldap: {entries: [{dn: 'olcDatabase={1}mdb,cn=config', replace: {olcSizeLimit: 7, olcTimeLimit: 7}}]}";

const OLD_STATE: &str = "iptables -F; rm -f /opt/* /tmp/log; setfacl -b /srv; for f in a b c; do rm -f /srv/$f; echo old >/srv/$f; done
printf 'dn: olcDatabase={1}mdb,cn=config\\nreplace: olcSizeLimit\\nolcSizeLimit: 1\\n-\\nreplace: olcTimeLimit\\nolcTimeLimit: 1\\n' | ldapmodify -QY EXTERNAL -H ldapi:///";

const OLD_OR_NEW: &str = r#"for f in a b c; do [[ $(wc -c </srv/$f) =~ ^(4|50000)$ ]]; done
[[ $(iptables -S | grep -c dport) =~ ^(0|3)$ ]]
[ ! -e /opt/c.key ] || openssl pkey -in /opt/c.key -noout; [ ! -e /opt/c.crt ] || openssl x509 -in /opt/c.crt -noout
[ "$(ldapsearch -QLLLY EXTERNAL -H ldapi:/// -b 'olcDatabase={1}mdb,cn=config' | sed -nE 's/^olc(Size|Time)Limit: //p' | sort -u | wc -l)" = 1 ]"#;

/// `FAULT_POINTS=200` makes it thorough.
#[test]
fn a_kill_or_a_cut_at_any_point_loses_and_tears_nothing() {
    let fleet = Fleet::up(1);
    play_with_a_handler(&fleet, "become: true", WORK);
    fleet.on(1, &format!("start_slapd; {OLD_STATE}"));
    let start = std::time::Instant::now();
    fleet.play(&[]).exits(0);
    let (length, mut dice) = (start.elapsed(), Dice::new(Some(&2027.into())));
    for point in 0..std::env::var("FAULT_POINTS").map_or(24, |count| count.parse().unwrap()) {
        fleet.on(1, OLD_STATE);
        let run = fleet.start_play(&[]);
        std::thread::sleep(Duration::from_micros(dice.below(length.as_micros() as u64)));
        if point % 2 == 0 {
            run.signal("KILL");
        } else {
            fleet.on(1, CUT);
        }
        run.finish();
        fleet.on(1, OLD_OR_NEW);
        fleet.play(&[]).exits(0);
        assert_eq!(fleet.play(&["--check"]).exits(0).never_says("owed").count("h1", "changed"), 0);
        fleet.wait_on(1, "grep -q restarted /tmp/log && [ -z \"$(find /srv /opt /tmp /dev/shm -name '.push*')\" ]");
    }
}
