- hosts: all
  become: true
  roles: [geerlingguy.ntp]
  vars:
    ntp_timezone: Europe/Oslo
    ntp_manage_config: true
