# shellcheck shell=bash
# For the tests that break something and then look for harm. Every hang lasts for minutes and every
# wait here ends sooner, so a job that ends at all has not waited for the hang.

load helpers

PROGRAMS=$SOURCE/tests/cluster/programs
# A healthy check waits for no timer, so a long timeout costs nothing and spares a busy machine.
export AMPLE=timeout=250 BRIEF=timeout=1
# shellcheck disable=SC2016 # the job expands it
export SHOW_VERDICT='echo "ran ${FABRIC_CHECK_VERDICT:-unchecked}"'

# Goes to the lab's folder, and takes back what an earlier test did to the agents.
start_test() {
    local node
    cd "$LAB_WORK" || return
    for node in agent.*; do
        [[ ! -e $node ]] || lab agent "${node#agent.}" restore
    done
    rm -f agent.* open waiting.* hung.*
}

# replace_agent NODE SCRIPT
replace_agent() {
    printf '#!/bin/sh\ncd %s\n%s\n' "$LAB_WORK" "$2" >"agent.$1"
    lab agent "$1" "$LAB_WORK/agent.$1"
}

# break_agent NODE missing|crashing|killed|hanging
# shellcheck disable=SC2016 # the agent expands them
break_agent() {
    case $2 in
    missing) touch "agent.$1" && lab agent "$1" missing ;;
    crashing) replace_agent "$1" 'ulimit -c 0; kill -SEGV $$' ;;
    killed) replace_agent "$1" 'kill -KILL $$' ;;
    hanging) replace_agent "$1" 'trap "" TERM; sleep 600 & echo $! >hung.$!; wait' ;;
    esac
}

# hold_agent NODE [SETTING]: its agent makes the file waiting.NODE, and starts once there is a file
# `open`. Only then does its clock start.
hold_agent() {
    replace_agent "$1" "touch waiting.$1; until [ -e open ]; do sleep 0.05; done
        [ \$1 = prolog ] || exec $LAB_AGENT.real \"\$@\"
        shift 2
        now=\$(/usr/bin/python3 -IS -c 'import time; print(time.monotonic_ns() // 10**6)')
        exec $LAB_AGENT.real prolog \$now \"\$@\" ${2:-}"
}

# hurry_agent NODE: it has a brief timeout, whatever the others have.
hurry_agent() {
    replace_agent "$1" "exec $LAB_AGENT.real \"\$@\" $BRIEF"
}

# agent_process NODE agent|worker|collector [SIGNAL]: waits for it, and prints its id.
agent_process() {
    lab on "$1" timeout 80 "$PROGRAMS/agent-process" "${@:2}"
}

# as_user COMMAND...
as_user() {
    timeout 80 lab user "$@"
}

# srun_job OPTION...: each task prints "ran VERDICT".
srun_job() {
    as_user srun "$@" sh -c "$SHOW_VERDICT"
}

# submit OPTION...: a batch job that prints "ran VERDICT" to JOB.out. Prints its id.
submit() {
    as_user sbatch --parsable --output=%j.out --wrap "$SHOW_VERDICT" "$@"
}

# assert_ran JOB VERDICT
assert_ran() {
    wait_for_job "$1"
    assert_contains "$(<"$1.out")" "ran $2"
    job_is "$1" COMPLETED
}

# assert_refused JOB
assert_refused() {
    wait_for_job "$1"
    assert_contains "$(<"$1.out")" "is refused"
    assert_nothing_ran "$(<"$1.out")"
    assert_equal "$(job_field "$1" JobState) $(job_field "$1" ExitCode)" "FAILED 78:0"
}

# assert_nothing_ran TEXT
assert_nothing_ran() {
    assert_count "$1" '^ran ' 0
}

# assert_count TEXT PATTERN NUMBER: that many lines match.
assert_count() {
    [[ $(grep -cE -- "$2" <<<"$1") == "$3" ]] || fail "wanted $3 lines like: $2" "in: $1"
}

# assert_silent_pass TEXT TASKS
assert_silent_pass() {
    assert_count "$1" '^ran pass$' "$2"
    refute_contains "$1" fabric-check
}

# assert_turned_away STATUS TEXT: salloc or srun said why, ran nothing and failed, by itself.
assert_turned_away() {
    assert_contains "$2" "is refused"
    assert_nothing_ran "$2"
    [[ $1 != 0 && $1 != 124 ]] || fail "the status is $1" "in: $2"
}

# The children of hanging agents are gone too.
assert_hangs_ended() {
    local file
    for file in hung.*; do
        eventually lab root test ! -e "/proc/$(<"$file")"
    done
}

# Shows what the daemons said, after a test that failed.
show_logs() {
    local name
    [[ -z ${BATS_TEST_COMPLETED:-} ]] || return 0
    for name in $LAB_NODES; do
        lab log "$name" syslog | tail -n 3
        lab log "$name" | grep -i error | tail -n 3
    done
    lab root squeue --states=all --format='%i %T %N %r' | tail -n 8
}
