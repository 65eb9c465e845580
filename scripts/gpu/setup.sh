# Read by check and train: makes the project and the packed wheels importable, without changing the machine.
cd "$(dirname "$0")/../.."
OUT=${OUT:-out}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$OUT"
python3 -m pip install --quiet --no-index --no-deps --target "$scratch/site" gpu-pack/wheels/*.whl
export PYTHONPATH="$PWD/src:$scratch/site"
