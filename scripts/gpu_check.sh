#!/usr/bin/env bash
# Builds for the GPU in this machine, tests, runs compute-sanitizer and benchmarks, with no network.
# Name steps to run only those. docs/development.md says what each needs.
set -uo pipefail
cd "$(dirname "$0")/.."
export USVS_CUDA=ON PYTHONUNBUFFERED=1 PYTHONPATH=$PWD${PYTHONPATH:+:$PYTHONPATH}
logs=${USVS_LOGS:-build/gpu/logs}
pytest=(python3 -m pytest -q --tb=short)
kernel_tests=(python_tests/test_{values,median_pool,slic,recolor,layers,cuda}.py)
benchmarks=(benchmarks/test_{frame,pooling,blocks}.py --device cuda --benchmark-disable
  -k "test_gpu or mecs or gcsa or (pooling and normal)")

# In seconds. With the waits for a kill they add up to nine and a half minutes.
declare -A limits=([build]=100 [kernels]=50 [network]=80 [memcheck]=45 [racecheck]=45 [compile]=70
  [benchmarks]=165)
steps=(build kernels network memcheck racecheck compile benchmarks)
for step in "$@"; do
  [[ -v limits[$step] ]] || { echo "usage: $0 [STEP...], from: ${steps[*]}" >&2 && exit 2; }
done
(($#)) && steps=("$@")

build() {
  cmake -S . -B build/gpu -DCMAKE_BUILD_TYPE=Release -DPython_EXECUTABLE="$(command -v python3)" \
    -Dpybind11_DIR="$(python3 -m pybind11 --cmakedir)" &&
    cmake --build build/gpu -j "$(nproc)" && cmake --install build/gpu --prefix . &&
    python3 -c "import sys, usvs_ext.devices as d; sys.exit(d.why_no_cuda())" # or tests would skip
}

kernels() { "${pytest[@]}" -m gpu "${kernel_tests[@]}"; }

network() {
  "${pytest[@]}" -m gpu python_tests/test_{gpu_frame,nn,contract,training}.py \
    -k "not (compile or opcheck)"
}

# Without torch's cache each tensor is an allocation of its own, whose edges memcheck can see.
sanitize() {
  PYTORCH_NO_CUDA_MEMORY_CACHING=1 compute-sanitizer --tool "$1" --error-exitcode 1 \
    --kernel-name kns=usvs "${pytest[@]}" -m gpu "${kernel_tests[@]}" python_tests/test_nn.py \
    -k "test_layers or one_call or several_tiles or test_fused_attention[ or planes or squares or scene"
}
memcheck() { sanitize memcheck; }
racecheck() { sanitize racecheck; }

# One by one, the peers would take most of the benchmarks' time to compile.
compile() { "${pytest[@]}" "${benchmarks[@]}" --warm-up -n logical; }
benchmarks() { "${pytest[@]}" "${benchmarks[@]}" --tb=line; }

mkdir -p "$logs"
status=0
for step in "${steps[@]}"; do
  start=$SECONDS verdict=ok limit=$((${limits[$step]} * ${USVS_PATIENCE:-1}))
  # Only SIGKILL ends a process that waits for a hung kernel.
  timeout --kill-after=2 "$limit" \
    bash -c "$(declare -p pytest kernel_tests benchmarks; declare -f); $step" >"$logs/$step.log" 2>&1 ||
    { verdict="FAILED ($?)" status=1; }
  [[ $verdict != ok ]] && ((SECONDS - start >= limit)) && verdict="OVERRAN"
  printf '%-10s %4d s  %-12s %s\n' "$step" $((SECONDS - start)) "$verdict" "$(tail -n 1 "$logs/$step.log")"
  [[ $step == build && $status == 1 ]] && break
done
echo "The logs, and the benchmarks' table, are in $logs"
exit $status
