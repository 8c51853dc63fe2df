- hosts: all
  become: true
  roles: [robertdebock.users]
  vars:
    users_groups: [{name: crew, gid: 3000}]
    users:
      - {name: ann, group: crew, groups: [adm], comment: Ann, sudo_options: "ALL=(ALL) NOPASSWD: ALL", cron_allow: true, password_validity_days: 90}
      - {name: bob, uid: 2002, expires: -1, authorized_keys: [ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB desk]}
      - {name: games, state: absent}
