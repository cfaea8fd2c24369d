#!/usr/bin/env bash
# ./run.sh                  set up, and build the bundled example
# ./run.sh test [ARGS]      set up, and run ruff, mypy and pytest
# ./run.sh bench [ARGS]     set up, and run the benchmarks
# ./run.sh python [ARGS]    Python with tercet, datasets and torch
# ./run.sh build ...        this and anything else goes to the tercet command
# TERCET_EXTRAS=s3,dask adds extras to that command's environment, and PYTHON chooses the interpreter.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
extras=${TERCET_EXTRAS:+[$TERCET_EXTRAS]}

find_python() {
  for python in "${PYTHON:-python3}" python3.14 python3.13 python3.12 python3.11; do
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      echo "$python"
      return
    fi
  done
  echo "run.sh: tercet needs Python 3.11 or later. Install it, or set PYTHON to its path." >&2
  return 1
}

# Installs into the folder $1, with the extras $2, unless it is up to date.
set_up() {
  local venv=$root/$1 stamp
  stamp="$root ${2:-} $(cksum <"$root/setup.py")"
  if [ "$(cat "$venv/stamp" 2>/dev/null)" != "$stamp" ]; then
    echo "Setting up $venv, which takes a few minutes" >&2
    local python
    python=$(find_python)
    "$python" -m venv --clear "$venv"
    "$venv/bin/python" -m pip install --quiet --editable "$root${2:-}" >&2
    echo "$stamp" >"$venv/stamp"
  fi
}

# There are two environments because Beam starts more slowly when pandas and the cloud clients are installed.
case "${1:-}" in
  "")
    set_up .venv "$extras"
    cd "$root"
    exec .venv/bin/tercet build --recipe examples/example.toml
    ;;
  test)
    set_up .venv-test "[test]"
    cd "$root"
    .venv-test/bin/ruff check .
    .venv-test/bin/ruff format --check .
    .venv-test/bin/mypy
    exec .venv-test/bin/python -m pytest "${@:2}"
    ;;
  bench)
    set_up .venv "$extras"
    set_up .venv-test "[test]"
    PYTHONPATH=$root exec "$root/.venv/bin/python" -m benchmarks "${@:2}"
    ;;
  python)
    set_up .venv-test "[test]"
    exec "$root/.venv-test/bin/python" "${@:2}"
    ;;
  *)
    set_up .venv "$extras"
    exec "$root/.venv/bin/tercet" "$@"
    ;;
esac
