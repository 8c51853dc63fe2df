web_root: /srv/site
