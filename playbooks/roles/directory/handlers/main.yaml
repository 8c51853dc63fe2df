- name: Restart slapd
  service: {name: slapd, state: restarted}
