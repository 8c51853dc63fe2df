# Firewall scenarios. Format: README.md.
# The order of -m matches inside one rule is the tool's choice, so no check depends on it.

- name: fw-zero-prefix
  suites: [bookworm, trixie]
  why: iptables-save leaves out an address whose prefix length is zero, and the rule must still be recognised.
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
  suites: [bookworm, trixie]
  why: >-
    A list of one state equals the bare word. A range written with a dash is not iptables syntax:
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
  suites: [bookworm, trixie]
  why: A fresh host prints no tables at all, yet every built-in chain exists, is empty and accepts.
  setup: test -z "$(iptables-save)"
  tasks: |
    - ansible.builtin.iptables: {table: mangle, chain: PREROUTING, chain_management: true}
    - ansible.builtin.iptables: {table: nat, chain: POSTROUTING, chain_management: true, ip_version: ipv6}
    - ansible.builtin.iptables: {table: raw, chain: OUTPUT, policy: ACCEPT}
    - ansible.builtin.iptables: {table: nat, chain: POSTROUTING, jump: MASQUERADE, state: absent}
  first: ok
  check: test -z "$( (iptables-save; ip6tables-save) | grep -E '^-A|^:[^ ]+ (DROP|-)')"

- name: fw-same-rule-other-spelling
  suites: [bookworm, trixie]
  why: Every rule is already there, in the form iptables-save prints. The tasks spell them the way people do.
  setup: |
    iptables-restore <<'END'
    *filter
    -A INPUT -m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT
    -A INPUT -s 192.0.2.0/24 -p tcp -m tcp --dport 22 -j ACCEPT
    -A INPUT -p icmp -m icmp --icmp-type 8 -j ACCEPT
    -A INPUT -m limit --limit 1/sec -j LOG --log-prefix "seen: "
    -A FORWARD -p tcp -m tcp --tcp-flags FIN,SYN,RST,ACK SYN -j REJECT --reject-with icmp-port-unreachable
    -A OUTPUT -m owner --uid-owner 33 -j ACCEPT
    COMMIT
    END
  tasks: |
    - ansible.builtin.iptables: {chain: INPUT, ctstate: "ESTABLISHED,RELATED", jump: ACCEPT}
    - ansible.builtin.iptables: {chain: INPUT, source: 192.0.2.77/255.255.255.0, protocol: TCP, destination_port: ssh, jump: ACCEPT}
    - ansible.builtin.iptables: {chain: INPUT, protocol: "1", icmp_type: echo-request, jump: ACCEPT}
    - ansible.builtin.iptables: {chain: INPUT, limit: 60/minute, limit_burst: "5", log_prefix: "seen: ", log_level: warning, jump: LOG}
    - ansible.builtin.iptables: {chain: FORWARD, protocol: tcp, syn: match, jump: REJECT}
    - ansible.builtin.iptables: {chain: OUTPUT, uid_owner: www-data, jump: ACCEPT}
  first: ok
  check: test "$(iptables -S | grep -c '^-A')" = 6

- name: fw-near-misses-are-different
  suites: [bookworm, trixie]
  why: Each task differs from an existing rule in one small thing that changes which packets match. All must be added.
  setup: |
    iptables -A FORWARD -s 0.0.0.0/1 -j ACCEPT
    iptables -A FORWARD -s 0.0.0.0 -j ACCEPT
    iptables -A FORWARD -s 192.0.2.0/24 -j DROP
    iptables -A FORWARD -p tcp --sport 53 -j ACCEPT
    iptables -A FORWARD -p icmp --icmp-type 3/3 -j ACCEPT
    iptables -A FORWARD -i eth+ -j ACCEPT
    iptables -t mangle -A FORWARD -p udp -j ACCEPT
  tasks: |
    - ansible.builtin.iptables: {chain: FORWARD, source: 0.0.0.0/0, jump: ACCEPT}
    - ansible.builtin.iptables: {chain: FORWARD, source: "!192.0.2.0/24", jump: DROP}
    - ansible.builtin.iptables: {chain: FORWARD, protocol: tcp, destination_port: 53, jump: ACCEPT}
    - ansible.builtin.iptables: {chain: FORWARD, protocol: icmp, icmp_type: destination-unreachable, jump: ACCEPT}
    - ansible.builtin.iptables: {chain: FORWARD, in_interface: eth, jump: ACCEPT}
    - ansible.builtin.iptables: {chain: FORWARD, protocol: udp, jump: ACCEPT}
  check: |
    diff <(iptables -S FORWARD | tail -n +8) - <<'END'
    -A FORWARD -j ACCEPT
    -A FORWARD ! -s 192.0.2.0/24 -j DROP
    -A FORWARD -p tcp -m tcp --dport 53 -j ACCEPT
    -A FORWARD -p icmp -m icmp --icmp-type 3 -j ACCEPT
    -A FORWARD -i eth -j ACCEPT
    -A FORWARD -p udp -j ACCEPT
    END

- name: fw-match-order-is-not-a-difference
  suites: [bookworm, trixie]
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
  suites: [bookworm, trixie]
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
  suites: [bookworm, trixie]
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

- name: fw-insert-among-foreign-rules
  suites: [bookworm, trixie]
  why: >-
    Rules of a container engine and a log-watching blocker keep their place and their counters. Inserts land where
    asked, counted after the inserts before them, and a rule that exists elsewhere in the chain is not moved.
  setup: |
    iptables-restore --counters <<'END'
    *filter
    :DOCKER-USER - [0:0]
    :f2b-sshd - [0:0]
    -A INPUT -p tcp -m multiport --dports 22 -j f2b-sshd
    -A INPUT -s 203.0.113.0/24 -j DROP
    -A FORWARD -j DOCKER-USER
    [7:700] -A FORWARD -i docker0 ! -o docker0 -j ACCEPT
    -A DOCKER-USER -j RETURN
    [3:180] -A f2b-sshd -s 198.51.100.9/32 -j REJECT --reject-with icmp-port-unreachable
    COMMIT
    END
  tasks: |
    - ansible.builtin.iptables: {chain: INPUT, action: insert, in_interface: lo, jump: ACCEPT}
    - ansible.builtin.iptables: {chain: INPUT, action: insert, rule_num: 3, source: 203.0.113.5, jump: ACCEPT}
    - ansible.builtin.iptables: {chain: INPUT, action: insert, source: 203.0.113.0/24, jump: DROP}
    - ansible.builtin.iptables: {chain: DOCKER-USER, action: insert, source: 192.0.2.0/24, jump: DROP}
  check: |
    diff <(iptables -S | grep -E '^-A (INPUT|DOCKER-USER)') - <<'END'
    -A INPUT -i lo -j ACCEPT
    -A INPUT -p tcp -m multiport --dports 22 -j f2b-sshd
    -A INPUT -s 203.0.113.5/32 -j ACCEPT
    -A INPUT -s 203.0.113.0/24 -j DROP
    -A DOCKER-USER -s 192.0.2.0/24 -j DROP
    -A DOCKER-USER -j RETURN
    END
    test "$(iptables-save -c | grep -cE '^\[7:700\] -A FORWARD -i docker0|^\[3:180\] -A f2b-sshd')" = 2
  drift: iptables -D DOCKER-USER 1

- name: fw-chain-created-when-needed
  suites: [bookworm, trixie]
  why: With chain_management a missing chain is created, alone or along with its first rule. A new chain holds no other rule.
  tasks: |
    - ansible.builtin.iptables: {chain: SPARE-A, chain_management: true, wait: "5"}
    - ansible.builtin.iptables: {chain: WEB, chain_management: true, protocol: tcp, destination_ports: ["80", "443"], jump: ACCEPT}
    - ansible.builtin.iptables: {chain: INPUT, jump: WEB}
  check: |
    diff <(iptables -S | grep -v '^-P' | sort) <(sort <<'END'
    -N SPARE-A
    -N WEB
    -A INPUT -j WEB
    -A WEB -p tcp -m multiport --dports 80,443 -j ACCEPT
    END
    )
  drift: iptables -F; iptables -X

- name: fw-flush-once
  suites: [bookworm, trixie]
  why: Flushing a chain that has rules is a change. Flushing an empty one is not. Other chains and the policy stay.
  setup: |
    iptables -P FORWARD DROP
    iptables -A FORWARD -s 192.0.2.1 -j ACCEPT
    iptables -A INPUT -s 192.0.2.1 -j DROP
  tasks: |
    - ansible.builtin.iptables: {chain: FORWARD, flush: true}
  check: |
    test "$(iptables -S FORWARD)" = '-P FORWARD DROP'
    iptables -C INPUT -s 192.0.2.1 -j DROP
  drift: iptables -A FORWARD -j ACCEPT

- name: fw-default-drop-on-legacy-back-end
  suites: [bookworm, trixie]
  why: The usual baseline, on a host whose iptables command is the legacy one. Nothing may go to the other back end.
  setup: |
    update-alternatives --quiet --set iptables /usr/sbin/iptables-legacy
    update-alternatives --quiet --set ip6tables /usr/sbin/ip6tables-legacy
  tasks: |
    - ansible.builtin.iptables: {chain: INPUT, ip_version: both, protocol: tcp, destination_port: 22, jump: ACCEPT}
    - ansible.builtin.iptables: {chain: INPUT, ip_version: both, ctstate: [ESTABLISHED, RELATED], jump: ACCEPT}
    - ansible.builtin.iptables: {chain: INPUT, ip_version: both, policy: DROP}
  check: |
    for tool in iptables-legacy ip6tables-legacy; do diff <($tool -S INPUT) - <<'END'
    -P INPUT DROP
    -A INPUT -p tcp -m tcp --dport 22 -j ACCEPT
    -A INPUT -m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT
    END
    done
    test -z "$(nft list ruleset | grep -E 'accept$|drop')"
  drift: ip6tables -P INPUT ACCEPT

- name: fw-bad-address-is-refused
  suites: [bookworm, trixie]
  why: A prefix longer than the address is an error, also in check mode and also when the rule is to be absent.
  setup: iptables -A INPUT -s 192.0.2.0/24 -j ACCEPT
  tasks: |
    - ansible.builtin.iptables: {chain: INPUT, source: 192.0.2.0/33, jump: ACCEPT, state: absent}
  first: failed
  predictable: true
  says: mask|prefix|address
  check: test "$(iptables -S | grep '^-A')" = '-A INPUT -s 192.0.2.0/24 -j ACCEPT'

- name: fw-state-restore-hand-written-then-save
  suites: [bookworm, trixie]
  why: >-
    A rules file in everyday spelling replaces the filter table and leaves the table it does not name. Saving the
    result is no change the second time, although the dates and counters in iptables-save move on.
  setup: |
    iptables -A INPUT -p tcp --dport 23 -j ACCEPT
    iptables -t nat -A POSTROUTING -s 192.0.2.0/24 -j MASQUERADE
    cat >/srv/wanted.v4 <<'END'
    # written by hand
    *filter
    :INPUT DROP [0:0]
    :FORWARD DROP [0:0]
    :OUTPUT ACCEPT [0:0]

    -A INPUT -p tcp --dport ssh -s 0.0.0.0/0 -j ACCEPT
    -A INPUT -m state --state ESTABLISHED,RELATED -j ACCEPT
    -A INPUT -j REJECT
    COMMIT
    END
  tasks: |
    - community.general.iptables_state: {state: restored, path: /srv/wanted.v4}
    - community.general.iptables_state: {state: saved, path: /srv/saved.v4}
  check: |
    diff <(iptables -S) - <<'END'
    -P INPUT DROP
    -P FORWARD DROP
    -P OUTPUT ACCEPT
    -A INPUT -p tcp -m tcp --dport 22 -j ACCEPT
    -A INPUT -m state --state RELATED,ESTABLISHED -j ACCEPT
    -A INPUT -j REJECT --reject-with icmp-port-unreachable
    END
    iptables -t nat -C POSTROUTING -s 192.0.2.0/24 -j MASQUERADE
    diff <(unshare -n sh -c 'iptables-restore /srv/saved.v4; iptables -S; iptables -t nat -S') <(iptables -S; iptables -t nat -S)
  drift: iptables -I INPUT -p tcp --dport 23 -j ACCEPT

- name: fw-state-already-restored
  suites: [bookworm, trixie]
  why: The host already runs this hand-written file. Check mode must see that without loading it.
  setup: |
    cat >/srv/wanted.v4 <<'END'
    *filter
    :INPUT ACCEPT [0:0]
    :FORWARD DROP [0:0]
    :OUTPUT ACCEPT [0:0]
    :WEB - [0:0]
    -A WEB -s 192.0.2.7 -p tcp --dport https -j ACCEPT
    -A FORWARD -m conntrack --ctstate ESTABLISHED,RELATED -j ACCEPT
    -A FORWARD -d 0.0.0.0/0 -j WEB
    COMMIT
    END
    iptables-restore /srv/wanted.v4
  tasks: |
    - community.general.iptables_state: {state: restored, path: /srv/wanted.v4}
  first: ok
  check: test "$(iptables -S | grep -c '^-A')" = 3

- name: fw-state-lockout-rolls-back
  suites: [bookworm, trixie]
  why: >-
    The new rules keep the open SSH session alive and refuse every new one. With async and poll 0 the module promises
    to confirm through a new connection, so the old rules must come back and the task must fail.
  setup: |
    iptables -A INPUT -m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT
    iptables -A INPUT -s 192.0.2.1 -j DROP
    cat >/srv/wanted.v4 <<'END'
    *filter
    :INPUT DROP [0:0]
    :FORWARD ACCEPT [0:0]
    :OUTPUT ACCEPT [0:0]
    -A INPUT -m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT
    -A INPUT -p tcp -m tcp --dport 2222 -j ACCEPT
    COMMIT
    END
  tasks: |
    - community.general.iptables_state: {state: restored, path: /srv/wanted.v4}
      async: 3
      poll: 0
  first: failed
  says: roll(ed|ing)?.?back|revert|lock(ed)?.?out
  check: |
    diff <(iptables -S INPUT) - <<'END'
    -P INPUT ACCEPT
    -A INPUT -m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT
    -A INPUT -s 192.0.2.1/32 -j DROP
    END

- name: fw-every-rule-field
  suites: [bookworm, trixie]
  why: Each field of the module gives the rule that its option gives on the command line.
  setup: |
    ipset create office hash:ip
    iptables -N SIDE
  tasks: |
    - iptables: {chain: FORWARD, protocol: tcp, tcp_flags: {flags: ALL, flags_set: [ACK, RST]}, source_port: "!25", goto: SIDE}
    - iptables: {chain: FORWARD, src_range: 192.0.2.1-192.0.2.5, dst_range: "!192.0.2.8-192.0.2.9", fragment: true, set_counters: 5 500}
    - iptables: {chain: FORWARD, match_set: office, match_set_flags: src, reject_with: icmp-host-prohibited}
    - iptables: {chain: FORWARD, protocol: tcp, match: [tcp, comment], destination_port: 25, syn: negate, log_prefix: x, comment: c}
    - iptables: {chain: FORWARD, protocol: udp, match: multiport, destination_port: "7,9", source: "localhost,192.0.2.1", jump: DROP}
    - iptables: {chain: OUTPUT, gid_owner: "!backup", jump: SIDE, numeric: true}
    - iptables: {table: nat, chain: PREROUTING, protocol: tcp, destination_port: 80, jump: REDIRECT, to_ports: 8600}
    - iptables: {table: nat, chain: PREROUTING, protocol: udp, jump: DNAT, to_destination: "192.0.2.8:53"}
    - iptables: {table: nat, chain: POSTROUTING, out_interface: wan+, jump: SNAT, to_source: 192.0.2.1-192.0.2.3}
    - iptables: {table: mangle, chain: FORWARD, jump: DSCP, set_dscp_mark_class: EF}
    - iptables: {table: mangle, chain: FORWARD, set_dscp_mark: 8}
  check: |
    rules() { iptables-save | grep '^-A'; }
    export -f rules
    diff <(rules | sort) <(unshare -n bash -ec '
      ipset create office hash:ip; iptables -N SIDE
      iptables -A FORWARD -p tcp ! --sport 25 --tcp-flags ALL ACK,RST -g SIDE
      iptables -A FORWARD -f -m iprange --src-range 192.0.2.1-192.0.2.5 ! --dst-range 192.0.2.8-192.0.2.9
      iptables -A FORWARD -m set --match-set office src -j REJECT --reject-with icmp-host-prohibited
      iptables -A FORWARD -p tcp --dport 25 ! --syn -m comment --comment c -j LOG --log-prefix x
      iptables -A FORWARD -s 127.0.0.1,192.0.2.1 -p udp -m multiport --dports 7,9 -j DROP
      iptables -A OUTPUT -m owner ! --gid-owner backup -j SIDE
      iptables -t nat -A PREROUTING -p tcp --dport 80 -j REDIRECT --to-ports 8600
      iptables -t nat -A PREROUTING -p udp -j DNAT --to 192.0.2.8:53
      iptables -t nat -A POSTROUTING -o wan+ -j SNAT --to 192.0.2.1-192.0.2.3
      iptables -t mangle -A FORWARD -j DSCP --set-dscp-class EF
      iptables -t mangle -A FORWARD -j DSCP --set-dscp 8
      rules | sort')
    iptables-save -c | grep -F '[5:500] -A FORWARD -f'

- name: fw-state-noflush-with-counters
  why: A file saved on Windows is added to the live rules once, for the one table asked for, and saved again with counters.
  setup: |
    iptables -A FORWARD -p udp -j ACCEPT
    printf '\xef\xbb\xbf*filter\r\n[3:30] -A FORWARD -m recent --set\r\n-I FORWARD -p tcp -j DROP\r\nCOMMIT\r\n*raw\r\n-A OUTPUT -j NOTRACK\r\nCOMMIT' >/srv/more
  tasks: |
    - iptables_state: {state: restored, path: /srv/more, noflush: true, counters: true, table: filter, wait: 5, modprobe: /bin/true}
    - iptables_state: {state: saved, path: /srv/new/raw, counters: true, table: raw}
  check: |
    test "$(iptables -S FORWARD | cut -d' ' -f4 | xargs)" = 'tcp udp recent'
    iptables-save -c | grep -F '[3:30] -A FORWARD -m recent'
    test "$(grep -c '^[*-]' /srv/new/raw)" = 1

- name: firewall-rules-that-cannot-be-deleted-by-their-text
  suites: [bookworm, trixie]
  why: iptables -D misses these when they are named as they were saved.
  setup: |
    iptables -A FORWARD -m recent --set
    iptables -A FORWARD -p udp -j ACCEPT
    iptables -A FORWARD -p tcp ! --sport :1023 -j DROP
    iptables -A FORWARD -m comment --comment $'two\nlines'
  tasks: |
    - firewall: {chain: FORWARD, exclusive: true, persist: false, rules: [-p udp -j ACCEPT]}
  check: test "$(iptables -S FORWARD | tail -n +2)" = '-A FORWARD -p udp -j ACCEPT'
