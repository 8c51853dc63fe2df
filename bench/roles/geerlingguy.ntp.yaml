- hosts: all
  become: true
  roles: [geerlingguy.ntp]
  vars:
    ntp_timezone: Europe/Oslo
    ntp_manage_config: true
    ntp_servers: [127.0.0.1]
