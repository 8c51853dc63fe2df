- hosts: all
  become: true
  roles: [Oefenweb.postfix]
  vars:
    postfix_aliases: [{user: root, alias: vagrant}]
    postfix_inet_interfaces: loopback-only
