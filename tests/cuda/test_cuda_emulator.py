"""The emulator passes right kernels, and catches each kind of planted fault."""

import numpy as np
import pytest

from tests import fake_gpu
from tests.fake_gpu import ARCHITECTURES, ORDERS, CompileException, KernelFault

# Each block sums its part, and the last one to finish adds up the parts.
TOTAL = """
extern "C" __global__ void __launch_bounds__(128)
total(const int* values, int n, int* parts, unsigned* finished, int* result) {
  __shared__ int warp_sums[4], is_last;
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int sum = i < n ? values[i] : 0;
  for (int step = 16; step; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
  if (threadIdx.x % 32 == 0) warp_sums[threadIdx.x / 32] = sum;
  __syncthreads();  // sums
  if (threadIdx.x == 0) {
    for (int warp = 1; warp < 4; warp++) sum += warp_sums[warp];
    parts[blockIdx.x] = sum;
    __threadfence();
    is_last = atomicAdd(finished, 1) == gridDim.x - 1;
  }
  __syncthreads();  // is_last
  if (is_last && threadIdx.x < gridDim.x) atomicAdd(result, parts[threadIdx.x]);
}
"""


@pytest.fixture
def cp():
    with fake_gpu.installed() as gpu:
        yield gpu.cupy


def run_total(cp, source=TOTAL):
    outputs = cp.empty(3, "i4"), cp.zeros(1, "u4"), cp.zeros(1, "i4")
    cp.RawKernel(source, "total")(
        (3,), (128,), (cp.arange(300, dtype="i4"), np.int32(300), *outputs)
    )
    return outputs[-1].item()


def run(cp, body, *, threads=32, shared_mem=0, **arrays):
    """Run `body` on one block, with `t` the thread's index, and give back the arrays."""
    types = {"i4": "int", "u4": "unsigned", "f4": "float", "f8": "double", "u1": "unsigned char"}
    types["f2"] = "unsigned short"
    parameters = ", ".join(f"{types[a.dtype.str[1:]]}* {name}" for name, a in arrays.items())
    source = f'extern "C" __global__ void k({parameters}) {{ int t = threadIdx.x; {body} }}'
    arguments = tuple(cp.asarray(a, order="C") for a in arrays.values())
    cp.RawKernel(source, "k")((1,), (threads,), arguments, shared_mem=shared_mem)
    return {name: argument.get() for name, argument in zip(arrays, arguments, strict=True)}


@pytest.mark.parametrize("order", ORDERS)
def test_cuda_right_kernel_passes(order):
    with fake_gpu.installed(order=order) as gpu:
        assert run_total(gpu.cupy) == sum(range(300))


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("__syncthreads();  // sums", "", "(race in|uninitialised) shared"),
        ("__threadfence();", "", "race in global"),
        ("atomicAdd(result, parts[threadIdx.x])", "*result += parts[threadIdx.x]", "race in glob"),
        ("is_last && ", "", "race in global"),
        ("i < n", "i <= n", "bounds in global.*byte 1200 of argument 0"),
        ("int warp = 1; warp < 4", "int warp = 1; warp < 5", "out of bounds"),
        ("threadIdx.x % 32 == 0", "threadIdx.x == 0", "uninitialised shared"),
        ("__syncthreads();  // is_last", "if (i % 2) __syncthreads(); else return;", "barrier"),
        ("int sum =", "if (i >= n) return; int sum =", "divergent warp"),
        ("bounds__(128)", "bounds__(64)", "launch limit"),
    ],
)
def test_cuda_planted_fault_is_caught(order, right, wrong, message):
    with fake_gpu.installed(order=order) as gpu, pytest.raises(KernelFault, match=message):
        run_total(gpu.cupy, TOTAL.replace(right, wrong))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("x[t] = ((int4*)(x + 33))->y;", "misaligned"),
        ("__shared__ int s[128]; ((int4*)s)[t] = int4{};", "misaligned"),
        ("extern __shared__ int s[]; s[t + 1] = t;", "bounds in shared"),
        ("__shared__ int a[31], b[9]; int* p = x[0] ? b : a; p[t] = t;", "bounds in shared"),
        ("x[t - 1] = t;", "byte -4 of argument 0"),
        ("x[t] = t; __shfl_sync(~0u, t, 0); x[32 + t] = x[t ^ 1];", "race in global"),
        ("int v = x[0]; __syncwarp(t < 16 ? 0xffff : ~0xffff); x[t] = v + 1;", "race in global"),
        ("if (t < 16) x[t] = __shfl_down_sync(0xffff, t, 1);", "not in the mask"),
        ("if (t % 2) __syncthreads();\n else __syncthreads();", "wait at another"),
        ("x[t] = t * 2000000000;", "overflow"),
        ("x[t] = 1 / x[t];", "division by zero"),
        (
            "__shared__ int s[32]; emu::cp_async<4>(s + t, x + t); emu::cp_async_commit_group();"
            "emu::cp_async_wait_group(1); x[32 + t] = s[t];",
            "missing barrier or wait",
        ),
    ],
)
def test_cuda_bad_statement_is_caught(cp, body, message):
    with pytest.raises(KernelFault, match=message):
        run(cp, body, shared_mem=128, x=np.zeros(64, "i4"))


def test_cuda_launch_is_checked_against_signature_and_limits(cp):
    source = """extern __shared__ __align__(16) unsigned char bytes[];
    template <class T> __global__ void fill(T* x, int n) {
      bytes[n] = VALUE; *x = bytes[n] + __CUDA_ARCH__; }"""
    module = cp.RawModule(code=source, options=("-DVALUE=7",), name_expressions=["fill<float>"])
    fill, x, n = module.get_function("fill<float>"), cp.zeros(4, "f4"), np.int32(60_000)
    for grid, block, arguments, message in [
        ((1,), (1,), (x,), "takes 2 arguments"),
        ((1,), (1,), (x, 3), "must be int32, not int64"),
        ((1,), (1,), (x, cp.asarray(n)), r"not int32\*"),
        ((1,), (1,), (x.astype("f8"), n), r"must be float32\*"),
        ((1,), (1,), (x[::2], n), "contiguous"),
        ((0,), (1,), (x, n), "launch limit"),
        ((1,), (64, 32), (x, n), "launch limit"),
        ((1,), (1,), (x, n), "max_dynamic_shared"),
    ]:
        with pytest.raises(KernelFault, match=message):
            fill(grid, block, arguments, shared_mem=65536)
    fill.max_dynamic_shared_size_bytes = 65536
    fill((1,), (1,), (x, n), shared_mem=65536)
    assert x[0] == 907
    with pytest.raises(CompileException):
        cp.RawKernel("__global__ void mangled() {}", "mangled").compile()


def test_cuda_collectives_and_integer_intrinsics(cp):
    body = """
      __shared__ unsigned char bytes[64];
      bytes[t] = t; __syncwarp();
      int row[] = {bytes[t ^ 1], __shfl_xor_sync(~0u, t, 5), __shfl_up_sync(~0u, t, 1, 8),
        __shfl_sync(~0u, t, 3, 16), __popc(__ballot_sync(~0u, t < 40)), __any_sync(~0u, t == 0),
        __all_sync(~0u, t), __syncthreads_count(t % 4 == 0), __dp4a(-1, t, 0),
        (int)__dp4a(~0u, (unsigned)t, 0u), __ffs(8) + __clz(0)};
      for (int i = 0; i < 11; i++) x[64 * i + t] = row[i];"""
    t = np.arange(64)
    expected = [t ^ 1, t ^ 5, t - (t % 8 > 0), t // 16 * 16 + 3, np.where(t < 32, 32, 8)]
    expected += [t < 32, t >= 32, 16, -t, 255 * t, 36]
    result = run(cp, body, threads=64, x=np.zeros((11, 64), "i4"))["x"]
    np.testing.assert_array_equal(result, np.broadcast_arrays(*expected))


def test_cuda_rounding_and_flush_to_zero(cp):
    body = """
      f[2] = __fadd_ru(1, f[0]); f[3] = __fadd_rd(-1, -f[0]); f[4] = f[0] * f[1];
      f[5] = __double2float_ru(1 + d[1]); f[6] = fmaxf(sqrtf(4), __int_as_float(-1));
      d[2] = __dmul_rn(d[0], d[0]); d[3] = __dsub_rn(__dmul_rn(1 + d[1], 1 - d[1]), 1);"""
    f, d = np.float32([1e-20, 1e-20, 0, 0, 1, 0, 0]), np.float64([1e-160, 2**-30, 0, 1])
    result = run(cp, body, threads=1, f=f, d=d)
    assert result["f"][2:].tolist() == [1 + 2**-23, -1 - 2**-23, 0, 1 + 2**-23, 2]
    assert result["d"][2:].tolist() == [d[0] * d[0], 0]
    assert f[0] * f[1] > 0  # the host's own mode is back


def test_cuda_half_conversions_match_numpy(cp):
    halves = np.arange(0x7C01, dtype="u2").view("f2")
    exact = halves.astype("f4")
    ties = -(exact + np.roll(exact, 1)) / 2
    body = f"""for (int i = t; i < {len(halves)}; i += 32) {{
      float wide = emu::half_to_float(h[i]); h[i] = emu::float_to_half(f[i]); f[i] = wide; }}"""
    result = run(cp, body, h=halves, f=ties)
    np.testing.assert_array_equal(result["f"], exact)
    np.testing.assert_array_equal(result["h"], ties.astype("f2"))


@pytest.mark.parametrize(
    ("call", "dtype", "m", "k"),
    [
        ("mma_m8n8k16(c, a[0], b[0])", "u1", 8, 16),
        ("mma_m16n8k32(c, a, b)", "u1", 16, 32),
        ("mma_m16n8k32<emu::Element::s8>(c, a, b)", "i1", 16, 32),
        ("mma_m16n8k8_f16(c, a, b[0])", "f2", 16, 8),
        ("mma_m16n8k16_f16(c, a, b)", "f2", 16, 16),
    ],
)
def test_cuda_tiles_copied_loaded_and_multiplied_give_the_product(cp, call, dtype, m, k):
    operands = np.random.default_rng(0).integers(-128, 128, (m + 8, k)).astype(dtype)
    chunks = operands[0].nbytes // 16
    body = f"""
      __shared__ uint4 tile[{m + 8}][{chunks}];
      for (int i = t; i < {(m + 8) * chunks}; i += 32) emu::cp_async<16>(*tile + i, x + 16 * i);
      emu::cp_async_commit_group(); emu::cp_async_wait_group(0); __syncwarp();
      unsigned a[{m // 8 * chunks}], b[{chunks}];
      emu::ldmatrix(a, &tile[t % {m}][t / {m} % {chunks}]);
      emu::ldmatrix(b, &tile[{m} + t % 8][t / 8 % {chunks}]);
      {"float" if dtype == "f2" else "int"} c[{m // 4}] = {{}};
      emu::{call};
      for (int i = 0; i < {m // 4}; i++) y[(t / 4 + i / 2 * 8) * 8 + t % 4 * 2 + i % 2] = c[i];"""
    result = run(cp, body, x=operands.view("u1"), y=np.zeros((m, 8)))
    exact = operands.astype("f8")
    np.testing.assert_array_equal(result["y"], exact[:m] @ exact[m:].T)


def test_cuda_tensor_cores_cut_each_term_before_adding(cp):
    """Each of the 8 products is 3 * 2^-26, and together they would change a float32 of 1."""
    body = """
      const unsigned a[2] = {0x0E000E00, 0x0E000E00};  // Halves of 1.5 * 2^-12.
      float c[4] = {1, 1, 0, 0};
      emu::mma_m16n8k8_f16(c, a, 0x08000800);  // Halves of 2^-13.
      if (t == 0) y[0] = c[0], y[1] = c[2];"""
    assert run(cp, body, y=np.zeros(2))["y"].tolist() == [1, 24 * 2**-26]


def test_cuda_twins_follow_the_architecture():
    with fake_gpu.installed(compute_capability=75) as gpu, pytest.raises(CompileException):
        run(gpu.cupy, "emu::cp_async_commit_group();")


def test_cuda_graph_replays_launches_and_keeps_nothing_alive(cp):
    bump = cp.RawKernel('extern "C" __global__ void bump(int* x) { ++*x; }', "bump")
    count = cp.zeros(1, "i4")
    with cp.cuda.Stream() as stream:
        stream.begin_capture()
        bump((1,), (1,), (count,))
        count *= 2
        graph = stream.end_capture()
    graph.launch()
    graph.launch()
    assert count.item() == 6
    del count
    with pytest.raises(KernelFault, match="freed"):
        graph.launch()


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_cuda_nvrtc_reports_resources(arch):
    source = TOTAL + "template <int n> __global__ void put(int* x) { *x = n; }"
    kernels = fake_gpu.compile_for(arch, source, name_expressions=["put<1>"]).kernels
    assert kernels.keys() == {"total", "put<1>"}
    assert kernels["total"].registers > 0
    assert kernels["total"].spilled_bytes == 0
    assert kernels["total"].static_shared_bytes >= 20


def test_cuda_nvrtc_error_carries_the_log():
    with pytest.raises(CompileException, match="FLT_MAX"):
        fake_gpu.compile_for(75, "__global__ void k(float* x) { *x = FLT_MAX; }")


@pytest.mark.parametrize(("ci", "outcome"), [("", pytest.skip), ("true", pytest.fail)])
def test_cuda_missing_compiler_skips_except_in_ci(monkeypatch, ci, outcome):
    monkeypatch.setenv("CI", ci)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(outcome.Exception, match="emulator needs"):
        fake_gpu.require_emulator()
