# Runs one step on another machine, in any POSIX shell. script.py sends it through standard input, after
# setting the arguments, nr_tag, nr_folder, nr_files, nr_result_bytes, nr_silence and nr_leave_running, and the
# functions nr_export and nr_input.

exec 3<&0 4>&2 </dev/null 2>/dev/null # our own remarks, such as "Terminated", are not the step's
trap : TERM
trap 'nr_stopping=1' USR1
nr_stopping=

nr_mark() {
    printf '\036%s%3s' "$nr_tag" "$1"
    printf '\036%s%3s' "$nr_tag" "$1" >&4
}

# In short lines, each written at once, so that the output of a process that is left running cannot get into one.
nr_send_result() {
    if [ -h "$1" ] || { [ -e "$1" ] && ! { [ -f "$1" ] && [ -r "$1" ]; }; }; then
        nr_mark bad
    elif [ -s "$1" ]; then
        { od -A n -v -t x1 -N "$nr_result_bytes" "$1" || echo unreadable; } | tr -d ' \t\n' | fold -w 400 |
            while read -r nr_line || [ "$nr_line" ]; do
                printf '\036%sres%s\n' "$nr_tag" "$nr_line"
            done
    fi
}

# The step's processes: our process group, whatever carries our tag (Linux only), and their descendants.
# "away" lists those outside the group. "left" lists those that no longer descend from this shell.
nr_list() {
    {
        grep -l "NIGHTRUN_SSH_TAG=$nr_tag" /proc/[0-9]*/environ
        ps -A -o pid= -o ppid= -o pgid= -o stat=
    } | awk -v shell=$$ -v which="$1" '
        /^\/proc/ { split($0, part, "/"); tagged[part[3]] = 1; parent[part[3]] = 0; next }
        $4 !~ /^Z/ { parent[$1] = $2; group[$1] = $3 }
        END {
            for (pid in parent) {
                ours = below = steps = 0
                for (up = pid; (up in parent) && steps++ < 1000; up = parent[up]) {
                    if ((up in tagged) || (group[up] && group[up] == group[shell])) ours = 1
                    if (up == shell) below = 1
                }
                if (ours && (which == "left" ? !below : group[pid] != group[shell] || !group[pid])) print pid
            }
        }'
}

# Wait until nothing is left, for some tenths of a second, or while the step is being stopped.
nr_settle() {
    nr_naps=$1
    while nr_left=$(nr_list left) && [ "$nr_left" ] && { [ "$nr_naps" -gt 0 ] || [ "$nr_stopping" ]; }; do
        sleep 0.1 || sleep 1
        nr_naps=$((nr_naps - 1))
    done
}

cd "$nr_folder" || {
    nr_mark cwd
    exit
}

nr_kill() {
    rm -rf "$nr_files"
    kill -s KILL $(nr_list away) 0
}

# sshd can take hours to notice a dead network, while the run counts as lost and may be retried.
(
    trap '' HUP TERM PIPE
    trap 'nr_quiet=0' CONT
    nr_quiet=0
    while [ "$nr_silence" -eq 0 ] || [ "$nr_quiet" -lt "$nr_silence" ]; do
        sleep 1
        nr_quiet=$((nr_quiet + 1))
    done
    nr_kill
) >/dev/null 3<&- 4>&- &
nr_timer=$!

# An empty line is a heartbeat, and any other asks for a stop.
# The end of input means that the grace period, the instance or the connection is over.
(
    trap '' HUP TERM PIPE
    while read -r nr_line; do
        kill -s CONT "$nr_timer"
        if [ "$nr_line" ]; then
            kill -s USR1 $$
            kill -s TERM $(nr_list away) 0
        fi
    done
    nr_kill
) <&3 >/dev/null 4>&- &
nr_watcher=$!
exec 3<&-

nr_mark run
{ nr_input 4>&- & } | (
    exec 2>&4 4>&-
    export NIGHTRUN_SSH_TAG="$nr_tag"
    nr_export
    exec "$@"
)
nr_code=$?

if [ "$nr_stopping" ] || [ ! "$nr_leave_running" ]; then
    nr_settle 3
    if [ "$nr_left" ]; then
        echo "nightrun: Ended what the step left behind: pid" $nr_left. \
            'To keep it, set `leave_running: true`.' >&4
        kill -s TERM $nr_left
        nr_settle 50
        kill -s KILL $nr_left
    fi
fi
kill -s KILL "$nr_watcher" "$nr_timer"
nr_send_result "$nr_files/result"
nr_mark "$nr_code"
exit
