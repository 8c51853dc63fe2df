- name: a-crontab-keeps-what-is-not-ours
  suites: [bookworm, trixie]
  setup: |
    printf '%s\n' 'MAILTO=root' '1 1 * * * by-hand' '#Ansible: old' '2 2 * * * old' | crontab -u ops -
    printf '%s\n' '#Ansible: last' '1 1 * * * root true' >/etc/cron.d/emptied
  tasks: |
    - cron: {name: old, user: ops, state: absent}
    - cron: {name: PATH, env: true, job: /bin, user: ops, insertafter: MAILTO}
    - cron: {name: boot, special_time: reboot, job: "echo 'up' $HOME", user: ops, disabled: true}
    - cron: {name: own, job: one, hour: 5}
    - cron: {name: own too, job: two, user: root}
    - cron: {name: last, cron_file: emptied, state: absent}
  check: |
    crontab -lu ops | diff - <(printf '%s\n' MAILTO=root 'PATH="/bin"' '1 1 * * * by-hand' '#Ansible: boot' "#@reboot echo 'up' \$HOME")
    crontab -l | diff - <(printf '%s\n' '#Ansible: own' '* 5 * * * one' '#Ansible: own too' '* * * * * two')
    test ! -e /etc/cron.d/emptied
  drift: |
    crontab -r

- name: sysctl-sets-the-running-value
  setup: |
    printf '%s\n' 'net/ipv4/ip_forward = 0' '; kept' 'net.ipv4.ip_forward=0' >/etc/sysctl.conf
  tasks: |
    - sysctl: {name: net.ipv4.ip_forward, value: true}
    - sysctl: {name: net.ipv4.ip_default_ttl, value: 99, sysctl_file: /etc/sysctl.d/ttl.conf, reload: false, sysctl_set: true}
    - sysctl: {name: no.such.key, value: 1, sysctl_file: /etc/sysctl.d/odd.conf, ignoreerrors: true}
  check: |
    printf '%s\n' net.ipv4.ip_forward=1 '; kept' | diff - /etc/sysctl.conf
    test "$(sysctl -n net.ipv4.ip_forward net.ipv4.ip_default_ttl | xargs) $(cat /etc/sysctl.d/odd.conf)" = '1 99 no.such.key=1'
  drift: |
    sysctl -qw net.ipv4.ip_forward=0

- name: a-refused-value-stays-out-of-the-file
  tasks: |
    - sysctl: {name: net.ipv4.ip_default_ttl, value: many}
  first: failed
  says: refuses 'many'

- name: mounts
  setup: |
    mkdir /mnt/old /mnt/grown; mount -t tmpfs none /mnt/old; mount -t tmpfs -o size=1m tmpfs /mnt/grown
    printf '%s\n' '# kept' 'none /mnt/old tmpfs defaults' 'tmpfs  /mnt/grown/ tmpfs size=1m 0 0' '/a none swap sw 0 0' >/etc/fstab
  tasks: |
    - mount: {path: /mnt/a b, src: tmpfs, fstype: tmpfs, opts: noexec, state: mounted}
    - copy: {dest: /mnt/a b/inside, content: x}
    - mount: {path: /mnt/grown, src: tmpfs, fstype: tmpfs, opts: size=2m, state: mounted}
    - mount: {path: /mnt/old, state: absent}
    - mount: {path: none, src: /b, fstype: swap, opts: sw, boot: false, state: present}
  check: |
    diff /etc/fstab <(printf '%s\n' '# kept' 'tmpfs /mnt/grown tmpfs size=2m 0 0' '/a none swap sw 0 0' \
      'tmpfs /mnt/a\040b tmpfs noexec 0 0' '/b none swap sw,noauto 0 0')
    findmnt -no OPTIONS -T '/mnt/a b/inside' | grep noexec; findmnt -no OPTIONS /mnt/grown | grep size=2048k
    test ! -e /mnt/old
  drift: |
    umount '/mnt/a b'

- name: what-cannot-be-mounted-stays-out-of-fstab
  tasks: |
    - mount: {path: /mnt, src: tmpfs, fstype: tmpfs, opts: nonsense, state: mounted}
  first: failed
  says: mount

- name: name-zone-and-locale
  suites: [bookworm, trixie]
  setup: |
    echo Etc/UTC >/etc/timezone; echo '127.0.1.1 web.example web' >>/etc/hosts
  tasks: |
    - hostname: {name: web.example}
    - assert: {that: ansible_hostname == 'web'}
    - timezone: {name: Europe/Oslo, hwclock: local}
    - locale_gen: {name: nb_NO}
  check: |
    test "$(hostname) $(cat /etc/hostname /etc/timezone | xargs) $(date -d @0 +%H)" = 'web.example web.example Europe/Oslo 01'
    test "$(tail -n 1 /etc/adjtime)" = LOCAL; locale -a | grep -x nb_NO
  drift: |
    hostname localhost

- name: an-unknown-zone-is-an-error
  tasks: |
    - timezone: {name: Europe}
  first: failed
  says: no time zone Europe

- name: alternatives
  setup: |
    update-alternatives --install /usr/local/bin/tool tool /bin/true 90 --slave /srv/manual tool.1 /etc/passwd
    update-alternatives --install /usr/local/bin/tool tool /bin/ls 10
  tasks: |
    - alternatives: {name: tool, path: /bin/false, subcommands: [{name: tool.1, link: /srv/manual, path: /etc/group}]}
    - alternatives: {name: tool, path: /bin/true, priority: 80, state: present}
    - alternatives: {name: tool, path: /bin/ls, state: absent}
    - alternatives: {name: other, link: /srv/other, path: /bin/cat, state: auto}
  check: |
    test "$(realpath /usr/local/bin/tool /srv/manual /srv/other | xargs)" = '/usr/bin/false /etc/group /usr/bin/cat'
    test "$(update-alternatives --query tool | grep -e ^Priority -e ^Status -e passwd | xargs)" = 'Status: manual Priority: 50 Priority: 80 tool.1 /etc/passwd'
  drift: |
    update-alternatives --auto tool

- name: modules-at-boot
  why: The hosts share this machine's kernel, so /proc/modules and modprobe are stand-ins.
  setup: |
    mkdir -p /etc/modules-load.d /etc/modprobe.d; echo old_one >/etc/modules-load.d/site.conf; echo 'options new-one a=0' >/etc/modprobe.d/site.conf
    printf '%s\n' '#!/bin/sh' 'case $1 in -nv) [ -e /srv/loaded ] || echo insmod ;; *) echo "$*" >/srv/loaded ;; esac' | install /dev/stdin /usr/local/bin/modprobe
    ln -sf /usr/local/bin/modprobe /usr/sbin/modprobe
  tasks: |
    - modprobe: {name: new-one, params: a=1 b=2, persistent: present}
    - modprobe: {name: old-one, state: absent, persistent: absent}
  check: |
    test "$(cat /srv/loaded /etc/modules-load.d/{new-one,site}.conf /etc/modprobe.d/{new-one,site}.conf | xargs -d '\n' echo)" = \
      '-- new-one a=1 b=2 new-one #old_one options new-one a=1 b=2 #options new-one a=0'
  drift: |
    rm /srv/loaded

- name: a-shell-reads-the-arguments-of-a-script
  files:
    files/print them.sh: |
      #!/bin/sh
      printf '%s|' "$@"
  tasks: |
    - script: {cmd: '"print them.sh" $HOME ''$HOME'' | tr a-z A-Z >/srv/out', creates: /srv/out}
  check: grep -xF '/ROOT|$HOME|' /srv/out

- name: script-and-raw
  files:
    files/greet.sh: |
      #!/bin/sh
      printf '%s|' "$PWD" "$@" "$WHO" >greeting; echo done
  tasks: |
    - script: greet.sh 'a b' c chdir=/srv creates=/srv/greeting
      environment: {WHO: me}
      register: greeted
    - assert: {that: "greeted is not changed or greeted.stdout_lines == ['done']"}
    - raw: echo $((6 * 7))
      changed_when: false
      register: answer
    - assert: {that: "answer.stdout_lines == ['42']"}
  check: |
    test "$(cat /srv/greeting)" = '/srv|a b|c|me|'
    test -z "$(find /root /tmp -name '.push.*')"

- name: a-nameless-job-is-taken-over
  setup: |
    printf '%s\n' '#Ansible: other' '0 1 * * * tidy' '0 1 * * * tidy' '0 2 * * * last' | crontab -
  tasks: |
    - cron: {name: tidy, minute: 0, hour: 1, job: tidy}
  check: |
    crontab -l | diff - <(printf '%s\n' '#Ansible: other' '0 1 * * * tidy' '#Ansible: tidy' '0 1 * * * tidy' '0 2 * * * last')

- name: values-that-the-kernel-respells
  tasks: |
    - sysctl: {name: net.ipv4.ip_local_reserved_ports, value: "8081,80,8080"}
    - sysctl: {name: net.ipv4.ip_local_port_range, value: 20000}
  check: test "$(sysctl -n net.ipv4.ip_local_reserved_ports net.ipv4.ip_local_port_range | xargs)" = '80,8080-8081 20000 60999'
  drift: sysctl -qw net.ipv4.ip_local_reserved_ports=80

- name: another-source-is-mounted-anew
  why: A remount would succeed and leave the old source in place.
  suites: [bookworm, trixie]
  setup: |
    mkdir /srv/old /srv/new /mnt/data; touch /srv/new/here; echo '/srv/old /mnt/data none bind' >/etc/fstab; mount /mnt/data
  tasks: |
    - mount: {path: /mnt/data, src: /srv/new, fstype: none, opts: bind, state: mounted}
  check: test -e /mnt/data/here -a "$(findmnt -n /mnt/data | wc -l)" = 1

- name: a-source-that-fails-leaves-the-old-one-mounted
  setup: |
    mkdir /srv/old /mnt/data; touch /srv/old/here; echo '/srv/old /mnt/data none bind' >/etc/fstab; mount /mnt/data
  tasks: |
    - mount: {path: /mnt/data, src: /srv/none, fstype: none, opts: bind, state: mounted}
  first: failed
  says: /srv/none
  check: test -e /mnt/data/here

- name: a-wrong-option-does-not-empty-a-tmpfs
  setup: mount -t tmpfs tmpfs /mnt; touch /mnt/here
  tasks: |
    - mount: {path: /mnt, src: tmpfs, fstype: tmpfs, opts: nonsense, state: mounted}
  first: failed
  says: mount
  check: test -e /mnt/here

- name: an-ephemeral-mount-leaves-another-alone
  setup: mount -t tmpfs tmpfs /mnt
  tasks: |
    - mount: {path: /mnt, src: tmpfs, fstype: tmpfs, opts: size=1m, state: ephemeral}
    - mount: {path: /mnt, src: /srv, fstype: none, opts: bind, state: ephemeral}
  first: failed
  says: something else is mounted
  check: findmnt -no OPTIONS /mnt | grep size=1024k

- name: a-new-locale-keeps-the-others
  setup: localedef -i sv_SE -f ISO-8859-1 sv_SE
  tasks: |
    - locale_gen: {name: [sv_SE, nb_NO]}
  check: test "$(locale -a | grep -cx -e sv_SE -e nb_NO)" = 2

- name: the-first-name-in-the-file-counts
  setup: printf '%s\n' old h1 >/etc/hostname
  tasks: |
    - hostname: {name: h1}
  check: test "$(cat /etc/hostname)" = h1

- name: options-may-stand-on-several-lines
  setup: |
    mkdir -p /etc/modules-load.d /etc/modprobe.d; echo new_one >/etc/modules-load.d/site.conf
    printf 'options new-one %s\n' b=2 a=1 >/etc/modprobe.d/site.conf; ln -s /bin/true /usr/local/bin/modprobe
  tasks: |
    - modprobe: {name: new-one, params: a=1 b=2, persistent: present}
  first: ok

- name: a-module-that-is-barred-does-not-converge
  why: The stand-in does what modprobe does under `install new-one /bin/true`.
  setup: |
    printf '%s\n' '#!/bin/sh' '[ "$1" != -nv ] || echo install /bin/true' | install /dev/stdin /usr/local/bin/modprobe
  tasks: |
    - modprobe: {name: new-one}
  first: failed
  says: does not converge
