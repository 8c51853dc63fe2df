# The playbook language and the system modules. Here ansible-core 2.19 is the reference.
# Scenarios named stale-* fail on an engine that reads state ahead and trusts it after an earlier task has changed it.

- name: yaml-1-1-and-free-form-arguments
  why: Playbooks are YAML 1.1, where yes is a boolean and 0640 is octal, and older ones give arguments as key=value text.
  playbook: |
    - hosts: all
      become: yes
      gather_facts: no
      vars:
        flags: [yes, No, on, OFF, y, "yes", ~]
        numbers: [0644, 0x1F, 1_000, 1:30, 1.10, 1e3, 089]
        base: &base {owner: daemon, group: daemon, mode: 0640}
        spaced: two words mode=0777
      tasks:
        - copy:
            <<: *base
            group: adm
            dest: /srv/out
            content: |
              flags {{ flags | to_json }}
              numbers {{ numbers | to_json }}
        - copy: {dest: /srv/decimal, content: x, mode: 420}
        - copy: {dest: /srv/quoted, content: x, mode: "750"}
        - copy: {dest: /srv/templated, content: x, mode: "{{ base.mode }}"}
        - copy: dest="/srv/with space" content='a=1 "b"\n' mode=600 force=yes
        - copy: mode=0604 dest=/srv/value content={{ spaced }}
        - action: file path=/srv/dir state=directory
          args: {mode: "u=rwx,g=rx,o="}
  check: |
    cd /srv
    diff - out <<'END'
    flags [true, false, true, false, "y", "yes", null]
    numbers [420, 31, 1000, 90, 1.1, "1e3", "089"]
    END
    test "$(stat -c %U:%G out)" = daemon:adm
    test "$(stat -c %a out decimal quoted templated 'with space' value dir | xargs)" = '640 644 750 640 600 604 750'
    printf 'a=1 "b"\n' | cmp - 'with space'
    printf 'two words mode=0777' | cmp - value

- name: native-types-lazy-variables-and-omit
  why: A lone expression keeps its type, variables are evaluated where they are used, and omit drops an argument.
  setup: |
    install -m 604 /dev/null /srv/kept
    install -m 604 /dev/null /srv/set
  playbook: |
    - hosts: all
      become: true
      gather_facts: false
      vars:
        url: "http://{{ site.host }}:{{ site.port }}/{{ stage }}"
        site: {host: "{{ stage }}.example", port: "{{ base_port + 1 }}"}
        base_port: 8000
        stage: test
        never_used: "{{ no_such_variable }}"
        ports: "{{ [80, 443] + [site.port] }}"
        digits: "{{ '007' }}"
        joined: "{{ 1 }}{{ 2 }}"
        enabled: "{{ base_port > 10 }}"
      tasks:
        - set_fact: {frozen: "{{ url }}"}
        - set_fact: {stage: live}
        - file: {path: "/srv/{{ item.name }}", mode: "{{ item.mode | default(omit) }}", owner: "{{ who }}"}
          vars: {who: "{{ item.owner | default(omit) }}"}
          loop: [{name: kept}, {name: set, mode: "0640", owner: daemon}]
        - copy:
            dest: /srv/out
            content: |
              frozen {{ frozen }}
              lazy {{ url }}
              types {{ [ports, digits, joined, enabled] | to_json }}
              printed {{ enabled }} {{ ['a', 1, true, none] }} {{ {'k': 'v'} }} {{ 6 / 2 }} {{ -7 // 2 }}
              fallback {{ missing.a.b | default('deep') }} {{ never_used | default('indirect') }} {{ '' | default('empty', true) }}
              bool {{ ['yes', 'False', 'on', '0', 1] | map('bool') | list | to_json }}
              int {{ '12' | int + 1 }} {{ 'abc' | int }} {{ '3.9' | int }}
        - copy: {dest: /srv/data.json, content: "{{ site }}"}
  check: |
    diff - /srv/out <<'END'
    frozen http://test.example:8001/test
    lazy http://live.example:8001/live
    types [[80, 443, 8001], "007", "12", true]
    printed True ['a', 1, True, None] {'k': 'v'} 3.0 -4
    fallback deep indirect empty
    bool [true, false, true, false, true]
    int 13 0 3
    END
    test "$(cat /srv/data.json)" = '{"host": "live.example", "port": 8001}'
    test "$(stat -c %a:%U /srv/kept /srv/set | xargs)" = '604:root 640:daemon'

- name: variable-precedence
  why: Each variable is set at two neighbouring levels and the higher one wins; dictionaries are replaced, not merged.
  files:
    roles/r/defaults/main.yml: "{a: defaults, b: defaults, map: {x: 1, y: 2}}"
    group_vars/all.yml: "{b: all, c: all, map: {x: 9}}"
    group_vars/fleet/one.yml: "{c: group, d: group}"
    host_vars/h1.yml: "{d: host, e: host}"
    extra.yml: "{f: vars_files, g: vars_files}"
    roles/r/vars/main.yml: "{g: role_vars, h: role_vars}"
    roles/r/vars/more.yml: "{j: include_vars, k: include_vars}"
    roles/r/tasks/main.yml: |
      - set_fact: {k: set_fact, l: set_fact}
      - include_vars: more.yml
      - vars: {h: block, i: block}
        block:
          - vars: {i: task, j: task}
            copy:
              dest: /srv/out
              content: "{{ [a, b, c, d, e, f, g, h, i, j, k, l] | join(' ') }} {{ map | to_json }}\n"
  playbook: |
    - hosts: all
      become: true
      gather_facts: false
      vars: {e: play, f: play}
      vars_files: [extra.yml]
      roles:
        - {role: r, l: role_param}
  check: |
    echo 'defaults all group host play vars_files role_vars block task include_vars set_fact role_param {"x": 9}' | diff - /srv/out

- name: loops-and-loop-control
  why: with_items flattens one level and loop does not; the other with_ forms and loop_control shape the item.
  playbook: |
    - hosts: all
      become: true
      gather_facts: false
      vars:
        seen: []
        people: [{name: ann, keys: [k1, k2]}, {name: ben}]
      tasks:
        - set_fact: {seen: "{{ seen + ['items ' ~ item | to_json] }}"}
          with_items: [[1, [2]], 3]
        - set_fact: {seen: "{{ seen + ['loop ' ~ item | to_json] }}"}
          loop: [[1, [2]], 3]
        - set_fact: {seen: "{{ seen + ['single ' ~ item] }}"}
          with_items: word
        - set_fact: {seen: "{{ seen + ['dict ' ~ item.key ~ item.value] }}"}
          with_dict: {z: 1, a: 2}
        - set_fact: {seen: "{{ seen + ['sub ' ~ item.0.name ~ ' ' ~ item.1] }}"}
          with_subelements: ["{{ people }}", keys, {skip_missing: true}]
        - set_fact: {seen: "{{ seen + ['seq ' ~ item | to_json] }}"}
          with_sequence: start=8 end=10 stride=2 format=n%02d
        - set_fact: {seen: "{{ seen + ['control %s %d %s' % (fruit, n, ansible_loop.last)] }}"}
          loop: [fig, kiwi, plum]
          when: fruit != 'kiwi'
          loop_control: {loop_var: fruit, index_var: n, extended: true, label: "{{ n }}"}
        - fail:
          loop: []
        - copy:
            dest: /srv/out
            content: |
              {% for line in seen %}
              {{ line }}
              {% endfor %}
              leaked {{ item is defined or fruit is defined }}
  check: |
    diff - /srv/out <<'END'
    items 1
    items [2]
    items 3
    loop [1, [2]]
    loop 3
    single word
    dict z1
    dict a2
    sub ann k1
    sub ann k2
    seq "n08"
    seq "n10"
    control fig 0 False
    control plum 2 True
    leaked False
    END

- name: register-in-loops-and-skipped-results
  why: A skipped task still overwrites its register, a loop registers one result per item, and a when list stops at the first false entry.
  playbook: |
    - hosts: all
      become: true
      gather_facts: false
      tasks:
        - command: echo {{ item }}
          loop: [a, b, c]
          when: item != 'b'
          register: looped
          changed_when: false
          check_mode: false
        - debug: {msg: first}
          register: reused
        - command: echo never
          when: [nothing is defined, nothing.deep == 1]
          register: reused
        - command: echo never
          loop: []
          register: empty
        - command: echo never
          loop: "{{ nothing }}"
          when: nothing is defined
        - copy: {dest: "/srv/item-{{ item.item }}", content: "{{ item.stdout }}"}
          loop: "{{ looped.results }}"
          when:
            - item is not skipped
            - item.rc == 0
        - copy:
            dest: /srv/out
            content: |
              items {{ looped.results | map(attribute='item') | join }}
              skipped {{ looped.results | select('skipped') | map(attribute='item') | join }}
              whole {{ looped is changed }} {{ looped is skipped }} {{ looped.stdout is defined }}
              reused {{ reused is skipped }} {{ reused.changed }} {{ reused is succeeded }} {{ reused.msg is defined }}
              empty {{ empty is skipped }} {{ empty.results | length }}
  check: |
    diff - /srv/out <<'END'
    items abc
    skipped b
    whole False False False
    reused True False True False
    empty True 0
    END
    test "$(cat /srv/item-*)" = ac

- name: block-rescue-always-failed-when-and-until
  why: Failure is whatever failed_when says, until repeats a task, and a rescued block lets the play go on.
  predictable: false
  playbook: |
    - hosts: all
      become: true
      gather_facts: false
      tasks:
        - shell: exit 3
          register: tolerated
          failed_when: [tolerated.rc != 0, tolerated.rc != 3]
          changed_when: tolerated.rc == 0
        - shell: echo x >>/srv/tries; wc -l </srv/tries
          args: {creates: /srv/out}
          register: tries
          until: tries.stdout == '3' or tries is not changed
          retries: 5
          delay: 0
        - block:
            - name: the breaking step
              command: echo BAD
              register: said
              changed_when: false
              failed_when: "'BAD' in said.stdout"
            - copy: {dest: /srv/unreached, content: x}
          rescue:
            - set_fact: {trail: "rescue({{ ansible_failed_task.name }}, {{ ansible_failed_result.rc }}, {{ said is failed }})"}
          always:
            - set_fact: {trail: "{{ trail }} always"}
        - block:
            - command: /bin/false
              register: ignored
              changed_when: false
              ignore_errors: true
          rescue:
            - set_fact: {trail: wrongly rescued}
        - copy:
            dest: /srv/out
            content: "{{ trail }} {{ tolerated is failed }} {{ ignored is failed }}\n"
  check: |
    echo 'rescue(the breaking step, 0, True) always False True' | diff - /srv/out
    test "$(wc -l </srv/tries)" = 3
    test ! -e /srv/unreached

- name: handlers-order-listen-and-flush
  why: Handlers run once per flush, in the order they are defined, and only after a change.
  setup: |
    printf same >/srv/same
  playbook: |
    - hosts: all
      become: true
      gather_facts: false
      handlers:
        - {name: first, shell: echo first >>/srv/log}
        - {name: second, shell: echo second >>/srv/log, listen: web changed}
        - {name: third, shell: echo third >>/srv/log, listen: [web changed, other]}
        - {name: unused, shell: echo unused >>/srv/log}
      tasks:
        - copy: {dest: "/srv/{{ item }}", content: x}
          loop: [a, b]
          notify: [third, web changed, first]
        - copy: {dest: /srv/same, content: same}
          notify: unused
        - shell: echo before >>/srv/log
          args: {creates: /srv/c}
        - meta: flush_handlers
        - shell: echo after >>/srv/log
          args: {creates: /srv/c}
        - copy: {dest: /srv/c, content: x}
          notify: first
  check: |
    test "$(xargs </srv/log)" = 'before first second third after first'

- name: import-versus-include
  why: A condition on an import or a block is tested again for every task; on an include it is tested once.
  files:
    steps.yml: |
      - set_fact: {"{{ kind }}_started": true}
      - copy: {dest: "/srv/{{ kind }}", content: x}
    each-dir.yml: |
      - copy: {dest: "/srv/{{ outer }}-{{ item }}", content: x}
        loop: [1, 2]
  playbook: |
    - hosts: all
      become: true
      gather_facts: false
      tasks:
        - import_tasks: steps.yml
          vars: {kind: imported}
          when: imported_started is not defined
        - include_tasks: steps.yml
          vars: {kind: included}
          when: included_started is not defined
        - when: block_started is not defined
          block:
            - set_fact: {block_started: true}
            - copy: {dest: /srv/block, content: x}
        - include_tasks: no-such-file.yml
          when: false
        - set_fact: {which: dir}
        - include_tasks: "each-{{ which }}.yml"
          loop: [a, b]
          loop_control: {loop_var: outer}
        - copy: {dest: "/srv/leak-{{ kind is defined }}", content: x}
  check: |
    test "$(ls /srv | xargs)" = 'a-1 a-2 b-1 b-2 included leak-False'

- name: role-dependencies-and-parameters
  why: A dependency runs first and once per set of parameters; a role finds its own files, and include_role keeps its variables private.
  files:
    roles/base/defaults/main.yml: "flavour: plain"
    roles/base/tasks/main.yml: |
      - set_fact: {trail: "{{ trail + ['base:' ~ flavour] }}"}
    roles/web/meta/main.yml: "dependencies: [base]"
    roles/web/defaults/main.yml: "web_port: 80"
    roles/web/templates/site.j2: "{{ role_name }} {{ web_port }}\n"
    roles/web/tasks/main.yml: |
      - set_fact: {trail: "{{ trail + ['web:' ~ web_port] }}"}
      - template: {src: site.j2, dest: "/srv/site-{{ web_port }}"}
    roles/db/meta/main.yml: "dependencies: [base, {role: base, flavour: spicy}]"
    roles/db/tasks/main.yml: |
      - set_fact: {trail: "{{ trail + ['db'] }}"}
    roles/tool/defaults/main.yml: "tool_secret: 1"
    roles/tool/tasks/extra.yml: |
      - set_fact: {trail: "{{ trail + ['tool'] }}"}
    templates/site.j2: "the playbook's template, not the role's\n"
  playbook: |
    - hosts: all
      become: true
      gather_facts: false
      tasks:
        - include_role: {name: tool, tasks_from: extra}
      post_tasks:
        - copy: {dest: /srv/out, content: "{{ trail | join(' ') }} {{ web_port }} {{ tool_secret is defined }}\n"}
      roles: [web, db, web, {role: web, web_port: 81}]
      pre_tasks:
        - set_fact: {trail: [pre]}
  check: |
    echo 'pre base:plain web:80 base:spicy db web:81 tool 80 False' | diff - /srv/out
    test "$(cat /srv/site-80 /srv/site-81 | xargs)" = 'web 80 web 81'

- name: template-whitespace-and-final-newline
  why: trim_blocks is on, lstrip_blocks is off, final newlines are kept, and a file that differs by one byte restarts a service.
  files:
    templates/main.j2: |
      {{ ansible_managed | comment }}
      {% for name in names %}
        {% if loop.first %}
      first {{ name }}
        {% endif %}
      {% endfor %}
      inline {% if true %}yes{% endif %}
      joined
      {# a comment #}
      none [{{ nothing }}] [{{ 'x' if false }}] <&>
      {% raw %}{{ kept }}{% endraw %}

      end
    templates/header.j2: |
      #jinja2: lstrip_blocks: True
        {% if true %}
        body
        {% endif %}
    templates/bare.j2: |-
      {{ names | join('\n') }}
    templates/two.j2: "{{ 1 }}\n\n"
  playbook: |
    - hosts: all
      become: true
      gather_facts: false
      vars: {names: [a, b], nothing: null}
      tasks:
        - template: {src: "{{ item }}.j2", dest: "/srv/{{ item }}"}
          loop: [main, header, bare, two]
  check: |
    diff - /srv/main <<'END'
    #
    # Ansible managed
    #
      first a
        inline yesjoined
    none [] [] <&>
    {{ kept }}
    end
    END
    printf '  body\n' | cmp - /srv/header
    printf 'a\nb' | cmp - /srv/bare
    printf '1\n\n' | cmp - /srv/two

- name: python-regexes-methods-and-filters
  why: Patterns use Python's syntax, with look-around and backreferences; a backslash in an inline expression is literal; strings have Python's methods.
  playbook: |
    - hosts: all
      become: true
      gather_facts: false
      vars:
        conf: {b: 1, a: {x: 1}}
        users: [{name: ann, admin: true}, {name: ben}]
      tasks:
        - copy:
            dest: /srv/out
            content: |
              swap {{ 'web-01' | regex_replace('^(\w+)-(\d+)$', '\2.\1 $1') }}
              named {{ 'k=v' | regex_replace('(?P<key>.)=', '\g<key>:') }}
              around {{ 'a.conf b.bak c.conf' | regex_findall('\w+\.(?!bak)\w+') | join(',') }} {{ 'port=22' | regex_search('(?<==)\d+') }}
              backslash {{ ['a', 'b'] | join('\n') }}
              backref {{ 'aabcc' | regex_replace('(.)\1', '<\1>') }}
              groups {{ 'v1.22' | regex_search('(\d+)\.(\d+)', '\2', '\1') | to_json }} {{ 'x' | regex_search('y') is none }}
              anchor {{ 'abc' is match('b') }} {{ 'abc' is search('b') }} {{ 'abc' is match('ab') }} {{ 'a.b-c' | regex_escape }}
              version {{ '1.10' is version('1.9', '>') }} {{ '12' is version('12.0', '<') }}
              methods {{ ' a  b '.split() | to_json }} {{ 'a:b:c'.split(':', 1)[-1] }} {{ 'abc'.find('z') }} {{ 'abc'.startswith(('x', 'a')) }}
              dict {{ conf.keys() | join }} {{ conf.get('q', 5) }} {{ conf | combine({'a': {'y': 2}}, recursive=true) | to_json }}
              select {{ users | selectattr('admin', 'defined') | map(attribute='name') | first }} {{ (users | length > 1) | ternary('many', 'one') }}
              text {{ "it's" | quote }} {{ '/a/b.c' | dirname }} {{ '/a/b.c' | basename }} {{ 'aGk=' | b64decode }} {{ ['b', 'A', 'a'] | sort | join }}
  check: |
    diff - /srv/out <<'END'
    swap 01.web $1
    named k:v
    around a.conf,c.conf 22
    backslash a\nb
    backref <a>b<c>
    groups ["22", "1"] True
    anchor False True True a\.b\-c
    version True True
    methods ["a", "b"] b:c -1 True
    dict ba 5 {"b": 1, "a": {"x": 1, "y": 2}}
    select ann many
    text 'it'"'"'s' /a b.c hi Aab
    END

- name: facts-become-user-and-environment
  why: Roles pick variables by fact, in both spellings; become_user and environment decide who runs a task and with what.
  setup: |
    useradd -m app
    install -d -o app /srv/app
    ip route add default dev eth0 via "$(ip -4 -o addr show eth0 | awk '{print $4}' | cut -d/ -f1)"
  files:
    vars/Debian.yml: "picked: family"
    vars/default.yml: "picked: default"
  playbook: |
    - hosts: all
      become: true
      environment: {A: play, B: play}
      tasks:
        - include_vars: "{{ item }}"
          with_first_found: ["{{ ansible_distribution }}-0.yml", "{{ ansible_facts['os_family'] }}.yml", default.yml]
        - copy:
            dest: /srv/out
            content: |
              {{ picked }} {{ ansible_distribution }} {{ ansible_facts.distribution_major_version | to_json }} {{ ansible_distribution_release }}
              {{ ansible_hostname }} {{ ansible_architecture }} {{ ansible_kernel }} {{ ansible_system }} {{ ansible_pkg_mgr }} {{ ansible_user_id }}
              {{ ansible_default_ipv4.address }} {{ ansible_default_ipv4.interface }} {{ ansible_selinux.status }} {{ ansible_service_mgr == 'systemd' }}
        - become_user: app
          block:
            - shell: echo "$(id -un) $HOME $A $B $C" >who
              args: {chdir: /srv/app, creates: who}
              environment: {B: "it's $HOME; `id`", C: 7}
            - copy: {dest: ~/own, content: x}
  check: |
    . /etc/os-release
    diff - /srv/out <<END
    family Debian "$VERSION_ID" $VERSION_CODENAME
    h1 $(uname -m) $(uname -r) Linux apt root
    $(ip -4 -o addr show eth0 | awk '{print $4}' | cut -d/ -f1) eth0 disabled False
    END
    diff - /srv/app/who <<'END'
    app /home/app play it's $HOME; `id` 7
    END
    test "$(stat -c %U /home/app/own)" = app

- name: inventory-delegate-to-and-run-once
  why: Three inventory names reach one machine. run_once shares its result, and a delegated task logs in as the delegate but keeps the variables of its own host.
  files:
    hosts.ini: |
      [web]
      h1 weight=5
      h2 weight=7
      [db]
      store ansible_user=root weight=0
      [site:children]
      web
      db
      [all:vars]
      ansible_host=198.18.1.2
      ansible_user=ops
      ansible_ssh_private_key_file=key
      ansible_python_interpreter=/usr/bin/python3
      ansible_ssh_common_args=-o UserKnownHostsFile=known_hosts
  setup: |
    chmod 777 /srv
  playbook: |
    - hosts: site:!db
      gather_facts: false
      tasks:
        - command: echo {{ inventory_hostname }}
          run_once: true
          register: leader
          changed_when: false
          check_mode: false
        - stat: {path: "{{ playbook_dir }}/play.yaml"}
          delegate_to: localhost
          register: here
        - set_fact: {double: "{{ weight * 2 }}"}
        - copy:
            dest: /srv/{{ inventory_hostname }}
            content: "{{ leader.stdout }} {{ weight }} {{ here.stat.exists }} {{ group_names | join(',') }}\n"
          delegate_to: store
        - copy:
            dest: /srv/all
            content: "{{ groups.web | map('extract', hostvars, 'double') | join(' ') }}\n"
          run_once: true
  check: |
    cd /srv
    cat h1 h2 all | diff - <(printf '%s\n' 'h1 5 True site,web' 'h1 7 True site,web' '10 14')
    test "$(stat -c %U h1 h2 all | xargs)" = 'root root ops'

- name: vault-files-and-inline-values
  why: Encrypted variable files, inline values and copied files open with the password file that ansible.cfg names.
  files:
    ansible.cfg: |
      [defaults]
      vault_password_file = vault-pass
    vault-pass: |
      test-only-password
    group_vars/all/vault.yml: |
      $ANSIBLE_VAULT;1.1;AES256
      34656237373861323861373734343434316430363237383830333163626261623364613037326634
      6266306563343861613034643330626430313430353938320a663866656465356664363933333933
      36633330366564396131343236313232353631663837366333326165656630643136646465366464
      3838326561363165630a393865386264393963383164396266376433313032363238333336633831
      38316331353030323839623036333963373035316132386334303435323366393336663062653962
      66396539363338346230386663616535623234393238623864623961333132663132653236646134
      36633139356231623462376365323263643562373236656430313236336138646435626165613032
      39373761616431343330363632323230373864323361656131666231303736376165363863373836
      6561
    host_vars/h1.yml: |
      api_token: !vault |
                $ANSIBLE_VAULT;1.1;AES256
                63326238653032616632636536333632363033623866386166363861333431336465653366386432
                3632326465356434343930353565356434666232613135350a346130643330343739663130383539
                36386637363839326365366331653031636363326431343631636662626433643032306464323662
                6538363164313733300a613338623263663839356239316464383632666234333438653635303936
                3865
    files/secret.txt: |
      $ANSIBLE_VAULT;1.1;AES256
      65643662623733336261643437356435373963303131643464393134653461333063386534356261
      3138306161313561306233636361646432643631633236370a363230363466343031643964666134
      63653339636434386662636665363238366634343833383735343964613962323161346434333738
      3131303634633565380a643533663633636138363233616664383538313036643537333730666332
      36363865666334643565313738366262313837313261613138363332386236613233
  tasks: |
    - copy: {dest: /srv/out, content: "{{ db_url }} {{ api_token | upper }} {{ api_token | length }}\n", mode: "0600"}
      no_log: true
    - copy: {src: secret.txt, dest: /srv/secret.txt}
  check: |
    echo 'db://app:s3 cret@h1 TOK-0042 8' | diff - /srv/out
    printf 'line one\n{{ not a template }}\n' | diff - /srv/secret.txt
  drift: |
    echo other >/srv/secret.txt

- name: text-from-a-host-is-never-a-template
  why: Braces that come back from a host stay text through variables, filters, loops and templates, or the host could run code on the controller.
  setup: |
    echo '{{ 6 * 7 }} {% if true %}x{% endif %} {{ private }}' >/srv/input
  files:
    templates/t.j2: "{{ wrapped }}\n"
  playbook: |
    - hosts: all
      become: true
      gather_facts: false
      vars:
        private: controller-only
        wrapped: "<{{ saved }}>"
        literal: !unsafe "{{ private }}"
      tasks:
        - command: cat /srv/input
          register: got
          changed_when: false
          check_mode: false
        - slurp: {src: /srv/input}
          register: slurped
        - set_fact: {saved: "{{ got.stdout | trim }}"}
        - template: {src: t.j2, dest: /srv/1}
        - copy: {dest: /srv/2, content: "<{{ item }}>\n"}
          loop: "{{ got.stdout_lines }}"
        - copy: {dest: /srv/3, content: "<{{ decoded }}>\n"}
          vars: {decoded: "{{ slurped.content | b64decode | trim }}"}
        - copy: {dest: /srv/4, content: "{{ literal }}\n"}
  check: |
    for n in 1 2 3; do echo "<$(cat /srv/input)>" | diff - /srv/$n; done
    echo '{{ private }}' | diff - /srv/4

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

- name: stale-after-a-command-that-claims-no-change
  why: Everything is right when the play starts; a command marked changed_when false then breaks it, and the later tasks must notice.
  predictable: false
  setup: |
    echo good >/srv/conf
    install -m 640 /dev/null /srv/key
    mkdir /srv/share
    setfacl -m u:daemon:rx /srv/share
    iptables -A INPUT -p tcp --dport 8080 -j ACCEPT
  tasks: |
    - shell: |
        test -e /srv/once && exit
        echo bad >/srv/conf; chmod 666 /srv/key; setfacl -b /srv/share; iptables -F; touch /srv/junk /srv/once
      changed_when: false
    - copy: {dest: /srv/conf, content: "good\n"}
    - file: {path: /srv/key, mode: "0640"}
    - file: {path: /srv/junk, state: absent}
    - ansible.posix.acl: {path: /srv/share, etype: user, entity: daemon, permissions: rx, state: present}
    - iptables: {chain: INPUT, protocol: tcp, destination_port: "8080", jump: ACCEPT}
  check: |
    test "$(cat /srv/conf) $(stat -c %a /srv/key)" = 'good 640'
    test ! -e /srv/junk
    getfacl -p /srv/share | grep -qx user:daemon:r-x
    test "$(iptables -S INPUT | grep -c 8080)" = 1
  drift: |
    rm /srv/once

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

- name: user-group-and-authorized-key
  why: Accounts converge field by field; append keeps other groups, and a key is matched by its body, not its options or comment.
  predictable: false
  setup: |
    useradd -m -G adm,staff old
    useradd -m gone
    install -d -o old -m 700 /home/old/.ssh
    cat >/home/old/.ssh/authorized_keys <<'END'
    ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB old comment
    ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgIC other
    END
    chown old /home/old/.ssh/authorized_keys
  tasks: |
    - group: {name: crew, gid: 4000}
    - user:
        name: app
        uid: 4001
        group: crew
        groups: adm,staff
        comment: App O'Neil
        home: /srv/app
        shell: /bin/sh
        password: "{{ 'test-only' | password_hash('sha512', 'fixedsalt', rounds=5000) }}"
    - user: {name: old, groups: [crew], append: true}
    - user: {name: gone, state: absent, remove: true}
    - ansible.posix.authorized_key:
        user: "{{ item }}"
        key: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB desk
        key_options: no-pty,command="echo a, b"
      loop: [app, old]
  check: |
    test "$(getent passwd app)" = "app:x:4001:4000:App O'Neil:/srv/app:/bin/sh"
    test "$(getent shadow app | cut -d: -f2)" = "$(openssl passwd -6 -salt fixedsalt test-only)"
    test "$(id -Gn app | tr ' ' '\n' | sort | xargs)" = 'adm crew staff'
    test "$(id -Gn old | tr ' ' '\n' | sort | xargs)" = 'adm crew old staff'
    test -z "$(getent passwd gone)"
    test ! -e /home/gone
    test "$(stat -c %U:%a /srv/app/.ssh /srv/app/.ssh/authorized_keys | xargs)" = 'app:700 app:600'
    for home in /srv/app /home/old; do
      test "$(grep -c EBAQEB $home/.ssh/authorized_keys)" = 1
      grep -qx 'no-pty,command="echo a, b" ssh-ed25519 .*AQEB desk' $home/.ssh/authorized_keys
    done
    grep -q ' other$' /home/old/.ssh/authorized_keys
  drift: |
    usermod -s /bin/bash -G adm,staff,audio app

- name: cron-sysctl-unarchive-and-creates
  why: Entries that Ansible wrote earlier are recognised and edited in place; creates takes a glob; an archive is unpacked again only when its files differ.
  setup: |
    mkdir -p /etc/cron.d /srv/unpacked /tmp/src/app-1/bin
    printf '%s\n' '5 5 * * * root by-hand' '#Ansible: backup' '0 1 * * * root old-job' '#Ansible: retired' '0 2 * * * root gone' >/etc/cron.d/site
    printf '%s\n' '# kept' 'net.ipv4.ip_forward = 0' >/etc/sysctl.d/site.conf
    sysctl -qw net.ipv4.ip_forward=0
    echo run >/tmp/src/app-1/bin/run
    chmod 750 /tmp/src/app-1/bin/run
    tar -C /tmp/src -czf /opt/app.tar.gz app-1
    touch /srv/seed-1.done
  tasks: |
    - cron: {name: backup, cron_file: site, user: backup, minute: "*/15", hour: 3, job: "run --all >/dev/null"}
    - cron: {name: retired, cron_file: site, user: root, state: absent}
    - ansible.posix.sysctl: {name: "{{ item.key }}", value: "{{ item.value }}", sysctl_file: /etc/sysctl.d/site.conf}
      with_dict: {net.ipv4.ip_forward: 1, net.ipv4.ip_local_port_range: 20000 50000}
    - unarchive: {src: /opt/app.tar.gz, dest: /srv/unpacked, remote_src: true, extra_opts: [--strip-components=1]}
    - command: touch /srv/wrong creates=/srv/seed-*.done
    - command: touch "a b" $NOT_SET ; chdir=/srv creates="a b"
  check: |
    printf '%s\n' '5 5 * * * root by-hand' '#Ansible: backup' '*/15 3 * * * backup run --all >/dev/null' | diff - /etc/cron.d/site
    printf '%s\n' '# kept' 'net.ipv4.ip_forward=1' 'net.ipv4.ip_local_port_range=20000 50000' | diff - /etc/sysctl.d/site.conf
    test "$(sysctl -n net.ipv4.ip_forward net.ipv4.ip_local_port_range | xargs)" = '1 20000 50000'
    test "$(stat -c %a /srv/unpacked/bin/run) $(cat /srv/unpacked/bin/run)" = '750 run'
    test ! -e /srv/wrong
    ls '/srv/a b' '/srv/;' '/srv/$NOT_SET'
  drift: |
    echo tampered >/srv/unpacked/bin/run

- name: stale-after-a-user-is-created
  why: Creating a user makes a name resolve and fills a home directory, though the task mentions none of the paths that later tasks use.
  predictable: false
  setup: |
    echo 'from the skeleton' >/etc/skel/.apprc
    mkdir /srv/data
  tasks: |
    - user: {name: app}
    - lineinfile: {path: /home/app/.apprc, line: added, create: true}
    - file: {path: /home/app/.bash_logout, state: absent}
    - copy: {dest: /home/app/.profile, content: "only if missing\n", force: false}
    - file: {path: /srv/data, state: directory, owner: app, group: app}
    - ansible.posix.acl: {path: /srv, etype: user, entity: app, permissions: rx, state: present}
  check: |
    printf '%s\n' 'from the skeleton' added | diff - /home/app/.apprc
    test ! -e /home/app/.bash_logout
    cmp /etc/skel/.profile /home/app/.profile
    test "$(stat -c %U:%G /home/app/.apprc /srv/data | xargs)" = 'app:app app:app'
    getfacl -p /srv | grep -qx user:app:r-x

- name: conditions-see-the-connection
  why: Roles test ansible_connection in `when`, where the inventory has not set it.
  files:
    more.yaml: |
      - copy: {dest: /srv/included, content: "{{ item }}"}
        loop: ["{{ ansible_connection }}"]
  tasks: |
    - fail:
      when: ansible_connection == 'chroot'
    - fail:
      connection: local
      when: ansible_connection != 'local'
    - include_tasks: more.yaml
      when: ansible_connection == 'ssh'
  check: |
    test "$(cat /srv/included)" = ssh
