#!/bin/sh
# Sets up one host of the lab: configure.sh keepalived | pacemaker. The address that floats is 10.77.0.100.
set -eu
[ -e /etc/ssh/lab_keys ] || { echo "This overwrites files in /etc, so it runs only in the lab." >&2 && exit 1; }

cat >/etc/haproxy/haproxy.cfg <<END
defaults
  mode http
  timeout client 5s
frontend web
  bind :80
  http-request return status 200 content-type text/plain string $(uname -n)
END

keepalived() {
    cat >/etc/keepalived/keepalived.conf <<END
vrrp_script serves {
  script "/usr/bin/curl -sf --max-time 0.5 http://127.0.0.1/"
  interval 1
}
vrrp_instance web {
  interface eth0
  virtual_router_id 77
  nopreempt
  virtual_ipaddress {
    10.77.0.100/24
  }
  track_script {
    serves
  }
}
END
}

pacemaker() {
    {
        # These three keep Corosync from the real machine's scheduler and watchdog.
        printf '%s\n' 'system {' 'sched_rr: no' 'move_to_root_cgroup: no' '}' 'resources {' 'watchdog_device: off' '}'
        printf '%s\n' 'totem {' 'version: 2' 'cluster_name: lab' 'token: 1000' '}'
        printf '%s\n' 'quorum {' 'provider: corosync_votequorum' '}'
        printf '%s\n' 'logging {' 'to_stderr: yes' 'to_syslog: no' '}' 'nodelist {'
        for n in 1 2 3; do printf '%s\n' 'node {' "name: n$n" "nodeid: $n" "ring0_addr: 10.77.0.$n" '}'; done
        echo '}'
    } >/etc/corosync/corosync.conf
    cat >/var/lib/pacemaker/cib/cib.xml <<END
<cib validate-with="pacemaker-3.5" admin_epoch="0" epoch="1" num_updates="0"><configuration>
  <crm_config><cluster_property_set id="options">
    <nvpair id="fencing" name="stonith-enabled" value="false"/>
    <nvpair id="quick-start" name="dc-deadtime" value="3s"/>
  </cluster_property_set></crm_config>
  <nodes/>
  <resources><primitive id="address" class="ocf" provider="heartbeat" type="IPaddr2">
    <instance_attributes id="where"><nvpair id="ip" name="ip" value="10.77.0.100"/></instance_attributes>
    <meta_attributes id="how"><nvpair id="stay" name="resource-stickiness" value="100"/></meta_attributes>
    <operations><op id="watch" name="monitor" interval="2s"/></operations>
  </primitive></resources>
  <constraints/>
</configuration><status/></cib>
END
    chown hacluster:haclient /var/lib/pacemaker/cib/cib.xml
}

"$1"
