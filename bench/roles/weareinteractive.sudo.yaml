- hosts: all
  become: true
  roles: [weareinteractive.sudo]
  vars:
    sudo_users: [{name: vagrant, nopasswd: true}, {name: "%adm", commands: /bin/ls}]
    sudo_defaults: [{defaults: env_reset}]
