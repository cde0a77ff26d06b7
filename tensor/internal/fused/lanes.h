// Vectors of floats, in the compiler's own notation, so that each kernel is written once for every instruction set.

template <class T, int N>
struct VectorOf {
  typedef T type __attribute__((vector_size(sizeof(T) * N)));
};

template <int N>
struct Lanes {
  static constexpr int count = N;
  using Floats = typename VectorOf<float, N>::type;
  typedef float Unaligned __attribute__((vector_size(4 * N), aligned(4)));
  using Words = typename VectorOf<uint32_t, N>::type;
  using Halves = typename VectorOf<uint16_t, N>::type;

  static Floats load(const float *from) { return *(const Unaligned *)from; }
  static void store(float *to, Floats v) { *(Unaligned *)to = v; }

  // bf16 is the upper half of a float32.
  static Floats load(const uint16_t *from) {
    Halves halves;
    __builtin_memcpy(&halves, from, sizeof halves);
    return (Floats)(__builtin_convertvector(halves, Words) << 16);
  }
  static void store(uint16_t *to, Floats v) {
    Words bits = (Words)v, nearest_even = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    Halves halves = __builtin_convertvector(v == v ? nearest_even : Words{} + 0x7fc0, Halves);
    __builtin_memcpy(to, &halves, sizeof halves);
  }
};

using Widest = Lanes<lanes>;
using Vector = Widest::Floats;

// Typed is a kernel's view of Pixels with elements of type T, N channels at a time.
template <class T, int N>
struct Typed : Lanes<N> {
  using Floats = typename Lanes<N>::Floats;
  static Floats get(const Pixels &p, int64_t row, int64_t channel) { return Lanes<N>::load((const T *)p.data + row * p.stride + channel); }
  static void put(const Pixels &p, int64_t row, int64_t channel, Floats v) { Lanes<N>::store((T *)p.data + row * p.stride + channel, v); }
};

template <class Body>
void by_type(const Pixels &p, Body body) {
  if (p.channels % lanes == 0) {
    p.bf16 ? body(Typed<uint16_t, lanes>{}) : body(Typed<float, lanes>{});
  } else {
    p.bf16 ? body(Typed<uint16_t, 4>{}) : body(Typed<float, 4>{});
  }
}

// Waking the threads costs more than they save on fewer values.
constexpr int64_t worth_threads = 1 << 14;

inline int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

template <class Floats>
Floats leaky(Floats z, Floats slope) {
  return z > 0 ? z : z * slope;
}
