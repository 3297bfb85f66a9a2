#!/usr/bin/env bats
# The man pages, the completion and docs/formats.md keep up with the code.

load command

commands() {
    fabric-check --help | awk '/^  [a-z]/ { print $1 }'
}

setting_keys() {
    sed -n '/^static const struct key keys/,/^}/s/^ *{"\([a-z_]*\)".*/\1/p' \
        "$SOURCE/common/settings/settings.c"
}

# offers WORD...: what the completion offers for the last word.
offers() {
    # shellcheck source=packaging/completions/fabric-check
    source "$SOURCE/packaging/completions/fabric-check"
    COMP_WORDS=(fabric-check "$@")
    COMP_CWORD=$#
    _fabric_check fabric-check "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}" || true
    printf '%s\n' "${COMPREPLY[@]}"
}

@test "fabric-check(1) has every command and option" {
    page=$(sed 's/\\-/-/g' "$SOURCE/docs/fabric-check.1")
    for command in $(commands); do
        grep -qE "^\.B[IR]? $command\b" <<<"$page" || fail "no entry for $command"
        for option in $(offers "$command" --); do
            grep -qE "^\.B[IR]? $option\b" <<<"$page" || fail "no entry for $option"
        done
    done
}

@test "fabric_check(8) and the completion have every setting" {
    assert_equal "$(offers compare --set '' | tr -d =)" "$(setting_keys)"
    for key in $(setting_keys); do
        grep -qE "^\.BR.* $key ?=" "$SOURCE/docs/fabric_check.8" || fail "no entry for $key"
    done
}

@test "the completion offers commands, their own options and findings" {
    assert_equal "$(offers co)" compare
    assert_equal "$(offers doctor --p)" --plugstack
    assert_equal "$(offers compare --p)" ""
    assert_equal "$(offers explain port-d)" port-down
}

@test "the page on formats has every field of a fingerprint" {
    fields=$(grep -oP '\{(SHAPE|IDENTITY|WORD|OBJECT|LIST)\(\K\w+' "$SOURCE/common/fingerprint/fields.c")
    assert_contains "$fields" subnet_prefix
    for field in $fields; do
        grep -qF "\`$field\`" "$SOURCE/docs/formats.md" || fail "formats.md lacks $field"
    done
}

@test "the page on installing has every problem of doctor" {
    ids=$(grep -ohP '(doctor_report\(doctor, [^"]*|check_release\(doctor, )"\K[a-z-]+' \
        <(cat "$SOURCE"/tools/doctor*.c | tr -s '\n ' ' '))
    assert_contains "$ids" before-prolog
    for id in $ids; do
        grep -qF "\`$id\`" "$SOURCE/docs/install.md" || fail "install.md lacks $id"
    done
}
