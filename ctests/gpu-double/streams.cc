// Streams, events and graphs.
#include <deque>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include "double.h"

namespace gpu_double {

// Of CUstreamCaptureMode.
enum Mode { kGlobal = 0, kRelaxed = 2 };

using Graph = std::vector<Work>;

struct Capture {
  Graph graph;
  int mode;
  std::thread::id thread;
  bool is_spoilt;
};

struct Stream {
  int card = 0;
  std::deque<Work> queue;
  float clock = 0;
  std::unique_ptr<Capture> capture;

  void RunNext() {
    const Work work = std::move(queue.front());
    queue.pop_front();
    work();
  }

  void Finish() {
    while (!queue.empty()) RunNext();
  }

  int Spoil() {
    capture->is_spoilt = true;
    return kCaptureUnsupported;
  }
};

struct Event {
  Stream* stream = nullptr;
  // When the stream reached it; negative until then.
  std::shared_ptr<float> time;
};

namespace {

auto& streams = *new std::deque<Stream>;
void (*capture_hook)();
thread_local int thread_mode = kGlobal;

}  // namespace

int Enqueue(Stream* stream, Work work, float milliseconds) {
  Expect(stream && stream->card == CurrentCard(), "a stream is used in its own context");
  if (stream->capture && stream->capture->is_spoilt) return kCaptureInvalidated;
  Work timed = [=, work = std::move(work)] { work(), stream->clock += milliseconds; };
  stream->capture ? stream->capture->graph.push_back(timed) : stream->queue.push_back(timed);
  return 0;
}

int CheckCaptureMode() {
  for (Stream& stream : streams) {
    if (!stream.capture || stream.capture->mode == kRelaxed || thread_mode == kRelaxed) continue;
    const bool is_own = stream.capture->thread == std::this_thread::get_id();
    if (is_own || (stream.capture->mode == kGlobal && thread_mode == kGlobal))
      return stream.Spoil();
  }
  return 0;
}

extern "C" {

void DoubleOnCapture(void (*hook)()) { capture_hook = hook; }

int cuThreadExchangeStreamCaptureMode(int* mode) {
  ENTER();
  std::swap(*mode, thread_mode);
  return 0;
}

int cuStreamCreate(Stream** out, unsigned flags) {
  ENTER_CONTEXT();
  Expect(flags == 1, "streams are non-blocking");
  *out = &streams.emplace_back();
  (*out)->card = CurrentCard();
  return 0;
}

int cuStreamSynchronize(Stream* stream) {
  ENTER_CONTEXT();
  if (const int code = stream->capture ? stream->Spoil() : CheckCaptureMode()) return code;
  stream->Finish();
  return 0;
}

int cuCtxSynchronize() {
  ENTER_CONTEXT();
  for (Stream& stream : streams) {
    if (stream.card == CurrentCard() && stream.capture) return stream.Spoil();
  }
  for (Stream& stream : streams) {
    if (stream.card == CurrentCard()) stream.Finish();
  }
  return 0;
}

int cuEventCreate(Event** out, unsigned) {
  ENTER_CONTEXT();
  *out = new Event;
  return 0;
}

int cuEventDestroy_v2(Event* event) {
  ENTER_CONTEXT();
  delete event;
  return 0;
}

int cuEventRecord(Event* event, Stream* stream) {
  ENTER_CONTEXT();
  Expect(!stream->capture, "no event is captured");
  *event = {stream, std::make_shared<float>(-1)};
  const Work stamp = [stream, time = event->time] { *time = stream->clock; };
  return Enqueue(stream, stamp, 0);
}

int cuEventSynchronize(Event* event) {
  ENTER_CONTEXT();
  if (const int code = CheckCaptureMode()) return code;
  while (event->time && *event->time < 0) event->stream->RunNext();
  return 0;
}

// There is no second version, as in drivers before CUDA 12.8.
int cuEventElapsedTime(float* out, Event* start, Event* end) {
  ENTER_CONTEXT();
  if (!start->time || !end->time || *start->time < 0 || *end->time < 0) return kNotReady;
  *out = *end->time - *start->time;
  return 0;
}

int cuStreamBeginCapture_v2(Stream* stream, int mode) {
  ENTER_CONTEXT();
  if (stream->capture) return kIllegalState;
  stream->capture.reset(new Capture{{}, mode, std::this_thread::get_id(), false});
  if (capture_hook) capture_hook();
  return 0;
}

int cuStreamEndCapture(Stream* stream, Graph** out) {
  ENTER_CONTEXT();
  const std::unique_ptr<Capture> capture = std::move(stream->capture);
  if (!capture) return kIllegalState;
  *out = capture->is_spoilt ? nullptr : new Graph(std::move(capture->graph));
  return capture->is_spoilt ? kCaptureInvalidated : 0;
}

int cuGraphInstantiateWithFlags(Graph** out, const Graph* graph, uint64_t) {
  ENTER_CONTEXT();
  *out = new Graph(*graph);
  return 0;
}

int cuGraphLaunch(const Graph* graph, Stream* stream) {
  ENTER_CONTEXT();
  const Work all = [steps = *graph] {
    for (const Work& step : steps) step();
  };
  return Enqueue(stream, all, 0);
}

int cuGraphDestroy(const Graph* graph) {
  ENTER_CONTEXT();
  delete graph;
  return 0;
}

int cuGraphExecDestroy(const Graph* graph) {
  ENTER_CONTEXT();
  delete graph;
  return 0;
}
}

}  // namespace gpu_double
