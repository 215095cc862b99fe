"""Every kernel builds for real cards, and keeps its values in registers."""

import numpy as np
import pytest

from gpukmeans.backends.cuda.assigner import Plan
from gpukmeans.backends.cuda.launch import OPTIONS, cell_defines, source
from tests import fake_gpu

COMMON_DTYPES = "u1", "f2", "f4", "f8"
OTHER_DTYPES = "i1", "u2", "i4", "i8"  # One integer of each width.


def variants(dtype):
    cells = cell_defines(np.dtype(dtype))
    yield from (("rows.cu", cells), ("sums.cu", cells))
    yield from (("differences.cu", (*cells, ("IS_L2", is_l2))) for is_l2 in (0, 1))
    for as_bytes in {False, dtype == "u1"}:
        for aligned in False, True:
            for k in 1, 10**6:
                plan = Plan.for_products(k, np.dtype(dtype).itemsize, as_bytes, aligned)
                yield "products.cu", cells + plan.defines


def check(arch, file, defines=()):
    compiled = fake_gpu.compile_for(arch, source(file, defines), OPTIONS)
    assert "warning" not in compiled.log
    assert compiled.kernels
    for name, used in compiled.kernels.items():
        assert (used.spilled_bytes, used.stack_bytes) == (0, 0), (file, name, defines)


@pytest.mark.parametrize("arch", fake_gpu.ARCHITECTURES)
@pytest.mark.parametrize("file", ["seeding.cu", "update.cu"])
def test_kernels_that_read_no_rows(file, arch):
    check(arch, file)


@pytest.mark.parametrize("arch", fake_gpu.ARCHITECTURES)
@pytest.mark.parametrize("dtype", COMMON_DTYPES)
def test_kernels_for_common_dtypes(dtype, arch):
    for file, defines in variants(dtype):
        check(arch, file, defines)


@pytest.mark.parametrize("dtype", OTHER_DTYPES)
def test_kernels_for_other_dtypes(dtype):
    """They differ only in how a cell is converted, so the architectures take turns."""
    for turn, (file, defines) in enumerate(variants(dtype), OTHER_DTYPES.index(dtype)):
        check(fake_gpu.ARCHITECTURES[turn % 3], file, defines)
