// cuBLASLt's products of floats. Matrices are column-major.
#include <algorithm>
#include <cstring>
#include <vector>

#include "floats.h"

namespace gpu_double {

struct Layout {
  uint64_t rows, columns;
  int64_t pitch;
  int32_t batch;
  int64_t stride;
  Format format;

  Address Start(Address first, int index) const { return first + format.Bytes(index * stride); }

  std::vector<float> Matrix(Address first, int index) const {
    return format.Read(Start(first, index), (columns - 1) * pitch + rows);
  }
};

struct Operation {
  int32_t transposes_a, transposes_b;
  uint32_t epilogue;
  Address bias;
};

struct Preference {
  uint64_t workspace_bytes;
  // Of A, B, C and D.
  uint32_t alignments[4];
  uint32_t reductions;
};

// An algorithm relies on all that it was allowed.
union Algorithm {
  uint64_t size[8];
  Preference needs;
};

struct Heuristic {
  Algorithm algorithm;
  size_t workspace_bytes;
  int state;
  float waves;
  int reserved[4];
};

namespace {

// Of cublasStatus_t and cublasLtEpilogue_t.
constexpr int kInvalid = 7, kNotSupported = 15;
constexpr uint32_t kPlain = 1, kRelu = 2, kBias = 4;
constexpr int kMaxBatch = 65535;

template <typename T>
int Set(T& field, const void* value, size_t bytes) {
  if (bytes != sizeof field) return kInvalid;
  memcpy(&field, value, bytes);
  return 0;
}

int Check(const Operation& op, const Layout& a, const Layout& b, const Layout& d) {
  const uint64_t depth = op.transposes_a ? a.rows : a.columns;
  const bool fit = (op.transposes_a ? a.columns : a.rows) == d.rows &&
                   (op.transposes_b ? b.columns : b.rows) == depth &&
                   (op.transposes_b ? b.rows : b.columns) == d.columns && a.batch == d.batch &&
                   b.batch == d.batch && depth * d.rows * d.columns > 0;
  return !fit ? kInvalid : d.batch > kMaxBatch ? kNotSupported : 0;
}

// Column `j` of op(A) * op(B).
void MultiplyColumn(const Operation& op, const Layout& a, const float* as, const Layout& b,
                    const float* bs, uint64_t j, std::vector<float>& sums) {
  std::fill(sums.begin(), sums.end(), 0.f);
  for (uint64_t k = 0; k < (op.transposes_a ? a.rows : a.columns); k++) {
    const float factor = op.transposes_b ? bs[k * b.pitch + j] : bs[j * b.pitch + k];
    const float* column = op.transposes_a ? as + k : as + k * a.pitch;
    const int64_t step = op.transposes_a ? a.pitch : 1;
    for (size_t i = 0; i < sums.size(); i++) sums[i] += column[i * step] * factor;
  }
}

}  // namespace

extern "C" {

int cublasLtCreate(void** out) {
  ENTER_CONTEXT();
  static char handle;
  *out = &handle;
  return 0;
}

int cublasLtMatrixLayoutCreate(Layout** out, int type, uint64_t rows, uint64_t columns,
                               int64_t pitch) {
  const Format* format = type == 0    ? &kSingle
                         : type == 2  ? &kHalf
                         : type == 14 ? &kBfloat16
                                      : nullptr;
  if (!format || pitch < static_cast<int64_t>(rows)) return kInvalid;
  *out = new Layout{rows, columns, pitch, 1, 0, *format};
  return 0;
}

int cublasLtMatrixLayoutSetAttribute(Layout* layout, int which, const void* value, size_t bytes) {
  if (which == 5) return Set(layout->batch, value, bytes);
  return which == 6 ? Set(layout->stride, value, bytes) : kInvalid;
}

int cublasLtMatmulDescCreate(Operation** out, int compute, int scale_type) {
  constexpr int kFloat = 68, kTf32 = 77;
  if ((compute != kFloat && compute != kTf32) || scale_type != 0) return kInvalid;
  *out = new Operation{0, 0, kPlain, 0};
  return 0;
}

int cublasLtMatmulDescSetAttribute(Operation* op, int which, const void* value, size_t bytes) {
  if (which == 3) return Set(op->transposes_a, value, bytes);
  if (which == 4) return Set(op->transposes_b, value, bytes);
  if (which == 7) return Set(op->epilogue, value, bytes);
  return which == 8 ? Set(op->bias, value, bytes) : kInvalid;
}

int cublasLtMatmulPreferenceCreate(Preference** out) {
  *out = new Preference{0, {256, 256, 256, 256}, 7};
  return 0;
}

int cublasLtMatmulPreferenceSetAttribute(Preference* wish, int which, const void* value,
                                         size_t bytes) {
  if (which == 1) return Set(wish->workspace_bytes, value, bytes);
  if (which == 3) return Set(wish->reductions, value, bytes);
  return which >= 5 && which <= 8 ? Set(wish->alignments[which - 5], value, bytes) : kInvalid;
}

int cublasLtMatrixLayoutDestroy(Layout* layout) { return delete layout, 0; }
int cublasLtMatmulDescDestroy(Operation* op) { return delete op, 0; }
int cublasLtMatmulPreferenceDestroy(Preference* wish) { return delete wish, 0; }

// The first of several results is marked as unusable.
int cublasLtMatmulAlgoGetHeuristic(void*, const Operation* op, const Layout* a, const Layout* b,
                                   const Layout*, const Layout* d, const Preference* wish,
                                   int wanted, Heuristic* results, int* found) {
  ENTER_CONTEXT();
  if (const int code = Check(*op, *a, *b, *d)) return code;
  *found = std::min(wanted, 3);
  for (int i = 0; i < *found; i++) {
    results[i] = {};
    if (i == 0 && *found > 1) {
      results[i].state = kNotSupported;
    } else {
      results[i].algorithm.needs = *wish;
    }
  }
  return 0;
}

int cublasLtMatmul(void*, const Operation* op, const float* alpha, Address as, const Layout* a,
                   Address bs, const Layout* b, const float* beta, Address cs, const Layout* c,
                   Address ds, const Layout* d, const Algorithm* algorithm, Address workspace,
                   size_t workspace_bytes, Stream* stream) {
  ENTER_CONTEXT();
  if (const int code = Check(*op, *a, *b, *d)) return code;
  const Preference& needs = algorithm->needs;
  Expect(needs.alignments[0], "an algorithm is one whose state was a success");
  const Address operands[] = {as, bs, cs, ds};
  for (int i = 0; i < 4; i++)
    Expect(operands[i] % needs.alignments[i] == 0, "operands are as aligned as was promised");
  Expect(workspace_bytes >= needs.workspace_bytes, "the workspace is as large as was promised");
  Reach(workspace, workspace_bytes);
  return Enqueue(
      stream, [=, op = *op, a = *a, b = *b, c = *c, d = *d, alpha = *alpha, beta = *beta] {
        std::vector<float> sums(d.rows);
        const auto bias = op.epilogue & kBias ? d.format.Read(op.bias, d.rows) : sums;
        for (int index = 0; index < d.batch; index++) {
          const auto left = a.Matrix(as, index), right = b.Matrix(bs, index);
          std::vector<float> out = c.Matrix(cs, index);
          for (uint64_t j = 0; j < d.columns; j++) {
            MultiplyColumn(op, a, left.data(), b, right.data(), j, sums);
            for (uint64_t i = 0; i < d.rows; i++) {
              const float value =
                  alpha * sums[i] + (beta != 0 ? beta * out[j * c.pitch + i] : 0) + bias[i];
              // It loses NaN, as some algorithms do on an H100.
              out[j * d.pitch + i] = op.epilogue & kRelu && !(value > 0) ? 0 : value;
            }
          }
          d.format.Write(d.Start(ds, index), out);
        }
      });
}
}

}  // namespace gpu_double
