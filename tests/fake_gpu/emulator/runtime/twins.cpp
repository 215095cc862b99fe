// The work behind include/twins.h.
#include <algorithm>
#include <cmath>

#include "runtime.h"

namespace emu {
namespace {

// Each register holds consecutive elements along k. With lane = 4 * group + quarter:
//   a[r] is row group + 8 * (r % row_halves), at part 4 * (r / row_halves) + quarter of k;
//   b[r] is column group, at part 4 * r + quarter of k;
//   c[r] is row group + 8 * (r / 2) and column 2 * quarter + r % 2.
struct Fragments { unsigned a[4], b[2]; };

int byte_of(unsigned word, int index, Element type) {
  return type == Element::s8 ? int8_t(word >> 8 * index) : uint8_t(word >> 8 * index);
}

int dot(unsigned a, Element a_type, unsigned b, Element b_type) {
  int sum = 0;
  for (int i = 0; i < 4; i++) sum += byte_of(a, i, a_type) * byte_of(b, i, b_type);
  return sum;
}

float truncate(double exact) {
  float nearest = exact;
  return std::fabs(nearest) > std::fabs(exact) ? std::nextafter(nearest, 0.0f) : nearest;
}

// PTX leaves the rounding open. Turing to Ada, the least exact cards, cut each term to 24 bits
// after the largest one's first, and then truncate the sum.
float add_products(float total, const double (&products)[8]) {
  double largest = std::fabs(total), sum = total;
  for (double product : products) largest = std::max(largest, std::fabs(product)), sum += product;
  if (largest == 0 || !std::isfinite(sum)) return sum;
  const double scale = std::ldexp(1.0, 24 - std::ilogb(largest));
  long long units = total * scale;
  for (double product : products) units += static_cast<long long>(product * scale);
  return truncate(units / scale);
}

void require_aligned(const void* address, size_t size, const char* instruction) {
  if (uintptr_t(address) % size) fail("misaligned %s: it needs %zu bytes", instruction, size);
}

}  // namespace

float half_to_float(unsigned short half) {
  unsigned sign = unsigned(half >> 15) << 31, exponent = half >> 10 & 31, fraction = half & 1023;
  if (exponent == 0) return bit_cast<float>(sign | bit_cast<unsigned>(fraction * 0x1p-24f));
  return bit_cast<float>(sign | (exponent == 31 ? 255 : exponent + 112) << 23 | fraction << 13);
}

unsigned short float_to_half(float value) {
  if (std::isnan(value)) return 0x7FFF;
  unsigned sign = std::signbit(value) << 15;
  float size = std::fabs(value);
  if (size >= 65520) return sign | 0x7C00;
  int exponent = size < 0x1p-14f ? -14 : std::ilogb(size);
  // The leading bit of the significand, and any carry from rounding, add into the exponent.
  return sign | (((exponent + 14) << 10) + int(std::rint(std::ldexp(size, 10 - exponent))));
}

void mma(MmaShape shape, Element a_type, Element b_type, void* c, const unsigned* a,
         const unsigned* b, int line) {
  Fragments mine{};
  memcpy(mine.a, a, sizeof *a * shape.row_halves * shape.depth_halves);
  memcpy(mine.b, b, sizeof *b * shape.depth_halves);
  post(kAllLanes, &mine, sizeof mine, line);
  auto of_lane = [](int lane) { return reinterpret_cast<const Fragments*>(delivered_by(lane)); };
  for (int r = 0; r < 2 * shape.row_halves; r++) {
    int group = lane() / 4, column = 2 * (lane() % 4) + r % 2;
    for (int half = 0; half < shape.depth_halves; half++) {
      double products[8];
      for (int quarter = 0; quarter < 4; quarter++) {
        const unsigned left = of_lane(4 * group + quarter)->a[half * shape.row_halves + r / 2];
        const unsigned right = of_lane(4 * column + quarter)->b[half];
        if (a_type != Element::f16) {
          static_cast<unsigned*>(c)[r] += dot(left, a_type, right, b_type);
          continue;
        }
        products[2 * quarter] = double(half_to_float(left)) * half_to_float(right);
        products[2 * quarter + 1] = double(half_to_float(left >> 16)) * half_to_float(right >> 16);
      }
      float& real = static_cast<float*>(c)[r];
      if (a_type == Element::f16) real = add_products(real, products);
    }
  }
}

// Lanes 8m to 8m + 7 name the rows of matrix m, and each group of four lanes receives one row.
void load_matrices(unsigned* registers, int count, const void* row, bool transposed, int line) {
  if (lane() < 8 * count) {
    if (!memory::is_shared(row)) fail("ldmatrix reads only shared memory");
    require_aligned(row, 16, "ldmatrix");
  }
  post(kAllLanes, &row, sizeof row, line);
  for (int matrix = 0; matrix < count; matrix++) {
    unsigned short pair[2];
    for (int i = 0; i < 2; i++) {
      int down = lane() / 4, across = 2 * (lane() % 4) + i;
      if (transposed) std::swap(down, across);
      const unsigned short* source;
      collect(8 * matrix + down, &source, sizeof source);
      memory::check(source + across, 2, memory::kRead, CALLER);
      pair[i] = source[across];
    }
    memcpy(&registers[matrix], pair, sizeof pair);
  }
}

void start_copy(void* shared, const void* global, size_t size, size_t source_size) {
  if (!memory::is_shared(shared) || memory::is_shared(global) || source_size > size)
    fail("cp.async copies at most its size, from global to shared memory");
  require_aligned(shared, size, "cp.async");
  require_aligned(global, size, "cp.async");
  if (source_size) memory::check(global, source_size, memory::kRead, CALLER);
  memory::check(shared, size, memory::kPendingWrite, CALLER);
  current->copies.push_back({static_cast<char*>(shared), static_cast<const char*>(global), size,
                             source_size, current->copy_groups});
}

void commit_copies() { current->copy_groups++; }

void finish_copies(size_t groups_left) {
  auto& copies = current->copies;
  auto copy = copies.begin();
  for (; copy != copies.end() && copy->group + groups_left < current->copy_groups; ++copy) {
    memory::check(copy->to, copy->size, memory::kWrite, CALLER);
    memset(copy->to, 0, copy->size);
    memcpy(copy->to, copy->from, copy->source_size);
  }
  copies.erase(copies.begin(), copy);
}

}  // namespace emu
