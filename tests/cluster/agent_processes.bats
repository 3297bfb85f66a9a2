#!/usr/bin/env bats
# One of the agent's processes is killed or stopped in the middle of a check.

load faults

setup_file() { lab_start healthy-infiniband --nodes=2; }
teardown_file() { lab_stop; }
setup() { start_test; }
teardown() { show_logs; }

# strike NODE ROLE SIGNAL [SETTING...]: submits $job, and signals that process. A hung card keeps
# NODE at work until then, and the other node gives up on it early.
strike() {
    local node=$1 other=n1 striker
    [[ $node == n2 ]] || other=n2
    start_test
    lab settings mode=fail "$AMPLE" "${@:4}"
    lab hca "$node" mlx5_0 hang
    hurry_agent "$other"
    agent_process "$node" "$2" "$3" 3>&- &
    striker=$!
    job=$(submit -N2)
    wait "$striker"
    wait_for_job "$job"
    eventually queue_is_empty
    lab hca "$node" mlx5_0 ok
}

@test "a job runs when an agent is killed, and its children die with it" {
    for node in n1 n2; do
        strike "$node" agent KILL
        assert_ran "$job" unknown
        assert_contains "$(lab log "$node" syslog)" "the agent was ended by signal 9"
    done
    assert_no_harm
}

@test "a job runs when a worker is killed" {
    for node in n1 n2; do
        strike "$node" worker KILL
        assert_ran "$job" unknown
        assert_contains "$(lab log "$node" syslog)" "the worker ended without a result"
    done
    assert_no_harm
}

@test "a job runs when a collector is killed, and nobody is blamed" {
    for node in n1 n2; do
        strike "$node" collector KILL timeout=6
        assert_ran "$job" unknown
        refute_contains "$(<"$job.out")" "fabric-check: error"
    done
    assert_no_harm
}

@test "a job runs when the lead's worker hangs" {
    strike n1 worker STOP timeout=6
    assert_ran "$job" unknown
    assert_contains "$(<"$job.out")" "the worker did not finish in time"
    assert_no_harm
}

@test "on_unknown=refuse refuses a job whose worker is killed" {
    for node in n1 n2; do
        strike "$node" worker KILL on_unknown=refuse
        assert_refused "$job"
    done
    assert_no_harm
}
