"""Check and time every installed backend on the GPU, and record it in benchmarks/results/gpu/."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CASES = ("mnist_epoch", "small_table", "contractive_step", "xla", "precision")
# The rivals run on the backend's card, so the backend must not claim all its memory.
MEMORY_ON_DEMAND = {"TF_FORCE_GPU_ALLOW_GROWTH": "true", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}


def record(backend: str, out: Path) -> bool:
    """Whether the check passed and the benchmarks ran."""
    environment = {**os.environ, **MEMORY_ON_DEMAND, "KERAS_BACKEND": backend}
    command = [sys.executable, "-m", "keras_sae", "check-gpu"]
    check = subprocess.run(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, text=True)
    print(check.stdout, end="", flush=True)
    if check.stdout:  # it prints nothing where there is no GPU
        out.mkdir(parents=True, exist_ok=True)
        (out / f"{backend}_check.txt").write_text(check.stdout)
    if check.returncode:
        return False
    command = [sys.executable, "-m", "benchmarks", "--out", str(out), "--cases", *CASES]
    return not subprocess.run(command, cwd=ROOT, env=environment).returncode


def main() -> None:
    out = ROOT / "benchmarks" / "results" / "gpu"
    if len(sys.argv) > 1:
        out = Path(sys.argv[1]).resolve()
    installed = filter(importlib.util.find_spec, ("tensorflow", "jax", "torch"))
    failed = [backend for backend in installed if not record(backend, out)]
    if failed:
        sys.exit(f"No complete GPU results for: {', '.join(failed)}")


if __name__ == "__main__":
    main()
