- hosts: all
  become: true
  roles: [willshersystems.sshd]
  vars:
    sshd_config: {X11Forwarding: false, Match: [{Condition: Group adm, AllowTcpForwarding: false}]}
