# These hosts have init scripts and no systemd, which the Vagrant suite tests.
- name: init-script
  setup: "chown openldap: /run/slapd"
  tasks: |
    - service: {name: slapd, state: started, enabled: false}
    - wait_for: {port: 389, timeout: 20}
  check: service slapd status && ! ls /etc/rc2.d/S*slapd
  drift: service slapd stop; update-rc.d slapd enable

- name: missing-service
  tasks: "- service: {name: nothing, state: started}"
  first: failed
  predictable: true
  says: Could not find the requested service nothing

- name: waits
  setup: setsid -f sh -c 'sleep 1; echo "port 8080" >/run/ready' >/dev/null 2>&1
  tasks: |
    - wait_for_connection: {timeout: 20}
    - {wait_for: {path: /run/ready, search_regex: '^port (?P<port>\d+)$', timeout: 20}, register: file}
    - {wait_for: {port: 22, search_regex: (Open)SSH, timeout: 20}, register: banner}
    - assert: {that: ["file.match_groupdict.port == '8080'", "banner.match_groups == ['Open']"]}
    - wait_for: {port: 81, state: stopped, timeout: 0}
    - wait_for: {path: /run/never, state: absent, timeout: 0}
    - wait_for: {port: 22, host: 0.0.0.0, state: drained, exclude_hosts: [198.18.0.1, localhost], timeout: 0}
  first: ok

- name: a-port-in-use-is-not-drained
  tasks: "- wait_for: {port: 22, host: 0.0.0.0, state: drained, timeout: 0}"
  first: failed
  says: Timeout when waiting for 0.0.0.0:22

- name: a-closed-port-times-out
  tasks: "- wait_for: {port: 81, timeout: 1, msg: nothing listens}"
  first: failed
  says: nothing listens

- name: a-host-that-does-not-restart
  tasks: "- reboot: {reboot_command: 'true', reboot_timeout: 1}"
  first: failed
  says: has not restarted

- name: a-restart-that-is-refused
  tasks: "- reboot: {reboot_command: no-such-program}"
  first: failed
  says: cannot restart
