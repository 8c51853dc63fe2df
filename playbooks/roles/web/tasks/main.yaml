- name: Install nginx
  apt: {name: [nginx, acl, openssl], install_recommends: false}

- name: Make the site's folder
  file: {path: "{{ web_root }}", state: directory, mode: "0750"}

- name: Render the front page
  template: {src: index.html.j2, dest: "{{ web_root }}/index.html", mode: "0640"}

- name: Let the web server read the site
  acl: {path: "{{ web_root }}", entries: ["user:www-data:rX"], recursive: true, state: present}

- name: Issue the site's certificate
  certificate:
    path: /etc/nginx/site.crt
    private_key: /etc/nginx/site.key
    common_name: "{{ site_name }}"
    subject_alt_names: ["{{ site_name }}", "{{ ansible_host }}"]
    days_valid: 90
    ca: "{{ authority }}"
  notify: Reload nginx

- name: Serve the site over TLS
  template: {src: site.conf.j2, dest: /etc/nginx/conf.d/site.conf, mode: "0644"}
  notify: Reload nginx

- name: Run nginx
  service: {name: nginx, state: started, enabled: true}
