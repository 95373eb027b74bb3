# shellcheck shell=sh disable=SC2154,SC2317
# The remote end of a connection: one sh that runs many commands at once, and frames their output.
# The caller sets `st_mark`, a random marker for the frames, and `st_most`, the most bytes of output to send back.

for st_tool in mktemp timeout flock head; do
    command -v "$st_tool" >/dev/null || echo "it lacks the program $st_tool (install coreutils and util-linux)"
done
exec 3>&2 2>/dev/null # containerd ends the session as soon as nothing holds its standard error open.
st_folder=$(for top in /dev/shm /tmp /var/tmp; do mktemp -d "$top/shaketable-XXXXXXXX" && break; done)
[ -n "$st_folder" ] || echo "it has no writable folder among /dev/shm, /tmp and /var/tmp"

st_kill() {
    read -r st_pid <"$1" && kill -s KILL -- "-$st_pid" "$st_pid"
}

st_end() {
    for st_file in "$st_folder"/*.pid; do st_kill "$st_file"; done
    rm -rf "$st_folder"
}

# st_run ID SECONDS KIND SETUP COMMAND...: KIND is "pid", or "keep" for what must outlive the connection.
st_run() {
    (
        id=$1 seconds=$2 kind=$3 setup=$4
        shift 4
        out=$st_folder/$id.out err=$st_folder/$id.err
        { true >"$out" && true >"$err"; } || out=/dev/null err=/dev/null # Healing must work on a full disk.
        (eval "$setup" && exec timeout -s KILL "$seconds" "$@") >"$out" 2>"$err" &
        echo $! >"$st_folder/$id.$kind"
        wait $!
        status=$?
        {
            flock 9
            printf '%s<%s %s\n' "$st_mark" "$id" "$status"
            [ ! -s "$out" ] || head -c "$st_most" "$out"
            printf '%s|' "$st_mark"
            [ ! -s "$err" ] || head -c "$st_most" "$err"
            printf '%s>' "$st_mark"
        } 9<"$st_folder"
        rm -f "$st_folder/$id.out" "$st_folder/$id.err" "$st_folder/$id.$kind"
    ) </dev/null 3>&- &
    jobs >/dev/null # This makes sh forget the jobs that have ended.
}

trap st_end EXIT
trap exit HUP TERM PIPE
printf '%s-open\n' "$st_mark"
