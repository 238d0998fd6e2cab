"""What this machine offers an encoder: how many threads, and which quick arithmetic."""

import functools
import os
from pathlib import Path

from keras_sae._utils.arguments import one_of

# For each kind of input: its quick precision, and the instructions of which it needs any one.
_QUICK = {
    "text": ("int8", {"avx512_vnni", "avx_vnni"}),
    "image": ("bfloat16", {"avx512_bf16"}),
}


def threads() -> int:
    """Within the process's affinity, its container's quota and OMP_NUM_THREADS."""
    from joblib import cpu_count

    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if limit.isdecimal() and int(limit):
        return min(int(limit), cpu_count())
    return cpu_count()


def allows_shortcuts() -> bool:
    asked = os.environ.get("KERAS_SAE_PRECISION") or "auto"
    return one_of("KERAS_SAE_PRECISION", asked, ("auto", "float32")) == "auto"


def quick_precision(kind: str) -> str:
    precision, instructions = _QUICK[kind]
    return precision if instructions & _instructions() else "float32"


@functools.cache
def _instructions() -> frozenset[str]:
    """Only Linux lists them."""
    path = Path("/proc/cpuinfo")
    return frozenset(path.read_text("utf-8").split() if path.exists() else ())
