- name: fw-zero-prefix
  why: The seed bug. iptables-save leaves out an address whose prefix length is zero, and the rule must still be recognised.
  tasks: |
    - ansible.builtin.iptables: {chain: INPUT, protocol: icmp, source: 0.0.0.0/0, jump: ACCEPT}
    - ansible.builtin.iptables: {chain: OUTPUT, protocol: udp, destination: 192.0.2.7/0, jump: ACCEPT}
    - ansible.builtin.iptables: {chain: INPUT, ip_version: ipv6, protocol: icmpv6, source: "::/0", jump: ACCEPT}
  check: |
    diff <(iptables -S | grep '^-A'; ip6tables -S | grep '^-A') - <<'END'
    -A INPUT -p icmp -j ACCEPT
    -A OUTPUT -p udp -j ACCEPT
    -A INPUT -p ipv6-icmp -j ACCEPT
    END
  drift: ip6tables -F

- name: fw-state-list-and-port-range
  why: >-
    From the seed thread. A list of one state equals the bare word. A range written with a dash is not iptables syntax:
    a tool may refuse it or read it as the colon form, but it may not report a change on every run or add a second rule.
  tasks: |
    - ansible.builtin.iptables: {chain: INPUT, match: [state], ctstate: [NEW], jump: ACCEPT}
    - ansible.builtin.iptables: {chain: INPUT, match: state, ctstate: NEW, jump: ACCEPT}
    - ansible.builtin.iptables: {chain: INPUT, protocol: tcp, destination_port: "7937:9936", jump: ACCEPT}
    - ansible.builtin.iptables: {chain: INPUT, protocol: tcp, destination_port: "7937-9936", jump: ACCEPT}
      ignore_errors: true
  check: |
    diff <(iptables -S | grep '^-A') - <<'END'
    -A INPUT -m state --state NEW -j ACCEPT
    -A INPUT -p tcp -m tcp --dport 7937:9936 -j ACCEPT
    END

- name: fw-builtin-chain-in-absent-table
  why: From the seed thread. A fresh host prints no tables at all, yet every built-in chain exists, is empty and accepts.
  setup: test -z "$(iptables-save)"
  tasks: |
    - ansible.builtin.iptables: {table: mangle, chain: PREROUTING, chain_management: true}
    - ansible.builtin.iptables: {table: nat, chain: POSTROUTING, chain_management: true, ip_version: ipv6}
    - ansible.builtin.iptables: {table: raw, chain: OUTPUT, policy: ACCEPT}
    - ansible.builtin.iptables: {table: nat, chain: POSTROUTING, jump: MASQUERADE, state: absent}
  first: ok
  check: test -z "$( (iptables-save; ip6tables-save) | grep -E '^-A|^:[^ ]+ (DROP|-)')"

- name: fw-match-order-is-not-a-difference
  why: >-
    Port, state and comment matches keep no memory, so their order does not alter the rule. A rule typed by hand in
    another order already exists and must not be added again.
  setup: |
    iptables -A INPUT -p tcp -m conntrack --ctstate NEW -m tcp --dport 22 -j ACCEPT
    iptables -A INPUT -m comment --comment web -p tcp --dport 443 -j ACCEPT
  tasks: |
    - ansible.builtin.iptables: {chain: INPUT, protocol: tcp, destination_port: 22, ctstate: NEW, jump: ACCEPT}
    - ansible.builtin.iptables: {chain: INPUT, protocol: tcp, destination_port: 443, comment: web, jump: ACCEPT}
  first: ok
  check: test "$(iptables -S | grep -c '^-A')" = 2

- name: fw-awkward-comments
  why: Comments pass through YAML, a shell and the quoting of iptables-save, and must arrive and be read back unchanged.
  tasks: |
    - ansible.builtin.iptables: {chain: INPUT, jump: ACCEPT, comment: "{{ item }}"}
      loop:
        - say "hi", it's fine
        - back\slash * and -j DROP -A INPUT
        - $(touch /srv/ran) `touch /srv/ran`; café
  check: |
    test ! -e /srv/ran
    test "$(iptables -S | grep -c '^-A')" = 3
    iptables -C INPUT -m comment --comment 'say "hi", it'\''s fine' -j ACCEPT
    iptables -C INPUT -m comment --comment 'back\slash * and -j DROP -A INPUT' -j ACCEPT
    iptables -C INPUT -m comment --comment '$(touch /srv/ran) `touch /srv/ran`; café' -j ACCEPT
  drift: iptables -D INPUT 1

- name: fw-absent-removes-every-copy
  why: A port is closed only when the last copy of the rule that opens it has gone. Its neighbours stay.
  setup: |
    for port in 8080 8081 8080 8080; do iptables -A INPUT -p tcp --dport $port -j ACCEPT; done
    iptables -A INPUT -p udp --dport 8080 -j ACCEPT
  tasks: |
    - ansible.builtin.iptables: {chain: INPUT, protocol: tcp, destination_port: 8080, jump: ACCEPT, state: absent}
  check: |
    diff <(iptables -S | grep '^-A') - <<'END'
    -A INPUT -p tcp -m tcp --dport 8081 -j ACCEPT
    -A INPUT -p udp -m udp --dport 8080 -j ACCEPT
    END

- name: fw-bad-address-is-refused
  why: A prefix longer than the address is an error, also in check mode and also when the rule is to be absent.
  setup: iptables -A INPUT -s 192.0.2.0/24 -j ACCEPT
  tasks: |
    - ansible.builtin.iptables: {chain: INPUT, source: 192.0.2.0/33, jump: ACCEPT, state: absent}
  first: failed
  predictable: true
  says: mask|prefix|address
  check: test "$(iptables -S | grep '^-A')" = '-A INPUT -s 192.0.2.0/24 -j ACCEPT'
