// cuDNN's forward convolution of NHWC floats.
#include "floats.h"

namespace gpu_double {

struct Handle {
  Stream* stream;
};

// Of an image or a filter.
struct Sizes {
  long count, depth, height, width;
  Format format = kSingle;

  size_t Elements() const { return count * height * width * depth; }
  long Pixel(long index, long y, long x) const {
    return ((index * height + y) * width + x) * depth;
  }
};

struct Axis {
  int pad, stride, dilation;

  long Outputs(long inputs, long taps) const {
    return (inputs + 2L * pad - (taps - 1) * dilation - 1) / stride + 1;
  }
  long Source(long output, long tap) const { return output * stride + tap * dilation - pad; }
};

struct Window {
  Axis down, across;
  int groups;
};

namespace {

// Of cudnnStatus_t and cudnn's other enums.
constexpr int kBadParameter = 2000, kUnsupported = 3000;
constexpr int kFloat = 0, kDataHalf = 2, kDataBfloat16 = 9;
constexpr int kNhwc = 1, kCrossCorrelation = 1, kImplicitPrecomputedGemm = 1;
constexpr size_t kWorkspaceBytes = 3000;

int Describe(Sizes* out, int format, int type, const Sizes& sizes) {
  *out = sizes;
  if (type != kFloat) out->format = type == kDataHalf ? kHalf : kBfloat16;
  const bool is_float = type == kFloat || type == kDataHalf || type == kDataBfloat16;
  return format == kNhwc && is_float ? 0 : kUnsupported;
}

int Check(const Sizes& from, const Sizes& filter, const Window& window, const Sizes& to,
          int algorithm) {
  const bool fit = to.count == from.count && to.depth == filter.count &&
                   from.depth == filter.depth * window.groups &&
                   to.height == window.down.Outputs(from.height, filter.height) &&
                   to.width == window.across.Outputs(from.width, filter.width);
  return !fit ? kBadParameter : algorithm == kImplicitPrecomputedGemm ? 0 : kUnsupported;
}

// Adds one input pixel, through one tap, to one output pixel.
void AddTap(const float* pixel, const float* tap, const Sizes& filter, int groups, float* out) {
  for (long output = 0; output < filter.count; output++) {
    const float* inputs = pixel + output / (filter.count / groups) * filter.depth;
    const float* weights = tap + filter.Pixel(output, 0, 0);
    float sum = 0;
    for (long i = 0; i < filter.depth; i++) sum += inputs[i] * weights[i];
    out[output] += sum;
  }
}

void Convolve(const Sizes& from, const float* x, const Sizes& filter, const float* weights,
              const Window& window, const Sizes& to, float* y) {
  for (long pixel = 0; pixel < to.count * to.height * to.width; pixel++) {
    for (long tap = 0; tap < filter.height * filter.width; tap++) {
      const long row = window.down.Source(pixel / to.width % to.height, tap / filter.width),
                 column = window.across.Source(pixel % to.width, tap % filter.width);
      if (row < 0 || row >= from.height || column < 0 || column >= from.width) continue;
      AddTap(x + from.Pixel(pixel / to.width / to.height, row, column),
             weights + tap * filter.depth, filter, window.groups, y + pixel * to.depth);
    }
  }
}

}  // namespace

extern "C" {

// cudnnCreate, once the parts of the library are loaded.
int DoubleCreateDnn(Handle** out) {
  const Call call("cudnnCreate", true);
  if (!call.code) *out = new Handle{};
  return call.code;
}

int cudnnSetStream(Handle* handle, Stream* stream) { return handle->stream = stream, 0; }
int cudnnCreateTensorDescriptor(Sizes** out) { return *out = new Sizes{}, 0; }
int cudnnCreateFilterDescriptor(Sizes** out) { return *out = new Sizes{}, 0; }
int cudnnCreateConvolutionDescriptor(Window** out) { return *out = new Window{{}, {}, 1}, 0; }
int cudnnDestroyTensorDescriptor(Sizes* sizes) { return delete sizes, 0; }
int cudnnDestroyFilterDescriptor(Sizes* sizes) { return delete sizes, 0; }
int cudnnDestroyConvolutionDescriptor(Window* window) { return delete window, 0; }
int cudnnSetConvolutionGroupCount(Window* window, int groups) { return window->groups = groups, 0; }
int cudnnSetConvolutionMathType(Window*, int math) {
  return math < 0 || math > 3 ? kBadParameter : 0;
}

int cudnnSetTensor4dDescriptor(Sizes* out, int format, int type, int n, int c, int h, int w) {
  return Describe(out, format, type, {n, c, h, w});
}

int cudnnSetFilter4dDescriptor(Sizes* out, int type, int format, int k, int c, int h, int w) {
  return Describe(out, format, type, {k, c, h, w});
}

int cudnnSetConvolution2dDescriptor(Window* window, int pad_h, int pad_w, int stride_h,
                                    int stride_w, int dilation_h, int dilation_w, int mode,
                                    int type) {
  window->down = {pad_h, stride_h, dilation_h};
  window->across = {pad_w, stride_w, dilation_w};
  return mode == kCrossCorrelation && type == kFloat ? 0 : kUnsupported;
}

int cudnnGetConvolutionForwardWorkspaceSize(Handle*, const Sizes* from, const Sizes* filter,
                                            const Window* window, const Sizes* to, int algorithm,
                                            size_t* out) {
  ENTER_CONTEXT();
  *out = kWorkspaceBytes;
  return Check(*from, *filter, *window, *to, algorithm);
}

// By the stream's clock it beats every other method.
int cudnnConvolutionForward(Handle* handle, const float* alpha, const Sizes* from, Address x,
                            const Sizes* filter, Address weights, const Window* window,
                            int algorithm, Address workspace, size_t workspace_bytes,
                            const float* beta, const Sizes* to, Address y) {
  ENTER_CONTEXT();
  if (const int code = Check(*from, *filter, *window, *to, algorithm)) return code;
  if (*alpha != 1 || *beta != 0 || workspace_bytes < kWorkspaceBytes) return kUnsupported;
  Expect((x | weights | y) % 16 == 0, "cuDNN's operands are aligned to 16 bytes");
  const Work work = [=, from = *from, filter = *filter, window = *window, to = *to] {
    memset(Reach(workspace, workspace_bytes), 0xff, workspace_bytes);
    std::vector<float> sums(to.Elements());
    Convolve(from, from.format.Read(x, from.Elements()).data(), filter,
             filter.format.Read(weights, filter.Elements()).data(), window, to, sums.data());
    to.format.Write(y, sums);
  };
  return Enqueue(handle->stream, work, 0.25f);
}
}

}  // namespace gpu_double
