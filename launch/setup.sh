# Sourced by the other scripts: makes .venv in the checkout if need be, installs the package, and enters it.
# EXTRAS names optional dependencies, as in EXTRAS=dev. PYTHON picks the interpreter, VENV another folder.
cd "$(dirname "${BASH_SOURCE[0]}")/.."
VENV="${VENV:-.venv}"
[ -x "$VENV/bin/pip" ] || "${PYTHON:-python3}" -m venv "$VENV"
source "$VENV/bin/activate"

stamp="$VENV/installed-${EXTRAS:-core}"
wanted="$(pwd; cksum requirements.txt pyproject.toml)"
if [ "$wanted" != "$(cat "$stamp" 2>/dev/null)" ]; then
  echo "Installing into $VENV" >&2
  python -m pip install --quiet --editable ".${EXTRAS:+[$EXTRAS]}"
  echo "$wanted" > "$stamp"
fi
