- hosts: all
  become: true
  roles: [Oefenweb.fail2ban]
  vars:
    fail2ban_backend: systemd
