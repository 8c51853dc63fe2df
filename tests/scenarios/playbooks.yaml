- name: undefined-variable-stops-the-host
  why: An undefined variable, even one reached through another, fails its task by name instead of becoming empty text; later tasks do not run.
  setup: |
    mkdir /srv/data
    touch /srv/data/precious
  tasks: |
    - file: {path: "{{ target }}", state: absent}
      vars: {target: "/srv/data/{{ relese_name }}", release_name: old}
    - copy: {dest: /srv/later, content: x}
  first: failed
  predictable: true
  says: relese_name.{0,40}undefined|undefined.{0,60}relese_name
  check: |
    test -e /srv/data/precious
    test ! -e /srv/later

- name: stale-through-a-symlink
  why: A link is pointed at a new release, and then two paths name one file; no edit may be skipped, lost or doubled.
  setup: |
    cd /srv
    mkdir r1 r2
    printf 'port=2\n' >r1/conf
    printf 'port=1\n' >r2/conf
    chmod 600 r1/conf
    ln -s r1 current
  tasks: |
    - file: {path: /srv/current, src: r2, state: link}
    - lineinfile: {path: /srv/current/conf, regexp: ^port=, line: port=2}
    - lineinfile: {path: /srv/r2/conf, line: debug=no}
    - lineinfile: {path: /srv/current/conf, line: debug=no}
      register: again
    - lineinfile: {path: /srv/current/conf, line: user=app}
    - file: {path: /srv/current/conf, mode: "0600"}
    - copy: {dest: /srv/out, content: "{{ again.changed }}\n"}
  check: |
    test "$(readlink /srv/current) $(stat -c %a /srv/r2/conf)" = 'r2 600'
    test "$(xargs </srv/r2/conf)" = 'port=2 debug=no user=app'
    test "$(cat /srv/r1/conf) $(cat /srv/out)" = 'port=2 False'

- name: stale-when-a-later-task-undoes-an-earlier-one
  why: The second task of each pair asks for the state the host began in, so it looks like nothing to do until the first has run.
  setup: |
    mkdir -p /srv/cache
    echo same >/srv/cache/index
    touch /srv/cache/old
    iptables -A INPUT -p tcp --dport 81 -j ACCEPT
    iptables -A INPUT -p tcp --dport 82 -j ACCEPT
  tasks: |
    - stat: {path: /srv/done}
      register: done
    - when: not done.stat.exists
      block:
        - copy: {dest: /srv/lock, content: x}
        - file: {path: /srv/cache, state: absent}
        - file: {path: /srv/cache, state: directory}
        - copy: {dest: /srv/cache/index, content: "same\n"}
        - iptables: {chain: INPUT, protocol: tcp, destination_port: "81", jump: ACCEPT, state: "{{ item }}"}
          loop: [absent, present]
        - file: {path: /srv/lock, state: absent}
        - copy: {dest: /srv/done, content: x}
  check: |
    test "$(ls /srv/cache) $(cat /srv/cache/index)" = 'index same'
    test ! -e /srv/lock
    test "$(iptables -S INPUT | grep -o 'dport 8.' | xargs)" = 'dport 82 dport 81'
  drift: |
    rm /srv/done
