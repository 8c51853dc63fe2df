#!/bin/sh
# Fails unless this host is as the 50 tasks want it.
set -e
for port in $(seq 8000 8019); do iptables -C INPUT -p tcp --dport "$port" -j ACCEPT; done
[ "$(iptables -S INPUT | wc -l)" = 21 ]
for n in $(seq 0 9); do
  [ "$(stat -c '%U %a' "/srv/app$n" "/srv/app$n/app.conf" | xargs)" = 'www-data 755 root 644' ]
  [ "$(grep . "/srv/app$n/app.conf" | xargs)" = "name = $(uname -n) $(seq -f 'port = %g' $((8000 + 10 * n)) $((8003 + 10 * n)) | xargs)" ]
done
for n in $(seq 0 4); do
  grep -q '^This folder is managed' "/srv/app$n/notice"
  [ "$(grep -cx "key$n=on" /srv/settings)" = 1 ]
done
