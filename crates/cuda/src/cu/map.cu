// Runs the statements BODY for each position of some strided views. INPUTS and OUTPUTS list the
// views, each with its number, its name in BODY, its type in memory, and its type in BODY.

constexpr int MAX_RANK = 8, PER_THREAD = 4;

// Axes are listed innermost first.
struct Walk {
  unsigned len, rank, sizes[MAX_RANK];
  struct {
    // The one element of an input that has no address.
    unsigned long long value;
    int strides[MAX_RANK];
  } views[VIEWS];
};

template <typename T>
__device__ T unpack(unsigned long long bits) {
  T value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

#define OUTPUT_PARAMETER(view, name, Stored, Wide) , Stored* data##view
#define INPUT_PARAMETER(view, name, Stored, Wide) , const Stored* data##view
#define DECLARE(view, name, Stored, Wide) \
  Stored results##view[PER_THREAD];       \
  int places##view[PER_THREAD];
#define LOAD(view, name, Stored, Wide) \
  Wide name = data##view ? data##view[at[view]] : unpack<Stored>(walk.views[view].value);
#define KEEP(view, name, Stored, Wide) \
  results##view[turn] = (Stored)name, places##view[turn] = at[view];
#define STORE(view, name, Stored, Wide) data##view[places##view[turn]] = results##view[turn];

// A thread loads all before it stores any, so that the loads overlap.
KERNEL run(Walk walk OUTPUTS(OUTPUT_PARAMETER) INPUTS(INPUT_PARAMETER)) {
  OUTPUTS(DECLARE)
  const unsigned first = blockIdx.x * THREADS * PER_THREAD + threadIdx.x;
#pragma unroll
  for (int turn = 0; turn < PER_THREAD; turn++) {
    unsigned index = min(first + turn * THREADS, walk.len - 1);
    int at[VIEWS] = {};
#pragma unroll
    for (int axis = 0; axis < MAX_RANK; axis++) {
      const bool is_last = axis + 1 >= walk.rank;
      const int coordinate = is_last ? index : peel(index, walk.sizes[axis]);
#pragma unroll
      for (int view = 0; view < VIEWS; view++)
        at[view] += coordinate * walk.views[view].strides[axis];
      if (is_last) break;
    }
    INPUTS(LOAD)
    BODY
    OUTPUTS(KEEP)
  }
#pragma unroll
  for (int turn = 0; turn < PER_THREAD; turn++) {
    if (first + turn * THREADS >= walk.len) break;
    OUTPUTS(STORE)
  }
}
