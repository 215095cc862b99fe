"""Every kernel builds for real cards, and keeps its values in registers."""

import re

import ml_dtypes
import numpy as np
import pytest

from gpukmeans.backends.cuda.assigner import Plan
from gpukmeans.backends.cuda.launch import OPTIONS, cell_defines, only, source
from gpukmeans.backends.cuda.tables import MOST_RANKS
from tests import fake_gpu

COMMON_DTYPES = "u1", "f2", "f4", "f8"
OTHER_DTYPES = "i1", "u2", "i4", "i8", ml_dtypes.bfloat16  # One integer of each width.


def variants(dtype):
    """Ranking is slow to compile, so each length of its lists goes with one metric."""
    cells = cell_defines(np.dtype(dtype))
    yield from ((file, cells) for file in ("rows.cu", "setup.cu", "sums.cu"))
    for is_l2 in 0, 1:
        metric = *cells, ("IS_L2", is_l2)
        yield from (("distances.cu", metric), ("candidates.cu", metric))
        yield "ranking.cu", (*metric, ("COUNT", 4 if is_l2 else 1))
        for gathers in {False, dtype == "f4"}:
            yield "differences.cu", metric + Plan(False, gathers).defines
    yield from (("recheck.cu", (*cells, ("GATHERED", gathers))) for gathers in (0, 1))
    for size in {2, 4, 1 if dtype == "u1" else 2}:
        yield "bounds.cu", (*cells, ("GATHERED", 1), ("OPERAND_BYTES", size))
    for as_bytes in {False, dtype == "u1"}:
        for aligned in False, True:
            yield "products.cu", cells + Plan(True, False, as_bytes, aligned).defines
    if dtype in ("u1", "f2"):
        yield "products.cu", cells + Plan(True, True, dtype == "u1", True).defines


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
        check(fake_gpu.ARCHITECTURES[turn % 4], file, defines)


@pytest.mark.parametrize("arch", fake_gpu.ARCHITECTURES)
def test_the_longest_ranking(arch):
    defines = *cell_defines(np.dtype("f4")), ("IS_L2", 1), ("COUNT", MOST_RANKS)
    code = only("rank", source("ranking.cu", defines))
    used = fake_gpu.compile_for(arch, code, OPTIONS).kernels["rank"]
    assert (used.spilled_bytes, used.stack_bytes) == (0, 0)


def loops(ptx):
    """The text between each label and each later branch back to it."""
    for label in re.finditer(r"^(\$\w+):", ptx, re.MULTILINE):
        for branch in re.finditer(rf"bra(\.uni)?\s+{re.escape(label[1])};", ptx[label.end() :]):
            yield ptx[label.end() :][: branch.start()]


def test_a_loop_over_float32_cells_takes_float64_only_for_the_reference_or_a_sum():
    with_float64, with_reference = set(), set()
    for file, defines in variants("f4"):
        ptx = fake_gpu.compile_for(75, source(file, defines), OPTIONS).ptx
        for name, body in re.findall(r"\.entry (\w+)(.*?)^}", ptx, re.DOTALL | re.MULTILINE):
            reading = [loop for loop in loops(body) if re.search(r"ld\.global\S*\.\w32", loop)]
            for loop in (a for a in reading if not any(b in a and b != a for b in reading)):
                if re.search(r"^\s*(add|sub|mul|fma|cvt)\S*\.f64", loop, re.MULTILINE):
                    # The reference widens a cell, and then subtracts a centre.
                    is_reference = "cvt.f64.f32" in loop and "sub.rn.f64" in loop
                    with_float64.add("the reference" if is_reference else name)
                    with_reference |= {name} if is_reference else set()
    # `pack` reads centres, `distances` is the reference's table, and the others add up weights.
    assert with_float64 == {"the reference", "pack", "distances", "count_moves", "count_digits"}
    in_answers = {"own_distances", "rank", "list_arcs"}
    in_near_ties = {"recheck", "try_candidates", "label_stack", "float32_distances"}
    # Splitting a cell into limbs takes the same two instructions.
    assert with_reference == in_answers | in_near_ties | {"sum_moves"}
