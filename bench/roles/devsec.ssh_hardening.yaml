- hosts: all
  become: true
  roles: [devsec.ssh_hardening]
