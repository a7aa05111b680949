// Each consumer's own loop, run on the host. It counts how often each element is visited.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <vector>

using Visits = std::vector<int>;
struct Span { int64_t start, length; };
struct Group { int64_t count, length, tileNum, tileLength, lastTileLength; };

// Ascend C's tail-block loop: former cores first, each with its main tiles and then the last one.
inline std::vector<Span> tail_block_loop(int64_t blockDim, Group former, Group tail) {
  std::vector<Span> tiles;
  for (int64_t core = 0; core < blockDim; ++core) {
    bool is_former = core < former.count;
    Group mine = is_former ? former : tail;
    int64_t offset = is_former ? former.length * core
                                : former.length * former.count + tail.length * (core - former.count);
    for (int64_t i = 0; i < mine.tileNum; ++i)
      tiles.push_back({offset + i * mine.tileLength, mine.tileLength});
    if (mine.lastTileLength)
      tiles.push_back({offset + mine.tileNum * mine.tileLength, mine.lastTileLength});
  }
  return tiles;
}

#define GROUP(t, g) Group{t g##Num, t g##Length, t g##TileNum, t g##TileLength, t g##LastTileLength}
#define TILES(t) tail_block_loop(t blockDim, GROUP(t, former), GROUP(t, tail))
#define AXIS(t, a) \
  tail_block_loop(1, {}, {1, t a##_length, t a##_tileNum, t a##_tileLength, t a##_lastTileLength})

inline bool all_once(const Visits &visits) {
  return std::all_of(visits.begin(), visits.end(), [](int count) { return count == 1; });
}

inline bool covers(const std::vector<Span> &tiles, int64_t length, int64_t alignment = 1) {
  Visits visits(length);
  for (Span tile : tiles) {
    if (tile.start + tile.length > length || tile.start % alignment || tile.length % alignment)
      return false;
    for (int64_t i = 0; i < tile.length; ++i) ++visits[tile.start + i];
  }
  return all_once(visits);
}

inline uint32_t ceil_div(uint32_t a, uint32_t b) { return (a + b - 1) / b; }

// Stand-ins with the template parameters of CATLASS's own types.
namespace Catlass {
template <uint32_t M_ = 1, uint32_t N_ = 1, uint32_t K_ = 1> struct GemmShape {
  static constexpr uint32_t M = M_, N = N_, K = K_;
};
namespace Gemm::Block {
template <uint32_t Offset = 1, uint32_t Direction = 0> struct GemmIdentityBlockSwizzle {
  static_assert(Direction == 0);
  static std::pair<uint32_t, uint32_t> place(uint32_t task, uint32_t rows, uint32_t columns) {
    uint32_t band = task / (Offset * columns), within = task % (Offset * columns);
    uint32_t height = std::min(Offset, rows - band * Offset), column = within / height;
    return {band * Offset + within % height, band % 2 ? columns - 1 - column : column};
  }
};
}  // namespace Gemm::Block
}  // namespace Catlass

// The ping-pong matmul on Atlas A2: what it asserts, then its loops.
template <class L1, class L0, class Scheduler, uint32_t Bytes>
bool pingpong_covers(uint32_t m, uint32_t n, uint32_t k, uint32_t blockDim) {
  static_assert(L1::M == L0::M && L1::N == L0::N && L0::K <= L1::K);
  static_assert(2 * (L1::M + L1::N) * L1::K * Bytes <= 512 * 1024);
  static_assert(2 * L0::M * L0::K * Bytes <= 64 * 1024 && 2 * L0::N * L0::K * Bytes <= 64 * 1024);
  static_assert(L1::M * L1::N * 4 <= 128 * 1024);
  static_assert((L1::M * Bytes | L1::N * Bytes | L1::K * Bytes | L0::K * Bytes) % 32 == 0);
  Visits results(m * n), depth(k);
  uint32_t rows = ceil_div(m, L1::M), columns = ceil_div(n, L1::N);
  for (uint32_t core = 0; core < blockDim; ++core)
    for (uint32_t task = core; task < rows * columns; task += blockDim) {
      auto [row, column] = Scheduler::place(task, rows, columns);
      for (uint32_t i = row * L1::M; i < std::min(m, (row + 1) * L1::M); ++i)
        for (uint32_t j = column * L1::N; j < std::min(n, (column + 1) * L1::N); ++j)
          ++results[i * n + j];
    }
  for (uint32_t outer = 0; outer < k; outer += L1::K)
    for (uint32_t inner = outer; inner < std::min(k, outer + L1::K); inner += L0::K)
      for (uint32_t i = inner; i < std::min({k, outer + L1::K, inner + L0::K}); ++i) ++depth[i];
  return all_once(results) && all_once(depth);
}

struct MatmulTiling {
  int32_t baseM, baseN, baseK;
  int32_t SetFixSplit(int32_t m, int32_t n, int32_t k) {
    baseM = m, baseN = n, baseK = k;
    return m % 16 || (n != -1 && n % 16) || k != -1 || m * n * 4 > 128 * 1024 ? -1 : 0;
  }
};

template <class Check> bool for_sizes(int64_t least, int64_t most, Check check) {
  for (int64_t size = least; size <= most; ++size)
    if (!check(size)) return false;
  return true;
}

#define CHECK(...) if (!(__VA_ARGS__)) std::puts(#__VA_ARGS__)
