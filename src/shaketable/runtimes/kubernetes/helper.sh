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

# make_helper MANIFEST: returns once the pod runs.
make_helper() {
    look_at_helper
    case $status in
    Running*) return 0 ;;
    Pending* | '') ;;
    *) remove_helper && status= || exit 1 ;; # It has reached its deadline, or is being deleted.
    esac
    [ -n "$status" ] || printf %s "$1" | cluster create --filename - >/dev/null || exit 1
    while sleep 0.2 && look_at_helper; do
        case $status in
        Running*) return 0 ;;
        'Pending ' | 'Pending ContainerCreating') ;;
        *) break ;;
        esac
    done
    echo "the status of its pod is ${status:-Deleted}" >&2
    exit 1
}
