#!/usr/bin/env bash
# What the `check` scripts in the folders here share. Each works outside the checkout, in the temporary folder $work.
# shellcheck disable=SC2034
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
root=$(cd "$here/../../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

warnings='-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wno-psabi -Werror'

fail() { echo "FAILED: $*" >&2 && exit 1; }

# quietly COMMAND...: shows its output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || fail "$*"$'\n'"$output"
}

# expect OUTPUT COMMAND...
expect() {
  local output
  output=$("${@:2}") || fail "${*:2} ended with $?"
  [[ $output == "$1" ]] || fail "${*:2} printed '$output', expected '$1'"
  local command=${*:2}
  echo "ok: ${command//$work\//}"
}
