#!/bin/sh
# Runs one nginx from the run's work folder, without root:
#   nginx.sh app PORT
#   nginx.sh proxy PORT UPSTREAM_PORT UPSTREAM_PORT
set -eu
PATH=$PATH:/usr/sbin
prefix=$ST_WORKDIR/nginx-$2
mkdir -p "$prefix"

if [ "$1" = app ]; then
    site="server { listen 127.0.0.1:$2; return 200 hello; }"
else
    site="
    upstream apps {
        server 127.0.0.1:$3 fail_timeout=1s;
        server 127.0.0.1:$4 fail_timeout=1s;
    }
    server {
        listen 127.0.0.1:$2;
        location / { proxy_pass http://apps; proxy_connect_timeout 300ms; proxy_read_timeout 300ms; }
    }"
fi

cat >"$prefix/nginx.conf" <<CONF
daemon off;
pid nginx.pid;
error_log stderr;
events {}
http {
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    $site
}
CONF
exec nginx -e stderr -p "$prefix" -c nginx.conf
