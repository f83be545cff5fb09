"""The processor that Numba compiles for, and the sizes that follow from it."""

from llvmlite import binding
from numba.core import codegen, config

TRIPLE = binding.get_process_triple()
CPU = config.CPU_NAME or binding.get_host_cpu_name()
FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
IS_X86 = TRIPLE.startswith("x86")
IS_ARM = TRIPLE.startswith(("aarch64", "arm64"))

# TILE_ROWS[v - 1] is the tallest matmul tile that is v vectors wide. Its sums, one row of the
# right operand and a broadcast must all fit in registers.
TILE_ROWS: tuple[int, ...]
if "+avx512f" in FEATURES.split(","):
    VECTOR_BYTES, TILE_ROWS = 64, (12, 8, 8, 6, 1, 1, 1, 1)
elif "+avx" in FEATURES.split(","):
    VECTOR_BYTES, TILE_ROWS = 32, (8, 6, 1, 1, 1, 1)
elif IS_ARM:
    VECTOR_BYTES, TILE_ROWS = 16, (8, 8, 6, 5)
else:
    VECTOR_BYTES, TILE_ROWS = 16, (8, 5)

# The skipping product's row of sums: enough vectors to keep the multipliers busy, and the most.
BEST_STRIP, STRIP_VECTORS = (16, 16) if IS_ARM else (8, 10)
# The part of `b` that it keeps in the first cache
PANEL_BYTES = 2**15 if VECTOR_BYTES == 64 else 20 * 2**10


def stride_for(n: int, lanes: int) -> int:
    """Whole vectors, but never a multiple of 512 bytes: such rows would share a few cache sets."""
    vectors = (n + lanes - 1) // lanes
    return (vectors + (vectors % (512 // VECTOR_BYTES) == 0)) * lanes
