# The `firewall` module and the lockout guard.

- name: firewall-respelled-rules
  suites: [bookworm, trixie]
  why: Every spelling that iptables-save changes in one set. A rule with an address goes to that address's family alone.
  tasks: |
    - firewall:
        set: base
        chain: INPUT
        rules:
          - {comment: allow icmp from all, protocol: icmp, source: 0.0.0.0/0, jump: ACCEPT}
          - {ctstate: [NEW], source: "::/0", jump: ACCEPT}
          - {protocol: tcp, destination_port: 7937-9936, jump: ACCEPT}
    - firewall: {set: base, table: mangle, chain: PREROUTING, rules: []}
  check: |
    rules() { "$@" | sed -E 's/ -m comment --comment ("([^"\\]|\\.)*"|[^ ]+)//g'; }
    diff <(rules iptables -S INPUT; rules ip6tables -S INPUT) - <<'END'
    -P INPUT ACCEPT
    -A INPUT -p icmp -j ACCEPT
    -A INPUT -p tcp -m tcp --dport 7937:9936 -j ACCEPT
    -P INPUT ACCEPT
    -A INPUT -m conntrack --ctstate NEW -j ACCEPT
    -A INPUT -p tcp -m tcp --dport 7937:9936 -j ACCEPT
    END
    iptables -S INPUT | grep -q 'allow icmp from all'
  drift: |
    iptables -D INPUT 1

- name: firewall-dropped-rule-disappears
  suites: [bookworm, trixie]
  why: The set shrinks between runs. Its dropped rule goes; another set's rule and a stranger's rule stay, with their counters.
  setup: |
    iptables -A INPUT -c 5 500 -s 203.0.113.9 -j DROP
    printf '80 443' >/srv/ports
  tasks: |
    - slurp: {src: /srv/ports}
      register: ports
    - firewall:
        chain: INPUT
        ip_version: ipv4
        set: web
        rules:
          - -p tcp -j ACCEPT --dport {{ (ports.content | b64decode).split()[0] }}
          - -p tcp -j ACCEPT --dport {{ (ports.content | b64decode).split()[1] }}
    - firewall: {chain: INPUT, ip_version: ipv4, set: dns, rules: [-p udp --dport domain -j ACCEPT]}
  check: |
    rules() { "$@" | sed -E 's/ -m comment --comment ("([^"\\]|\\.)*"|[^ ]+)//g'; }
    diff <(rules iptables -S INPUT | tail -n +2) <(
      echo '-A INPUT -s 203.0.113.9/32 -j DROP'
      for port in $(cat /srv/ports); do echo "-A INPUT -p tcp -m tcp --dport $port -j ACCEPT"; done
      echo '-A INPUT -p udp -m udp --dport 53 -j ACCEPT')
    iptables-save -c | grep -qF '[5:500] -A INPUT -s 203.0.113.9/32'
  drift: |
    printf '8443 443' >/srv/ports

- name: firewall-exclusive-chain
  suites: [bookworm, trixie]
  why: With exclusive the chain is the list, in order, apart from what keep matches. A rule that is already right is not rewritten.
  setup: |
    iptables -N f2b-sshd
    iptables -A INPUT -p tcp --dport 22 -j f2b-sshd
    iptables -A INPUT -p tcp --dport 23 -j ACCEPT
    iptables -A INPUT -c 9 900 -p udp --dport 123 -j ACCEPT
  tasks: |
    - firewall:
        chain: INPUT
        ip_version: ipv4
        exclusive: true
        keep: [f2b-]
        policy: DROP
        rules:
          - {protocol: tcp, destination_port: ssh, jump: ACCEPT}
          - {protocol: udp, destination_port: 123, source: 0.0.0.0/0, jump: ACCEPT}
  check: |
    diff <(iptables -S INPUT) - <<'END'
    -P INPUT DROP
    -A INPUT -p tcp -m tcp --dport 22 -j f2b-sshd
    -A INPUT -p tcp -m tcp --dport 22 -j ACCEPT
    -A INPUT -p udp -m udp --dport 123 -j ACCEPT
    END
    iptables-save -c | grep -qF '[9:900] -A INPUT -p udp'
  drift: |
    iptables -A INPUT -p tcp --dport 23 -j ACCEPT

- name: firewall-persists-only-its-own
  suites: [bookworm, trixie]
  why: The boot file gains the set and keeps its other lines. A passing ban is not frozen into it, and a lost file is drift.
  setup: |
    mkdir /etc/iptables
    printf '*filter\n:INPUT ACCEPT [0:0]\n-A INPUT -i lo -j ACCEPT\nCOMMIT\n' >/etc/iptables/rules.v4
    cp /etc/iptables/rules.v4 /var/tmp/rules.v4
    iptables -A INPUT -i lo -j ACCEPT
    iptables -A INPUT -s 203.0.113.9 -j DROP
  tasks: |
    - firewall: {set: base, chain: INPUT, ip_version: ipv4, rules: [-p tcp --dport 443 -j ACCEPT]}
  check: |
    rules() { "$@" | sed -E 's/ -m comment --comment ("([^"\\]|\\.)*"|[^ ]+)//g'; }
    diff <(rules unshare -n sh -c 'iptables-restore /etc/iptables/rules.v4; iptables -S INPUT') - <<'END'
    -P INPUT ACCEPT
    -A INPUT -i lo -j ACCEPT
    -A INPUT -p tcp -m tcp --dport 443 -j ACCEPT
    END
    iptables -C INPUT -s 203.0.113.9 -j DROP
  drift: |
    cp /var/tmp/rules.v4 /etc/iptables/rules.v4

- name: firewall-lockout-rolls-back
  suites: [bookworm, trixie]
  why: The open session survives these rules and no new one would. The host gets its old rules back, and the boot file is not touched.
  setup: |
    iptables -A INPUT -m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT
  tasks: |
    - firewall:
        set: base
        chain: INPUT
        policy: DROP
        rules: [{protocol: tcp, destination_port: 2222, jump: ACCEPT}]
      vars: {push_firewall_guard: 3}
  first: failed
  says: roll(ed|ing)?.?back|lock(ed)?.?out
  check: |
    test "$(iptables -S INPUT | head -1)" = '-P INPUT ACCEPT'
    test "$(ip6tables -S INPUT)" = '-P INPUT ACCEPT'

- name: iptables-policy-before-the-allow-rule
  suites: [bookworm, trixie]
  why: Run one by one, the first task cuts the connection. Consecutive firewall tasks reach the kernel as one commit.
  tasks: |
    - ansible.builtin.iptables: {chain: INPUT, policy: DROP}
    - ansible.builtin.iptables: {chain: INPUT, protocol: tcp, destination_port: 22, jump: ACCEPT}
  check: |
    diff <(iptables -S INPUT) - <<'END'
    -P INPUT DROP
    -A INPUT -p tcp -m tcp --dport 22 -j ACCEPT
    END
