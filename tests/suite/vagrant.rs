//! The Vagrant fleet: the example site from fresh machines to their end, and the modules that need systemd.

use std::fs::File;
use std::net::{SocketAddr, TcpStream};
use std::process::Command;
use std::time::Duration;

use crate::lab::{Finished, Project, REPOSITORY, playbook, write_file};

/// Not the network of the user's own fleet.
const NETWORK: &str = "192.168.57";
const LDAP: &str = "ldap";
const WEB: [&str; 2] = ["web12", "web13"];

struct Machines {
    project: Project,
    /// Two runs of the tests would want the same addresses.
    _turn: File,
}

fn address(host: &str) -> String {
    format!("{NETWORK}.{}", host.strip_prefix("web").unwrap_or("10"))
}

impl Machines {
    fn up() -> Machines {
        let turn = File::create(std::env::temp_dir().join("push-vagrant.lock")).unwrap();
        turn.lock().unwrap();
        let machines = Machines { project: Project::with(&[]), _turn: turn };
        Finished::of(&mut machines.command(&format!("{REPOSITORY}/vagrant/up"))).exits(0);
        machines
    }

    fn command(&self, program: &str) -> Command {
        let (mut command, folder) = (Command::new(program), self.project.path());
        command.current_dir(folder).env("VAGRANT_CWD", format!("{REPOSITORY}/vagrant")).env("PUSH_NETWORK", NETWORK);
        command.env("VAGRANT_DOTFILE_PATH", folder).env("INVENTORY", folder.join("hosts.ini"));
        command.env("VAGRANT_CHECKPOINT_DISABLE", "1");
        command
    }

    fn destroy(&self) -> Finished {
        Finished::of(self.command("vagrant").args(["destroy", "--force", "--parallel"]))
    }

    fn site(&self, flags: &[&str]) -> Finished {
        self.project.push(&[&["-i", "hosts.ini", &format!("{REPOSITORY}/playbooks/site.yaml")], flags].concat())
    }

    /// Runs tasks on the web hosts.
    fn play(&self, tasks: &str, flags: &[&str]) -> Finished {
        write_file(self.project.path(), "play.yaml", playbook("hosts: web\nbecome: true", tasks));
        self.project.push(&[&["-i", "hosts.ini", "play.yaml"], flags].concat())
    }

    #[track_caller]
    fn on(&self, host: &str, script: &str) -> String {
        let options = ["-F", "none", "-i", "key", "-oIdentitiesOnly=yes", "-oUserKnownHostsFile=known_hosts"];
        let line = format!("sudo sh -ec {}", shlex::try_quote(script).unwrap());
        Finished::of(self.command("ssh").args(options).args(["-l", "vagrant", &address(host), &line])).exits(0).stdout
    }

    fn fetch_page(&self, host: &str) -> Finished {
        let options =
            ["--silent", "--show-error", "--fail", "--noproxy", "*", "--max-time", "20", "--cacert", "ca.crt"];
        Finished::of(self.command("curl").args(options).arg(format!("https://{}/", address(host))))
    }

    fn bind(&self, user: &str, password: &str) -> Finished {
        let (server, name) = (format!("ldap://{}", address(LDAP)), format!("uid={user},ou=people,dc=example,dc=test"));
        let arguments = ["-x", "-ZZ", "-H", &server, "-D", &name, "-w", password];
        Finished::of(self.command("ldapwhoami").env("LDAPTLS_CACERT", "ca.crt").args(arguments))
    }

    /// What the site promises, seen from outside.
    fn prove(&self) {
        write_file(self.project.path(), "ca.crt", self.on(LDAP, "cat /etc/ssl/authority.crt"));
        for host in WEB {
            self.fetch_page(host).exits(0).says(&format!("Served by {host}"));
            // nginx's default site listens there, so only the firewall can be what closes it.
            assert!(!self.on(host, "ss -Hltn sport = :80").is_empty());
            assert!(!is_open(host, 80));
        }
        self.bind("john", self.project.read("password").trim()).exits(0).says("dn:uid=john");
        self.bind("john", "wrong").exits(49);
    }
}

impl Drop for Machines {
    fn drop(&mut self) {
        self.destroy();
    }
}

fn is_open(host: &str, port: u16) -> bool {
    let address = SocketAddr::new(address(host).parse().unwrap(), port);
    TcpStream::connect_timeout(&address, Duration::from_secs(1)).is_ok()
}

fn changes(run: &Finished) -> [usize; 3] {
    [LDAP, WEB[0], WEB[1]].map(|host| run.count(host, "changed"))
}

#[test]
fn the_site_from_fresh_machines_to_their_end() {
    let machines = Machines::up();
    check_mode_on_fresh_machines(&machines);
    machines.site(&[]).exits(0);
    machines.prove();
    let again = machines.site(&["-v"]).exits(0);
    assert_eq!(changes(&again), [0; 3], "{}", again.said());
    assert_eq!(again.requests(WEB[0]), 1);
    damage_is_found_and_mended(&machines);
    units_converge(&machines);
    the_firewall_survives_a_restart(&machines);
    machines.destroy().exits(0);
    // Their addresses are no longer ours to try, so Vagrant is asked.
    let status = Finished::of(machines.command("vagrant").args(["status", "--machine-readable"])).exits(0);
    assert_eq!(status.stdout.matches(",state,not_created").count(), 3, "{}", status.said());
}

fn check_mode_on_fresh_machines(machines: &Machines) {
    let state =
        || machines.on(WEB[1], "cksum /var/lib/dpkg/status /var/cache/debconf/config.dat; find /etc /srv | sort");
    let before = state();
    machines.site(&["--check"]).exits(0).says("+ nginx ").says("unknown: [web12,web13] web : Run nginx");
    assert_eq!(state(), before);
}

fn damage_is_found_and_mended(machines: &Machines) {
    machines.on(WEB[0], "iptables -I INPUT -p tcp --dport 80 -j ACCEPT; setfacl -Rb /srv/site");
    machines.on(WEB[1], "systemctl disable --now nginx; rm /etc/nginx/site.crt");
    machines.on(LDAP, "systemctl disable slapd");
    assert!(is_open(WEB[0], 80));
    machines.fetch_page(WEB[0]).exits(22);
    let found = machines.site(&["--check"]).exits(0).says("--dport 80");
    assert!(is_open(WEB[0], 80) && !is_open(WEB[1], 443));
    let mended = machines.site(&[]).exits(0);
    assert_eq!((changes(&found), changes(&mended)), ([1, 2, 3], [1, 2, 3]), "{}{}", found.said(), mended.said());
    machines.prove();
}

const UNITS: &str = r#"- copy:
    dest: /etc/systemd/system/{{ item }}.service
    content: "[Service]\nExecStart=sleep 1d\n[Install]\nWantedBy=multi-user.target\n"
  loop: [idle, worker@]
- systemd: {name: idle, state: started, enabled: true, daemon-reload: true}
- service: {name: worker@1, state: started, enabled: true}
- systemd_service: {name: fstrim.timer, state: stopped, enabled: false, masked: true}
- systemd: {name: not-installed, masked: true}
- systemd: {name: getty@.service, masked: false}
- service: {name: sshd, state: started, enabled: true}
- {service: {name: systemd-journald, enabled: false}, register: static}
- assert: {that: static.status.ActiveState == 'active'}"#;

fn units_converge(machines: &Machines) {
    let changed = |run: Finished| {
        let run = run.exits(0);
        WEB.map(|host| run.count(host, "changed"))
    };
    assert_eq!(changed(machines.play(UNITS, &["--check"])), [5; 2]);
    assert_eq!(changed(machines.play(UNITS, &[])), [5; 2]);
    assert_eq!(changed(machines.play(UNITS, &[])), [0; 2]);
    let states = "systemctl is-active idle worker@1; systemctl is-enabled idle worker@1 fstrim.timer || :";
    let process = |host| machines.on(host, "systemctl show --property MainPID idle");
    for host in WEB {
        assert_eq!(machines.on(host, states), "active\nactive\nenabled\nenabled\nmasked\n");
        // The manager is not told of this.
        machines.on(host, "rm /etc/systemd/system/multi-user.target.wants/idle.service");
    }
    let before = WEB.map(process);
    let tasks = "- service: {name: idle, enabled: true}
- service: {name: idle, state: restarted}
- systemd: {name: worker@1, state: stopped, enabled: false}
- systemd: {name: fstrim.timer, masked: false, enabled: true}
- service_facts:
- assert:
    that:
      - ansible_facts.services['idle.service'].state == 'running'
      - ansible_facts.services['idle.service'].status == 'enabled'
      - ansible_facts.services.nginx.state == 'running'";
    assert_eq!(changed(machines.play(tasks, &[])), [4; 2]);
    assert!(WEB.map(process).iter().zip(&before).all(|(now, before)| now != before));
    machines
        .play("- service: {name: nothing, state: stopped}", &[])
        .exits(2)
        .says("Could not find the requested service");
}

fn the_firewall_survives_a_restart(machines: &Machines) {
    // This rule is in no file, so it is gone if the host has really restarted.
    machines.on(WEB[0], "iptables -I INPUT -p tcp --dport 80 -j ACCEPT");
    let tasks = "- {reboot: {reboot_timeout: 120}, register: restart}
- wait_for_connection:
- wait_for: {port: 443, timeout: 60}
- assert: {that: restart.rebooted}";
    machines.play(tasks, &["--limit", WEB[0]]).exits(0);
    machines.prove();
    assert_eq!(changes(&machines.site(&["--check"]).exits(0)), [0; 3]);
}
