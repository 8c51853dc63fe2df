- name: Keep the package from saving whatever rules it finds
  debconf: {name: iptables-persistent, question: "iptables-persistent/autosave_{{ item }}", vtype: boolean, value: false}
  loop: [v4, v6]

- name: Install iptables and what loads its rules at boot
  apt: {name: [iptables, iptables-persistent], install_recommends: false}

- name: Drop all that is not let in
  firewall:
    chain: INPUT
    exclusive: true
    policy: DROP
    rules:
      - {ctstate: [ESTABLISHED, RELATED], jump: ACCEPT}
      - -i lo -j ACCEPT
      - -p icmp -j ACCEPT
      - -p ipv6-icmp -j ACCEPT
      - {protocol: tcp, destination_ports: "{{ [22] + firewall_ports }}", jump: ACCEPT}

- name: Load the rules at boot
  service: {name: netfilter-persistent, enabled: true}
