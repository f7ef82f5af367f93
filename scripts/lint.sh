#!/bin/sh
# Runs every linter, and fails if any does. With --format, reformats the sources instead.
# `make lint` supplies the compiler flags, in the variables *_TIDY_FLAGS.
set -u
cd "$(dirname "$0")/.." || exit
PATH=$PWD/.cache/venv/bin:$PATH
failed=

# sources PATTERN...: the files that match, NUL-separated, whether or not they are committed yet.
sources() {
  git ls-files -z --cached --others --exclude-standard -- "$@" |
    xargs -0 -r realpath -z --quiet --canonicalize-existing --relative-to=.
}

clang_format() {
  sources '*.c' '*.h' '*.cc' '*.hh' | xargs -0 -r clang-format-19 "$@"
}

tidy_flags='-fno-caret-diagnostics -Wno-unknown-warning-option'

# tidy_c FLAGS PATTERN...
tidy_c() {
  flags="$1 $tidy_flags"
  shift
  # shellcheck disable=SC2086 # one word per flag
  sources "$@" | xargs -0 -r -P "$(nproc)" -I {} clang-tidy-19 --quiet {} -- $flags
}

# tidy_cxx FLAGS PATTERN...: without the path analyser, which loses track of objects in TRY's
# statement expression.
tidy_cxx() {
  flags="$1 $tidy_flags"
  shift
  sources "$@" | xargs -0 -r python3 scripts/unity_tidy.py '-clang-analyzer-*' "$flags"
}

shell_check() {
  sources abel .ci/run '*.sh' | xargs -0 shellcheck
}

check() {
  name=$1
  shift
  echo "  LINT    $name"
  "$@" || failed="$failed, $name"
}

if [ "${1:-}" = --format ]; then
  clang_format -i && ruff check --quiet --select I --fix && ruff format --quiet
  exit
fi

check clang-format clang_format --dry-run --Werror
check "ruff format" ruff format --check --quiet
check "ruff check" ruff check --quiet
check mypy mypy --no-error-summary
check shellcheck shell_check
check layers python3 scripts/layers.py "$KERNEL_BUILD"
check "layers (Python)" python3 scripts/python_layers.py
check "clang-tidy (guest programs)" tidy_c "$USER_TIDY_FLAGS" 'libc/*.c' 'user/*.c' 'tests/*.c'
check "clang-tidy (plugin)" tidy_c "$MTRACE_TIDY_FLAGS" 'tools/*.c'
check "clang-tidy (kernel)" tidy_cxx "$KERNEL_TIDY_FLAGS" 'kernel/*.cc' 'vm/*.cc' 'fs/*.cc'
check "clang-tidy (host tests)" tidy_cxx "$HOST_TIDY_FLAGS" 'tests/*.cc' ':!tests/host/parsers'
check "clang-tidy (parser tests)" tidy_cxx \
  "-Itests/host/parsers/shim $HOST_TIDY_FLAGS" 'tests/host/parsers/*.cc'

[ -z "$failed" ] || echo "These linters failed: ${failed#, }" >&2
[ -z "$failed" ]
