#!/usr/bin/env bats
# Slurm drains a node whose prolog outlasts PrologEpilogTimeout. Ours is far longer here.

load faults

setup_file() { lab_start healthy-infiniband --nodes=2 --conf=PrologEpilogTimeout=4 timeout=200; }
teardown_file() { lab_stop; }
setup() { start_test; }
teardown() { show_logs; }

@test "a silent node is given up within Slurm's limit" {
    break_agent n2 missing
    assert_ran "$(submit -N2)" unknown
    assert_no_harm
}

@test "a hung agent is ended within Slurm's limit, in a one-node job too" {
    break_agent n1 hanging
    one=$(submit -w n1)
    two=$(submit -N2)
    assert_ran "$one" unknown
    assert_ran "$two" unknown
    assert_hangs_ended
    assert_no_harm
}

@test "a hung card is named within Slurm's limit, in a one-node job too" {
    lab hca n1 mlx5_0 hang
    for job in $(submit -w n1) $(submit -N2); do
        assert_ran "$job" ""
        assert_contains "$(<"$job.out")" "hca-unusable: n1 mlx5_0"
    done
    lab hca n1 mlx5_0 ok
    assert_no_harm
}

@test "deep probes end within Slurm's limit" {
    lab settings timeout=2
    assert_ran "$(submit -N2 --fabric-check=deep)" ""
    break_agent n1 hanging
    assert_ran "$(submit -N2 --fabric-check=deep)" unknown
    assert_no_harm
}
