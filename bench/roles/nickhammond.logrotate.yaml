- hosts: all
  become: true
  roles: [nickhammond.logrotate]
  vars:
    logrotate_scripts: [{name: app, path: /var/log/app/*.log, options: [weekly, compress], scripts: {postrotate: "true"}}]
