#!/bin/sh
# Make .venv with the Python that .python-version names, unless it is there. Run from the root.
set -eu
wanted=$(tr -d '[:space:]' <.python-version)

# Run each candidate, since a name proves nothing: pyenv has shims that fail, and Debian's Python
# may lack ensurepip. PyPy and free-threaded builds lack wheels. Prints the interpreter's path.
suitable() {
    PYENV_VERSION=$wanted "$1" -c "
import ensurepip, sys, sysconfig, venv
if '%d.%d' % sys.version_info[:2] != '$wanted' or sys.implementation.name != 'cpython': sys.exit(1)
if sysconfig.get_config_var('Py_GIL_DISABLED'): sys.exit(1)
print(sys._base_executable)" 2>/dev/null
}

# Call a function on every program on PATH with one of these names, until it succeeds.
first() (
    action=$1 IFS=:
    shift
    set -f
    for name; do
        for folder in $PATH; do
            if [ -x "$folder/$name" ] && "$action" "$folder/$name"; then exit 0; fi
        done
    done
    exit 1
)

fetch_with_uv() {
    "$1" python install --no-bin "$wanted" >>"$log" 2>&1 &&
        suitable "$("$1" python find "$wanted" 2>>"$log")"
}

new_venv() {
    "$1" -m venv --clear uv >>"$log" 2>&1
}

# Outside the checkout, where .python-version would disable the shims of pyenv's other versions.
fetch() (
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    cd "$scratch"
    first fetch_with_uv uv || {
        first new_venv python3 python &&
            uv/bin/python -m pip install --only-binary :all: uv >>"$log" 2>&1 &&
            fetch_with_uv "$scratch/uv/bin/uv"
    }
)

if [ -f .venv/pyvenv.cfg ] && suitable .venv/bin/python >/dev/null; then
    .venv/bin/python -c 'import pip' 2>/dev/null || .venv/bin/python -m ensurepip --default-pip
    exit
fi

if [ -n "${PYTHON:-}" ] && python=$(suitable "$PYTHON"); then
    :
elif ! python=$(first suitable "python$wanted" python3 python); then
    echo "Python $wanted was not found, so uv will fetch it."
    log=$PWD/.venv.log
    : >"$log"
    if ! python=$(fetch); then
        echo "Install Python $wanted from python.org, or run make PYTHON=/path/to/python$wanted:" \
            "it could not be fetched (see .venv.log)." >&2
        exit 1
    fi
    rm "$log"
fi

# It may hold packages that the user installed, so it is not deleted.
if [ -e .venv ] || [ -L .venv ]; then
    old=$(mktemp -d .venv.old.XXXX)
    mv .venv "$old"
    echo ".venv did not have Python $wanted. It is now in $old, which you can delete."
fi
echo "Making .venv with $python"
"$python" -m venv .venv
