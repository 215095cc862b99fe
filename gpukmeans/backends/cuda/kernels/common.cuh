// What every kernel may need. NVRTC comes with no headers.

using i64 = long long;
using u64 = unsigned long long;

constexpr unsigned WARP = 0xffffffffu;

__device__ inline int lane() { return threadIdx.x % 32; }
__device__ inline i64 thread_number() { return i64(blockIdx.x) * blockDim.x + threadIdx.x; }
// In a stack, problems of one shape lie end to end, and the grid's second axis goes through them.
__device__ inline i64 problem() { return blockIdx.y; }
__device__ inline float infinity() { return __int_as_float(0x7f800000); }

// The host queues many steps at once. Those after the run's last find its status set, and return.
// Outside a step, `status` is null.
__device__ inline bool halted(const i64* status) { return status && *status; }

// The exponent of the least power of two that is at least `count`.
__device__ inline int bits_for(int count) { return 32 - __clz(count - 1); }

// Each lane gets the total of its group of `width` neighbouring lanes, which is a power of two.
template <class T>
__device__ T warp_sum(T value, int width = 32) {
  for (int step = width / 2; step; step /= 2) value += __shfl_xor_sync(WARP, value, step);
  return value;
}

template <class T>
__device__ T warp_max(T value, int width = 32) {
  for (int step = width / 2; step; step /= 2)
    value = max(value, __shfl_xor_sync(WARP, value, step));
  return value;
}

// Every thread of the block must call it, and gets the total.
__device__ inline double block_sum(double value) {
  __shared__ double of_warps[32];
  value = warp_sum(value);
  __syncthreads();
  if (lane() == 0) of_warps[threadIdx.x / 32] = value;
  __syncthreads();
  double total = 0;
  for (int warp = 0; warp < blockDim.x / 32; warp++) total += of_warps[warp];
  return total;
}
