"""Images for the tests, made from this machine's programs. Each recipe is given a scratch folder."""

import subprocess
from pathlib import Path

from shaketable.targets.lab.images import Image
from support.bench import need, need_program

# Like the official image's, it makes the cluster on its first start, and then runs the command as `postgres`.
POSTGRES_ENTRYPOINT = r"""#!/bin/sh
set -eu
case $1 in -*) set -- postgres "$@" ;; esac
[ "$1" = postgres ] || exec "$@"
if [ "$(id -u)" = 0 ]; then
    mkdir -p "$PGDATA" /var/run/postgresql
    chown postgres "$PGDATA" /var/run/postgresql
    exec setpriv --reuid 999 --regid 999 --clear-groups "$0" "$@"
fi
if [ ! -e "$PGDATA/PG_VERSION" ]; then
    user=${POSTGRES_USER:-postgres}
    method=${POSTGRES_HOST_AUTH_METHOD:-md5}
    [ "$method" = trust ] || : "${POSTGRES_PASSWORD:?}"
    echo "${POSTGRES_PASSWORD:-unused}" >/tmp/password
    initdb --no-sync --encoding UTF8 --auth trust --username "$user" --pwfile /tmp/password
    echo "host all all all $method" >>"$PGDATA/pg_hba.conf"
    echo "listen_addresses = '*'" >>"$PGDATA/postgresql.conf"
    database=${POSTGRES_DB:-$user}
    [ "$database" = postgres ] || echo "create database \"$database\"" | postgres --single -F postgres
fi
exec "$@"
"""
REDIS_ENTRYPOINT = r"""#!/bin/sh
case $1 in -*) set -- redis-server "$@" ;; esac
[ "$1" != redis-server ] || set -- "$@" --protected-mode no
exec "$@"
"""


def postgres(_):
    home = max(Path("/usr/lib/postgresql").glob("*"), default=None)
    need(home, "PostgreSQL")
    programs = [str(home / "bin" / name) for name in ("postgres", "initdb", "psql", "pg_isready")]
    modules = [str(home / "lib" / name) for name in ("plpgsql.so", "dict_snowball.so")]
    share = [path for path in Path("/usr/share/postgresql", home.name).iterdir() if path.name != "man"]
    return Image(
        "postgres:15",
        [*programs, "sh", "id", "mkdir", "chown", "setpriv"],
        entrypoint=["/entrypoint"],
        command=["postgres"],
        copied=[*modules, *map(str, share), "/usr/share/zoneinfo/UTC"],
        written={
            "/entrypoint": POSTGRES_ENTRYPOINT,
            "/etc/passwd": "root:x:0:0::/root:/bin/sh\npostgres:x:999:999::/var/lib/postgresql:/bin/sh\n",
        },
        config={
            "Env": ["PATH=/usr/bin:/bin", "PGDATA=/var/lib/postgresql/data"],
            "ExposedPorts": {"5432/tcp": {}},
            "Volumes": {"/var/lib/postgresql/data": {}},
            "StopSignal": "SIGINT",
        },
    )


def redis(_):
    return Image(
        "redis:7",
        [need_program("redis-server"), need_program("redis-cli"), "sh"],
        entrypoint=["/entrypoint"],
        command=["redis-server"],
        written={"/entrypoint": REDIS_ENTRYPOINT},
        config={"ExposedPorts": {"6379/tcp": {}}, "Volumes": {"/data": {}}, "WorkingDir": "/data"},
    )


def shop(scratch):
    source = Path(__file__).with_name("shop.c")
    subprocess.run([need_program("gcc"), source, "-o", scratch / "shop", "-l:libpq.so.5"], check=True)
    return Image("lab/shop:1", [str(scratch / "shop")], command=["shop"], config={"ExposedPorts": {"8000/tcp": {}}})


def etcd(_):
    """It has no shell."""
    return Image("lab/etcd:3", [need_program("etcd"), need_program("etcdctl")], command=["etcd"])


def bare(_):
    """A web server on port 80, with no `sh` nor any other program on its PATH."""
    command = ["busybox", "httpd", "-f", "-h", "/www"]
    return Image("lab/bare:1", ["busybox"], command=command, written={"/www/index.html": "hello\n"})


RECIPES = {"postgres:15": postgres, "redis:7": redis, "lab/shop:1": shop, "lab/etcd:3": etcd, "lab/bare:1": bare}
