# The 50 tasks of play.yaml, for Salt.
{% for port in range(8000, 8020) %}
rule{{ port }}:
  iptables.append: [table: filter, chain: INPUT, protocol: tcp, dport: {{ port }}, jump: ACCEPT]
{% endfor %}
{% for number in range(10) %}
/srv/app{{ number }}:
  file.directory: [user: www-data, mode: "0755"]
/srv/app{{ number }}/app.conf:
  file.managed:
    - source: salt://templates/app.conf.j2
    - template: jinja
    - mode: "0644"
    - context: {number: {{ number }}, inventory_hostname: {{ grains.id }}}
{% endfor %}
{% for number in range(5) %}
/srv/app{{ number }}/notice:
  file.managed: [source: "salt://files/notice", mode: "0644"]
key{{ number }}:
  file.keyvalue: [name: /srv/settings, key: key{{ number }}, value: "on", append_if_not_found: true, create_if_missing: true]
{% endfor %}
