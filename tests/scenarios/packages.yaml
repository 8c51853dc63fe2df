- name: install-with-dependency
  suites: [bookworm, trixie]
  setup: "deb lib 1; deb app 1 'Depends: lib' 'Recommends: extra'; deb extra 1; publish"
  tasks: |
    - package: {name: [app, bash], state: present, install-recommends: no}
    - package_facts:
    - assert: {that: ["ansible_facts.packages.lib[0].version == '1'", "'extra' not in ansible_facts.packages"]}
  check: test -e /usr/share/app/version && apt-mark showauto | grep -qx lib
  drift: dpkg --remove app

- name: present-does-not-upgrade
  setup: |
    deb app 1; deb mailer 1 'Provides: mail-agent'; publish; apt-get -qq install app mailer; deb app 2; publish
  tasks: |
    - apt: {name: "app,app:all,app=1*,app>=0.9,mail-agent"}
    - apt: {name: [], state: latest}
    - apt: {name: [never-heard-of, "nor-these*"], state: absent}
    - apt: {name: "ap[p]"}
    - apt: {update_cache: true, cache_valid_time: 3600}
    - apt: {autoremove: true, name: app}
  first: ok

- name: latest-keeps-changed-settings
  setup: deb app 1; publish; apt-get -qq install app; echo mine >/etc/app.conf; deb app 1:0.1; publish
  tasks: "- apt: {name: app, state: latest}"
  check: grep -x 1:0.1 /usr/share/app/version && grep -x mine /etc/app.conf

- name: upgrade-after-refresh
  setup: deb app 1; publish; apt-get -qq install app; sleep 1; deb app 2; index; echo 'deb [trusted=yes] copy:/var/repo ./' >/etc/apt/sources.list
  tasks: "- apt: {upgrade: dist, update_cache: true}"
  predictable: false
  check: grep -x 2 /usr/share/app/version

- name: downgrade-is-refused
  setup: deb app 1; deb app 2; publish; apt-get -qq install app
  tasks: "- apt: {name: app=1}"
  first: failed
  says: downgrade

- name: downgrade-and-hold
  setup: deb app 1; deb app 2; publish; apt-get -qq install app
  tasks: |
    - apt: {name: app=1, allow_downgrade: true}
    - dpkg_selections: {name: app, selection: hold}
  check: grep -x 1 /usr/share/app/version && apt-mark showhold | grep -x app
  drift: apt-mark unhold app

- name: unknown-name-is-no-regular-expression
  setup: deb app 1; publish
  tasks: "- apt: {name: a.p}"
  first: failed
  predictable: true
  says: Unable to locate package a.p

- name: a-name-cannot-remove
  setup: deb app 1; publish; apt-get -qq install app
  tasks: "- apt: {name: app-}"
  first: failed
  says: is not a package

- name: purge-what-was-removed
  setup: "deb lib 1; deb app 1 'Depends: lib'; deb old 1; publish; apt-get -qq install app old; dpkg --remove old"
  tasks: "- apt: {name: [app, old], state: absent, purge: true, autoremove: true}"
  check: test ! -e /etc/app.conf -a ! -e /etc/old.conf -a ! -e /etc/lib.conf

- name: a-dependency-that-is-asked-for-survives-autoremove
  setup: "deb lib 1; deb app 1 'Depends: lib'; publish; apt-get -qq install app; dpkg --purge app"
  tasks: |
    - apt: {name: lib}
  check: apt-get -qq autoremove && test -e /usr/share/lib/version

- name: a-half-installed-package-is-finished
  setup: POSTINST='test -e /srv/ready' deb app 1; publish; ! apt-get -qq install app; touch /srv/ready
  tasks: "- apt: {name: app}"
  check: dpkg -s app | grep 'ok installed'

- name: package-file
  setup: "deb lib 1; publish; deb app 3 'Depends: lib'; mv /var/repo/app_3.deb '/srv/an app'; deb other 1"
  tasks: |
    - apt: {deb: /srv/an app}
    - apt: {deb: "copy:///var/repo/other_1.deb"}
  check: grep -x 3 /usr/share/app/version && test -e /usr/share/lib -a -e /usr/share/other

- name: package-file-behind-a-login
  why: The password is in no process's arguments.
  suites: [bookworm, trixie]
  setup: |
    deb app 1; publish
    echo '/:ann:se@cret' >/tmp/httpd.conf; busybox httpd -p 127.0.0.1:8080 -h /var/repo -c /tmp/httpd.conf
    mv /usr/lib/apt/apt-helper{,.real}
    printf '#!/bin/sh\necho "$@" >/run/arguments; exec $0.real "$@"\n' | install /dev/stdin /usr/lib/apt/apt-helper
  tasks: |
    - apt: {deb: "http://ann:se%40cret@127.0.0.1:8080/app_1.deb"}
  check: test -e /usr/share/app && grep app_1 /run/arguments && ! grep cret /run/arguments

- name: a-version-that-is-too-old-is-not-installed
  setup: deb app 1; publish
  tasks: |
    - apt: {name: app>=2}
  first: failed
  says: the newest app is 1, not 2 or later
  predictable: true

- name: a-glob-beside-a-version-upgrades-nothing
  setup: deb kit-a 1; dpkg -i /var/repo/kit-a_1.deb; deb kit-a 2; deb kit-b 2; deb app 1; deb app 2; publish
  tasks: |
    - apt: {name: [app=1, kit-*]}
  check: test "$(cat /usr/share/{app,kit-a,kit-b}/version | xargs)" = '1 1 2'

- name: a-glob-lets-a-version-bring-what-it-needs
  setup: |
    deb kit-a 1; dpkg -i /var/repo/kit-a_1.deb; deb kit-a 2; deb app 2 'Depends: kit-a (= 2)'; publish
  tasks: |
    - apt: {name: [app=2, kit-*]}
  check: test "$(cat /usr/share/{app,kit-a}/version | xargs)" = '2 2'

- name: a-login-may-hold-a-blank
  setup: |
    deb app 1; publish
    echo "/:ann:$(busybox httpd -m 'two words')" >/tmp/httpd.conf; busybox httpd -p 127.0.0.1:8080 -h /var/repo -c /tmp/httpd.conf
  tasks: |
    - apt: {deb: "http://ann:two%20words@127.0.0.1:8080/app_1.deb"}
  check: test -e /usr/share/app

- name: the-lock-is-waited-for
  setup: |
    deb app 1; publish
    POSTINST='touch /run/holding; sleep 3' deb slow 1
    setsid -f dpkg --install /var/repo/slow_1.deb >/dev/null 2>&1
    until [ -e /run/holding ]; do sleep 0.05; done
  tasks: "- apt: {name: app}"
  predictable: false
  check: test -e /usr/share/app/version

- name: policy-and-environment
  setup: POSTINST='/usr/sbin/policy-rc.d; echo "$? $COLOUR" >/srv/seen' deb app 1; publish
  tasks: "- {apt: {name: app, policy_rc_d: 104}, environment: {COLOUR: dark red}}"
  check: grep -x '104 dark red' /srv/seen && grep -x 'exit 101' /usr/sbin/policy-rc.d && test ! -e /usr/sbin/policy-rc.d.push

- name: clean
  tasks: "- apt: {clean: true}"
  setup: touch /var/cache/apt/archives/old_1_all.deb
  check: test ! -e /var/cache/apt/archives/old_1_all.deb

- name: what-a-package-brings-is-unknown-in-check-mode
  setup: deb app 1; publish
  tasks: |
    - apt: {name: app}
    - lineinfile: {path: /etc/app.conf, line: tuned}
  check: grep -x tuned /etc/app.conf

- name: a-tool-that-a-package-brings-is-unknown-in-check-mode
  setup: mv /usr/sbin/iptables-save /srv; POSTINST='mv /srv/iptables-save /usr/sbin' deb app 1; publish
  tasks: |
    - apt: {name: app}
    - iptables: {chain: INPUT, protocol: tcp, destination_port: 81, jump: ACCEPT}
  check: iptables -C INPUT -p tcp --dport 81 -j ACCEPT

- name: key-source-and-package
  suites: [bookworm, trixie]
  setup: deb app 1; sign
  tasks: |
    - apt_key: {url: "copy:///var/repo/key.asc"}
    - apt_key: {file: /var/repo/key.gpg}
    - apt_repository: {repo: "deb copy:/var/repo ./", filename: tests}
    - apt_repository: {repo: "deb   copy:/var/repo/  ./  # again"}
    - apt: {name: app}
  check: test -e /usr/share/app/version && test "$(cat /etc/apt/sources.list.d/*)" = 'deb copy:/var/repo ./'
  drift: sed -i 's/^/# /' /etc/apt/sources.list.d/tests.list

- name: keyrings-agree-with-gpg
  setup: deb app 1; sign; cp /var/repo/key.gpg /etc/apt/trusted.gpg.d/old.gpg
  tasks: |
    - {apt_key: {file: /var/repo/key.gpg, keyring: /etc/apt/keyrings/mine.asc}, register: added}
    - apt_key: {id: "0x{{ added.short_id | lower }}", state: absent}
    - copy: {content: "{{ added.id }}", dest: /srv/id}
  check: gpg --show-keys /etc/apt/keyrings/mine.asc | grep "$(cat /srv/id)" && test ! -e /etc/apt/trusted.gpg.d/old.gpg

- name: another-key-than-was-named-is-refused
  setup: deb app 1; sign
  tasks: "- apt_key: {id: 0123456789ABCDEF, file: /var/repo/key.asc}"
  first: failed
  says: no such key

- name: an-unsigned-source-is-taken-back
  setup: deb app 1; index
  tasks: "- apt_repository: {repo: 'deb copy:/var/repo ./', update_cache_retries: 1}"
  first: failed
  says: not signed

- name: remove-a-source
  setup: |
    echo 'deb http://a.test/debian stable main' | tee /etc/apt/sources.list.d/a.list >/etc/apt/sources.list
    echo '# mine' >>/etc/apt/sources.list
  tasks: |
    - apt_repository: {repo: deb http://a.test/debian/ stable main, state: absent, update_cache: false}
    - apt_repository: {repo: "deb [arch=amd64] https://me:pw@b.test/linux/debian stable main", update_cache: false}
  check: test "$(cat /etc/apt/sources.list)" = '# mine' && test "$(ls /etc/apt/sources.list.d)" = b_test_linux_debian.list

- name: deb822
  suites: [bookworm, trixie]
  setup: deb app 1; sign
  tasks: |
    - deb822_repository: {name: Our Tests, uris: "copy:/var/repo", suites: ./, signed_by: "copy:///var/repo/key.asc"}
    - apt: {name: app, update_cache: true}
  check: test -e /usr/share/app/version -a -e /etc/apt/keyrings/our-tests.asc
  drift: rm /etc/apt/keyrings/our-tests.asc

- name: deb822-with-the-key-inside
  setup: deb app 1; sign
  tasks: |
    - {slurp: {src: /var/repo/key.asc}, register: key}
    - deb822_repository: {name: tests, uris: "copy:/var/repo", suites: ./, signed_by: "{{ key.content | b64decode }}"}
  check: apt-get -qq update && apt-get -qq install app

- name: debconf
  tasks: |
    - debconf: {name: app, question: app/on, vtype: boolean, value: yes}
    - debconf: {name: app, question: app/empty, vtype: string, value: ""}
    - debconf: {name: app, question: app/many, vtype: multiselect, value: [b, a]}
    - debconf: {name: app, question: app/many, vtype: multiselect, value: "a, b"}
    - debconf: {name: app, question: app/secret, vtype: password, value: "it's #1 $HOME"}
    - {debconf: {name: app}, register: answers}
    - assert: {that: "answers.current['app/on'] == 'true' and 'HOME' not in answers.current['app/secret']"}
  check: |
    echo get app/secret | debconf-communicate | grep -Fx "0 it's #1 \$HOME"
    debconf-show app | grep -Fx '* app/on: true'
  drift: echo app app/on boolean false | debconf-set-selections

- name: deb822-needs-components-for-a-release
  tasks: "- deb822_repository: {name: tests, uris: 'copy:/var/repo', suites: stable}"
  first: failed
  says: must be given for a release

- name: a-source-file-that-apt-would-pass-over
  tasks: "- apt_repository: {repo: 'deb copy:/var/repo ./', filename: our tests, update_cache: false}"
  first: failed
  says: apt passes over
