# shellcheck shell=sh disable=SC2154,SC2317
# Makes and removes a helper pod. The caller defines the function `cluster`, which runs kubectl, and sets `helper`.

# Sets `status` to the pod's phase and the reason why it waits. It is empty if there is no such pod.
look_at_helper() {
    fields='{.metadata.deletionTimestamp}{.status.phase} {.status.reason}{.status.containerStatuses[*].state.*.reason}'
    status=$(cluster get pod "$helper" --ignore-not-found --output "jsonpath=$fields") || exit 1
}

remove_helper() {
    cluster delete pod "$helper" --ignore-not-found --timeout=50s >/dev/null
}

# create_helper MANIFEST [OWNER UID OWNED_MANIFEST]
# The cluster would at once delete a helper whose owner has gone, so one that a later `heal` makes has no owner.
create_helper() {
    manifest=$1
    if [ $# -gt 1 ]; then
        uid=$(cluster get pod "$2" --ignore-not-found --output 'jsonpath={.metadata.uid}') || return 1
        [ "$uid" != "$3" ] || manifest=$4
    fi
    printf %s "$manifest" | cluster create --filename - >/dev/null
}

# Returns once the pod runs. It takes the arguments of create_helper.
make_helper() {
    look_at_helper
    case $status in
    Running*) return 0 ;;
    Pending* | '') ;;
    *) remove_helper && status= || exit 1 ;; # It has reached its deadline, or is being deleted.
    esac
    [ -n "$status" ] || create_helper "$@" || exit 1
    while sleep 0.2 && look_at_helper; do
        case $status in
        Running*) return 0 ;;
        'Pending ' | 'Pending ContainerCreating' | 'Pending PodInitializing') ;;
        *) break ;;
        esac
    done
    echo "the status of its pod is ${status:-Deleted}" >&2
    exit 1
}
