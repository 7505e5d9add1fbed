#!/usr/bin/env bash
# Builds for the GPU in this machine, tests, runs compute-sanitizer and benchmarks, with no network.
# The active Python needs the package's dependencies and its `dev` and `benchmark` extras.
set -uo pipefail
cd "$(dirname "$0")/.."
export USVS_CUDA=ON PYTHONPATH=$PWD
summary=()

step() { # a name, a limit in seconds, and a command
  local start=$SECONDS verdict=ok
  timeout --signal=INT "$2" "${@:3}" || verdict="FAILED ($?)"
  summary+=("$(printf '%-10s %4d s  %s' "$1" $((SECONDS - start)) "$verdict")")
  [[ $verdict == ok ]]
}

report() {
  printf '%s\n' "" "${summary[@]}"
  [[ ${summary[*]} != *FAILED* ]]
  exit
}

step configure 30 cmake -S . -B build/gpu -DCMAKE_BUILD_TYPE=Release \
  -DPython_EXECUTABLE="$(command -v python3)" -Dpybind11_DIR="$(python3 -m pybind11 --cmakedir)" || report
step build 120 cmake --build build/gpu -j "$(nproc)" || report
step install 10 cmake --install build/gpu --prefix . || report

step tests 150 python3 -m pytest -q -m gpu -k "not compile and not opcheck"
# Without torch's cache each tensor is an allocation of its own, whose edges memcheck can see.
for tool in memcheck racecheck; do
  step $tool 60 env PYTORCH_NO_CUDA_MEMORY_CACHING=1 \
    compute-sanitizer --tool $tool --error-exitcode 1 --kernel-name kns=usvs \
    python3 -m pytest -q -m gpu -k "test_fused_attention and not size or worked or large_planes or (equal_the_twins and scene)"
done
step benchmarks 170 python3 -m pytest benchmarks -q --device cuda --benchmark-disable --tb=line \
  -k "test_frame.py or ((mecs or gcsa) and cl) or (16x128 and normal)" "$@"
report
