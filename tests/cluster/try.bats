#!/usr/bin/env bats
# `try` with real Open MPI and MPICH, and no plugin.
# shellcheck disable=SC2016

load helpers

setup_file() {
    export HWLOC_COMPONENTS=-gl # or hwloc looks for X displays
    lab_start docker-bridge --no-plugin --prolog-flags=
}
teardown_file() { lab_stop; }
setup() { cd "$LAB_WORK" || return; }
teardown() { lab root scancel --user=alice; }

# try NODES [ARGUMENT...]: runs it in a batch job, and checks that it leaves nothing on any node.
try() {
    local job
    printf '#!/bin/bash\nHOME=${JOB_HOME:-$HOME} fabric-check try "$@" 2>progress; echo "status $?"
        srun --overlap ps -u alice -o comm= | grep -E "ring|mpi|orte|prte|hydra|sleep" >left
        ls -d fabric-check-try.* >>left 2>/dev/null; true' >script
    job=$(lab user sbatch --parsable --nodes="$1" --output=%j.out script "${@:2}")
    PATIENCE=400 wait_for_job "$job"
    output=$(tr -s ' ' <"$job.out")
    assert_equal "$(<left)" ""
}

without_docker() {
    for node in n1 n2 n3; do lab on "$node" ip link delete docker0 2>/dev/null || true; done
}

# Open MPI 6 gets past docker0 by itself.
# bats test_tags=openmpi:to_5
@test "with docker0 on every node it blames the network, and its export lines get the job through" {
    try 2 --limit 12
    assert_contains "$output" "2 n1 as it is works"
    assert_contains "$output" "The fault lies in the network"
    assert_contains "$output" "TCP over eth0 works"
    assert_contains "$output" "status 1"
    assert_contains "$(<progress)" "run 1, on n[1-2]: as it is"

    grep -E '^(export|unset) ' <<<"$output" >cure
    mpicc -o all_to_all "$BATS_TEST_DIRNAME/programs/all_to_all.c"
    run -0 lab user salloc --nodes=2 sh -c '. ./cure; mpirun ./all_to_all 60'
    assert_contains "$output" finished
}

@test "on a healthy cluster it stops after the first run, with Open MPI and with MPICH" {
    without_docker
    for compiler in mpicc mpicc.mpich; do
        MPICC=$compiler try 3 --limit 120
        assert_contains "$output" "1 n[1-3] as it is works"
        assert_contains "$output" "No fault"
        assert_contains "$output" "status 0"
        assert_equal "$(grep -c ': run ' progress)" 1
    done
}

@test "a library that hangs only in MPI_Finalize is named, and no node or network is blamed" {
    without_docker
    MPICC=mpicc.mpich MPICH_CC="cc -DMPI_Finalize=pause" try 3 --limit 300
    assert_contains "$output" "but does not end"
    assert_contains "$output" "No fault in the network"
    assert_contains "$output" "hangs in MPI_Finalize"
    assert_equal "$(grep -c ': run ' progress)" 1

    MPICC=mpicc.mpich MPICH_CC="cc -DMPI_Finalize=pause" try 2 --limit 120 -- false
    assert_contains "$output" "The fault lies in the MPI library or its launcher"
}

@test "an Open MPI that fails within one node is blamed, and not the network" {
    without_docker
    mkdir -p home/.openmpi
    printf 'pml = ob1\nbtl = self\n' >home/.openmpi/mca-params.conf
    JOB_HOME=$LAB_WORK/home try 2 --limit 60
    assert_contains "$output" "The fault lies in the MPI library"
    assert_contains "$output" "n[1-2] TCP works"
    assert_contains "$output" "export OMPI_MCA_pml="
    assert_contains "$output" "status 1"
}

@test "the one node on which a command fails is found, whatever nodes the command names" {
    for bad in n1 n3; do
        try 3 --limit 60 -- srun -N3 --ntasks 3 sh -c "test \$SLURMD_NODENAME != $bad"
        assert_contains "$output" "The fault lies with one node, $bad:"
        assert_contains "$output" "--exclude=$bad"
        assert_contains "$output" "status 2"
    done
}

@test "a command that fails where MPI works is itself blamed" {
    without_docker
    try 2 --limit 60 -- sh -c 'echo "bad $(printf "\033")input"; exit 7'
    assert_contains "$output" "as it is fails with status 7"
    assert_contains "$output" "The fault lies in the command"
    assert_contains "$(<progress)" '| bad \x1binput'
}

@test "when it is interrupted it ends the steps, and processes that have left its group" {
    cat >hang <<'END'
#!/bin/sh
setsid sleep 500 &
srun sh -c 'touch up.$SLURMD_NODENAME; exec sleep 500' &
until [ -e up.n1 ] && [ -e up.n2 ]; do sleep 0.2; done
kill $PPID
wait
END
    chmod +x hang
    try 2 --limit 300 -- ./hang
    assert_equal "$output" "status 3"
    assert_contains "$(<progress)" interrupted
}

@test "a wrong call is told so at once" {
    run -3 lab user fabric-check try
    assert_contains "$output" "try runs inside an allocation"
    run -3 lab user fabric-check try --limit soon
    assert_contains "$output" "write a number of seconds"
    try 1 -- ./absent
    assert_contains "$(<progress)" "cannot start ./absent: No such file"
    MPICC=absent try 1
    assert_contains "$(<progress)" "cannot build the test program"
}
