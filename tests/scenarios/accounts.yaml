- name: a-new-user-resolves-in-check-mode
  why: Later tasks name a user and a group that have no number yet. Check mode must not fail over them.
  suites: [bookworm, trixie]
  tasks: |
    - group: {name: crew, system: true}
    - user: {name: app, group: crew, groups: [adm], generate_ssh_key: true, ssh_key_type: ed25519, ssh_key_passphrase: open sesame}
      register: made
    - copy: {dest: /srv/key, content: "{{ made.ssh_public_key }} {{ made.home }}\n", owner: app, group: crew}
    - getent: {database: passwd}
    - copy: {dest: /srv/home, content: "{{ getent_passwd.app[4] }}"}
    - cron: {name: tidy, user: app, job: "true"}
    - authorized_key: {user: app, key: ssh-ed25519 AAAA desk}
  check: |
    test "$(stat -c %U:%G /srv/key) $(cat /srv/home)" = 'app:crew /home/app'
    test "$(getent group crew | cut -d: -f3)" -lt 1000
    test "$(stat -c %U:%a /home/app/.ssh/id_ed25519)" = app:600
    grep -F "$(ssh-keygen -y -P 'open sesame' -f /home/app/.ssh/id_ed25519) /home/app" /srv/key
    if ssh-keygen -y -P '' -f /home/app/.ssh/id_ed25519; then exit 1; fi
  drift: |
    usermod -G '' app

- name: passwords-locks-and-ages
  why: A lock keeps the hash, on_create leaves an old password, and an account without a password is never unlocked.
  suites: [bookworm, trixie]
  setup: |
    for user in locked kept opened; do useradd -m -p '$6$old' $user; done
    useradd -m bare; usermod -L -e 2030-01-01 opened
  tasks: |
    - user: {name: locked, password_lock: true, password_expire_max: 90, password_expire_min: 1, expires: 1900000000}
    - user: {name: kept, password: $6$new, update_password: on_create}
    - user: {name: opened, password_lock: false, expires: -1}
    - user: {name: bare, password_lock: false}
    - user: {name: fresh, password: $6$new, update_password: on_create, password_lock: true, password_expire_warn: 3}
  check: |
    getent shadow locked kept opened bare fresh | cut -d: -f2,4-8 | diff - <(printf '%s\n' \
      '!$6$old:1:90:7::21990' '$6$old:0:99999:7::' '$6$old:0:99999:7::' '!:0:99999:7::' '!$6$new:0:99999:3::')
  drift: |
    chage -M 10 locked

- name: homes-numbers-and-namesakes
  why: A home is moved or made again, numbers change, and a group with the user's name is no obstacle.
  setup: |
    useradd -m mover; install -o mover /dev/null /home/mover/mine; useradd -M homeless; groupadd twin; groupadd -g 3000 renumbered; groupadd gone
    useradd -m -G adm,staff loner
  tasks: |
    - user: {name: mover, home: /srv/mover, move_home: true, uid: 3100}
    - user: {name: homeless, umask: "077"}
    - user: {name: twin, system: true, create_home: false}
    - user: {name: loner, groups: ""}
    - user: {name: nearby, local: true, uid_min: 5000, uid_max: 5010}
    - group: {name: renumbered, gid: 3500}
    - group: {name: gone, state: absent}
  check: |
    test "$(stat -c %u /srv/mover/mine) $(stat -c %U:%a /home/homeless) $(stat -c %U /home/homeless/.profile)" = '3100 homeless:700 homeless'
    test "$(id -gn twin) $(id -Gn loner) $(id -u nearby) $(getent group renumbered gone)" = 'users loner 5000 renumbered:x:3500:'
    test ! -e /home/twin -a -d /home/nearby
  drift: |
    rm -r /home/homeless

- name: a-missing-group-is-an-error
  tasks: |
    - user: {name: app, groups: [adm, nonesuch]}
  first: failed
  says: no group named 'nonesuch'

- name: a-hash-cannot-name-another-user
  tasks: |
    - user: {name: ops, password: "x\nroot:y"}
  first: failed
  says: must be a hash

- name: exclusive-keys-and-known-hosts
  why: Keys are found by their bodies, and hosts by their names, hashed or not.
  setup: |
    useradd -m app; install -d -o app /home/app/.ssh
    printf '%s\r\n' '# ours' 'from="a b",no-pty ssh-rsa AAAA one' 'ssh-rsa BBBB two' >/home/app/.ssh/authorized_keys
    key=$(cut -d' ' -f1,2 /etc/ssh/ssh_host_ed25519_key.pub)
    printf '%s\n' "old.example $key" "gone.example $key" >/srv/known; ssh-keygen -qH -f /srv/known; rm /srv/known.old
    echo '*.example ssh-ed25519 AAAA' >>/srv/known
  tasks: |
    - authorized_key:
        user: app
        exclusive: true
        key: |
          no-pty,from="a b" ssh-rsa AAAA one
          ssh-ed25519 CCCC three words here
    - known_hosts: {name: old.example, key: old.example ssh-ed25519 BBBB, path: /srv/known}
    - known_hosts: {name: gone.example, state: absent, path: /srv/known}
    - known_hosts: {name: "[new]:2222", key: "[new]:2222 {{ lookup('file', 'known_hosts').split(' ', 1)[1] }}", hash_host: true, path: /srv/known}
  check: |
    printf '# ours\r\nfrom="a b",no-pty ssh-rsa AAAA one\r\nssh-ed25519 CCCC three words here\n' | cmp - /home/app/.ssh/authorized_keys
    test "$(stat -c %U:%a /home/app/.ssh /home/app/.ssh/authorized_keys | xargs)" = 'app:700 app:600'
    test "$(head -n 2 /srv/known | xargs) $(wc -l </srv/known)" = 'old.example ssh-ed25519 BBBB *.example ssh-ed25519 AAAA 3'
    ssh-keygen -F '[new]:2222' -f /srv/known | grep -q '^|1|'
  drift: |
    echo 'ssh-rsa DDDD intruder' >>/home/app/.ssh/authorized_keys

- name: keys-do-not-go-through-a-planted-link
  setup: |
    useradd -m app; su app -c 'ln -s /root/.ssh /home/app/.ssh'
  tasks: |
    - authorized_key: {user: app, key: ssh-rsa AAAA}
  first: failed
  says: belongs to app

- name: sudoers-and-limits
  setup: |
    printf '%s\n' '# limits' '* soft nofile 4096 # raised' '* hard nofile 100' >/etc/security/limits.conf; touch /etc/sudoers.d/old
  tasks: |
    - sudoers: {name: backup, user: backup, runas: root, commands: [/bin/true, /bin/ls -l]}
    - sudoers: {name: old, state: absent}
    - pam_limits: {domain: "*", limit_type: soft, limit_item: nofile, value: 1024, use_max: true}
    - pam_limits: {domain: "*", limit_type: hard, limit_item: nofile, value: 8192, use_max: true}
    - pam_limits: {domain: "@adm", limit_type: "-", limit_item: core, value: unlimited, comment: dumps}
  check: |
    test "$(stat -c %a /etc/sudoers.d/backup) $(cat /etc/sudoers.d/backup)" = '440 backup ALL=(root)NOPASSWD: /bin/true, /bin/ls -l'
    sudo -u backup sudo -n /bin/true; test ! -e /etc/sudoers.d/old
    printf '# limits\n* soft nofile 4096 # raised\n*\thard\tnofile\t8192\n@adm\t-\tcore\tunlimited\t#dumps\n' | cmp - /etc/security/limits.conf
  drift: |
    chmod 644 /etc/sudoers.d/backup

- name: a-broken-sudo-rule-is-refused
  tasks: |
    - sudoers: {name: broken, user: backup, commands: relative}
  first: failed
  says: validation failed

- name: getent-gives-facts
  first: ok
  tasks: |
    - getent: {database: group, key: root}
    - getent: {database: passwd, key: nonesuch, fail_key: false}
    - getent: {database: services, key: ssh}
    - assert:
        that:
          - "getent_group == {'root': ['x', '0', '']}"
          - ansible_facts.getent_passwd.nonesuch is none
          - getent_services.ssh == ['22/tcp']

- name: pam-rules
  setup: |
    printf '%s\n' '# kept' 'auth  [success=1   default=ignore] pam_unix.so nullok try=1' '@include common-account' \
      'session optional pam_motd.so a' 'session optional pam_motd.so b # twice' 'session required pam_env.so' >/etc/pam.d/app
  tasks: |
    - pamd: {name: app, type: session, control: optional, module_path: pam_motd.so, state: absent}
    - pamd: {name: app, type: session, control: required, module_path: pam_env.so, new_control: optional, module_arguments: a b}
    - pamd: {name: app, type: auth, control: &unix "[success=1 default=ignore]", module_path: pam_unix.so, module_arguments: try=2, state: args_present}
    - pamd: {name: app, type: auth, control: *unix, module_path: pam_unix.so, module_arguments: nullok, state: args_absent}
    - pamd: {name: app, type: auth, control: *unix, module_path: pam_unix.so, state: before, new_type: auth, new_control: required, new_module_path: pam_faillock.so}
  check: |
    tr -s ' ' </etc/pam.d/app | diff - <(printf '%s\n' '# kept' 'auth required pam_faillock.so' \
      'auth [success=1 default=ignore] pam_unix.so try=2' '@include common-account' 'session optional pam_env.so a b')

- name: later-tasks-see-a-planned-user
  why: Check mode cannot read the shadow line of a user who is still to be made.
  tasks: |
    - user: {name: app, groups: ["adm, staff"], umask: "77"}
    - user: {name: app, password: $6$new, password_expire_max: 90}
  check: |
    test "$(getent shadow app | cut -d: -f2,5) $(id -Gn app) $(stat -c %a /home/app)" = '$6$new:90 app adm staff 700'

- name: a-users-own-group-goes-with-the-user
  why: Check mode must not find the group, and a user who is gone has no jobs to remove.
  setup: useradd -m app
  tasks: |
    - {user: {name: app, state: absent, remove: true}, register: user}
    - {group: {name: app, state: absent}, register: group}
    - cron: {name: tidy, user: app, state: absent}
    - assert: {that: group is not changed}
  check: test -z "$(getent group app)" -a ! -e /home/app

- name: a-directorys-membership-is-left-alone
  why: A stand-in for getent lists the user in a group that /etc/group lacks.
  setup: |
    useradd -m app
    printf '%s\n' '#!/bin/sh' '[ "$2" != group ] || echo remote:x:7000:app' 'exec /usr/bin/getent "$@"' | install /dev/stdin /usr/local/bin/getent
  tasks: |
    - user: {name: app, groups: [remote, adm], append: true}
  check: test "$(id -Gn app)" = 'app adm'

- name: a-umask-is-a-number
  tasks: |
    - user: {name: ops, umask: u=rwx}
  first: failed
  says: must be octal

- name: known-hosts-gain-a-second-name
  setup: echo 'web ssh-ed25519 AAAA' >/srv/known
  tasks: |
    - known_hosts: {name: web, key: "web,192.0.2.1 ssh-ed25519 AAAA", path: /srv/known}
  check: grep -x 'web,192.0.2.1 ssh-ed25519 AAAA' /srv/known

- name: a-sudo-rule-belongs-to-root
  tasks: |
    - sudoers: {name: backup, user: backup, commands: /bin/true}
  check: sudo -u backup sudo -n /bin/true
  drift: chown backup /etc/sudoers.d/backup

- name: a-pam-control-is-one-word
  setup: echo 'auth pam_odd.so' >/etc/pam.d/app
  tasks: |
    - pamd: {name: app, type: auth, control: "", module_path: pam_odd.so, new_control: optional}
  first: failed
  says: must be one word
