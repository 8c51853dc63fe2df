- hosts: all
  become: true
  roles: [mrlesmithjr.chrony]
  vars:
    chrony_ntp_servers: [{server: 127.0.0.1, options: [{option: iburst}]}]
