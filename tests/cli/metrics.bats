#!/usr/bin/env bats
# The metrics and the example alerts, against Prometheus's own checker and the manual.

load ../cluster/helpers

setup_file() {
    "$SOURCE/tests/lab/run" healthy-gpu-nodes --nodes=1 metrics_dir=/run/metrics expect_ports=99 -- \
        lab on n1 sh -c 'fabric-check run --site >/dev/null; cat /run/metrics/*.prom' \
        >"$BATS_FILE_TMPDIR/node.prom"
}

setup() { cd "$BATS_FILE_TMPDIR" || return; }

@test "the metrics and the example alerts pass promtool" {
    assert_contains "$(<node.prom)" 'id="expectation-unmet"'
    promtool check metrics <node.prom
    promtool check rules "$SOURCE/docs/alerts.yml"
}

@test "the dashboard's queries are valid, and its legends use labels that exist" {
    jq '{groups: [{name: "panels", rules: [.panels[] | {record: "p:\(.id)", expr: .targets[0].expr}]}]}' \
        "$SOURCE/docs/dashboard.json" >panels.json
    assert_contains "$(promtool check rules panels.json 2>&1)" "SUCCESS: 11 rules"
    while read -r label; do
        grep -qE "[{,]$label=" node.prom || fail "no metric has the label $label"
    done < <(grep -oP '\{\{\K\w+' "$SOURCE/docs/dashboard.json" | sort -u)
}

@test "the alerts and the dashboard use only metrics that exist, and the manual names every metric" {
    while read -r name; do
        assert_contains "$(<node.prom)" $'\n'"$name{"
    done < <(grep -oh 'fabric_check_[a-z_]*' "$SOURCE"/docs/{alerts.yml,dashboard.json})
    while read -r name; do
        assert_contains "$(<"$SOURCE/docs/monitoring.md")" "\`$name\`"
    done < <(sed -n 's/^# TYPE fabric_check_\([a-z_]*\) .*/\1/p' node.prom)
}
