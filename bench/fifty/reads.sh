#!/bin/sh
# What any tool has to read to know that the play has nothing to do.
iptables-save
stat /srv/app* /srv/app*/* /srv/settings
getfacl -p /srv/app* /srv/app*/* /srv/settings
sha1sum /srv/app*/*
cat /srv/settings
getent passwd www-data
