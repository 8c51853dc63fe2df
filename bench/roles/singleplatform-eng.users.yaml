- hosts: all
  become: true
  roles: [singleplatform-eng.users]
  vars:
    users:
      - {username: ann, name: Ann, uid: 2001, groups: [adm], profile: "alias ll=ls\n", ssh_key: [ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB desk]}
      - {username: bob, name: Bob, uid: 2002, groups: [], ssh_key: []}
    users_deleted: [{username: games, uid: 5}]
