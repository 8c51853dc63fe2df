- hosts: all
  become: true
  roles: [mrlesmithjr.chrony]
