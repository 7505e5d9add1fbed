// Runs the nodes of network.h: each stored one in turn, pulling rows through those that aren't.
#include <algorithm>
#include <cmath>
#include <deque>
#include <mutex>

#include "common/parallel.h"
#include "common/sigmoid.h"
#include "median_pool/median_pool.h"
#include "network/convolutions.h"
#include "network/schedule.h"

namespace usvs::USVS_ISA {

signature::median_pool median_pool;

namespace {

struct Program {
  const Node* nodes;
  int count;
  const float* weights;
  Tensor shared, image, scores;
};

// The two cells that a pixel lies between, with pixel centres aligned, and the second's weight.
struct Between {
  int first, second;
  float weight;

  Between(int pixel, int pixels, int cells) {
    const float centre = greater((pixel + 0.5f) * (float(cells) / pixels) - 0.5f, 0.f);
    first = lesser(int(centre), cells - 1);
    second = lesser(first + 1, cells - 1);
    weight = centre - first;
  }

  Floats blend(Floats a, Floats b) const { return a + (b - a) * weight; }
};

// One thread's work. A node keeps enough rows that none is written over while a reader holds it.
class Worker {
 public:
  Worker(const Program& program, float* memory)
      : program_(program), memory_(memory), first_slot_(program.count + 1) {
    for (int i = 0; i < program.count; ++i) {
      const Node& node = program.nodes[i];
      first_slot_[i + 1] = first_slot_[i] + (node.stored ? 0 : node.rows_kept);
    }
    row_in_slot_.assign(first_slot_.back(), -1);
  }

  void make(const Node& node, int y) {
    float* out = place(node, y);
    const int64_t margin = int64_t{node.margin} * node.pitch;
    std::fill_n(out - margin, margin, 0.f);
    std::fill_n(out + length(node), margin, 0.f);
    switch (node.kind) {
      case NodeKind::image:
        return interleave(node, y, out);
      case NodeKind::constant:
        return void(std::copy_n(weights(node) + y * length(node), length(node), out));
      case NodeKind::dense:
      case NodeKind::depthwise:
        return convolve(node, y, out);
      case NodeKind::clamp:
        return map(node, y, out, [low = splat(node.low), high = splat(node.high)](Floats v) {
          return lesser(greater(v, low), high);
        });
      case NodeKind::sigmoid:
        return map(node, y, out, [](Floats v) { return sigmoid(v); });
      case NodeKind::hardswish:
        return map(node, y, out, [](Floats v) {
          return v * lesser(greater(v * (1.f / 6) + 0.5f, Floats{}), splat(1.f));
        });
      case NodeKind::add:
        return combine(node, y, out, [](Floats a, Floats b) { return a + b; });
      case NodeKind::multiply:
        return combine(node, y, out, [](Floats a, Floats b) { return a * b; });
      case NodeKind::join_channels:
        return join_channels(node, y, out);
      case NodeKind::join_pixels:
        return join_pixels(node, y, out);
      case NodeKind::resize:
        return resize(node, y, out);
      case NodeKind::sum_rows:
        return sum_rows(node, out);
      case NodeKind::sum_columns:
        return sum_columns(node, y, out);
      case NodeKind::statistics:
        return statistics(node, out);
      case NodeKind::pixel:
        return void(std::copy_n(row(node, 0, y) + node.stride * node.pitch, node.pitch, out));
      case NodeKind::scores:
        return write_scores(node, y);
    }
  }

 private:
  static int64_t length(const Node& node) { return int64_t{node.width} * node.pitch; }
  static int64_t row_step(const Node& node) { return length(node) + 2 * node.margin * node.pitch; }
  const Node& input(const Node& node, int which) const {
    return program_.nodes[node.inputs[which]];
  }
  const float* weights(const Node& node) const { return program_.weights + node.weights; }

  float* place(const Node& node, int y) const {
    float* first =
        (node.stored ? program_.shared.at<float>(y / node.rows_kept) : memory_) + node.memory;
    return first + y % node.rows_kept * row_step(node) + node.margin * node.pitch;
  }

  // Row y of one of a node's inputs, which is made now unless it is at hand.
  const float* row(const Node& node, int which, int y) {
    const Node& source = input(node, which);
    if (!source.stored) {
      int& kept = row_in_slot_[first_slot_[node.inputs[which]] + y % source.rows_kept];
      if (std::exchange(kept, y) != y) make(source, y);
    }
    return place(source, y);
  }

  void interleave(const Node& node, int y, float* out) const {
    using Quad = Vec<float, 4>;  // the image's pitch
    const Tensor& image = program_.image;
    const float* red = image.at<float>(0, 0, y);
    int x = 0;
    for (; x + 4 <= node.width; x += 4) {
      Quad pixels[4] = {};
      USVS_UNROLL
      for (int c = 0; c < 3; ++c) std::memcpy(&pixels[c], red + c * image.sc + x, sizeof(Quad));
      transpose(pixels);
      USVS_UNROLL
      for (int p = 0; p < 4; ++p) std::memcpy(out + 4 * (x + p), &pixels[p], sizeof(Quad));
    }
    for (; x < node.width; ++x) {
      for (int c = 0; c < 4; ++c) out[4 * x + c] = c < 3 ? red[c * image.sc + x] : 0;
    }
  }

  void write_scores(const Node& node, int y) {
    const Node& source = input(node, 0);
    const float* pixels = row(node, 0, y);
    for (int c = 0; c < source.channels; ++c) {
      float* plane = program_.scores.at<float>(0, c, y);
      for (int x = 0; x < source.width; ++x) plane[x] = pixels[x * source.pitch + c];
    }
  }

  void convolve(const Node& node, int y, float* out) {
    const Node& source = input(node, 0);
    const float* rows[kMostKernelSide];
    for (int i = 0; i < node.kernel_height; ++i) {
      const int at = y * node.stride + (i - node.kernel_height / 2) * node.dilation;
      rows[i] = at >= 0 && at < source.height ? row(node, 0, at) : nullptr;
    }
    if (node.kind == NodeKind::dense)
      return dense_row(node, source, rows, weights(node), memory_, out);
    depthwise_row(node, source, rows, weights(node), out);
  }

  template <class F>
  void map(const Node& node, int y, float* out, F function) {
    const float* in = row(node, 0, y);
    for (int64_t i = 0, end = length(node); i < end; i += kLanes)
      store(out + i, function(load(in + i)));
  }

  template <class F>
  void combine(const Node& node, int y, float* out, F function) {
    const Node& second = input(node, 1);
    const float *a = row(node, 0, y), *b = row(node, 1, second.height == 1 ? 0 : y);
    // Unless the second is one pixel that serves them all, the row is one long stretch.
    const int64_t stretch = length(second), end = length(node);
    for (int64_t at = 0; at < end; at += stretch) {
      for (int64_t i = 0; i < stretch; i += kLanes) {
        store(out + at + i, function(load(a + at + i), load(b + i)));
      }
    }
  }

  void join_channels(const Node& node, int y, float* out) {
    const int64_t pitch = node.pitch;
    int64_t first = 0;
    for (int which = 0; which < kMostInputs && node.inputs[which] >= 0; ++which) {
      const Node& source = input(node, which);
      const int64_t step = source.pitch, channels = source.channels, width = node.width;
      const float* in = row(node, which, y);
      for (int64_t x = 0; x < width; ++x) {
        for_vectors<float>(channels, [&](int64_t c, int64_t left) {
          store_some(out + x * pitch + first + c, load(in + x * step + c), left);
        });
      }
      first += channels;
    }
    for (int x = 0; first < pitch && x < node.width; ++x) {
      std::fill(out + x * pitch + first, out + (x + 1) * pitch, 0.f);
    }
  }

  void join_pixels(const Node& node, int y, float* out) {
    for (int which = 0; which < kMostInputs && node.inputs[which] >= 0; ++which) {
      out = std::copy_n(row(node, which, y), length(input(node, which)), out);
    }
  }

  void resize(const Node& node, int y, float* out) {
    const Node& source = input(node, 0);
    const Between rows(y, node.height, source.height);
    const float *upper = row(node, 0, rows.first), *lower = row(node, 0, rows.second);
    const int64_t pitch = node.pitch;
    for (int x = 0; x < node.width; ++x) {
      const Between columns(x, node.width, source.width);
      for (int64_t c = 0; c < pitch; c += kLanes) {
        const auto down = [&](int64_t at) {
          return rows.blend(load(upper + at), load(lower + at));
        };
        store(out + x * pitch + c,
              columns.blend(down(columns.first * pitch + c), down(columns.second * pitch + c)));
      }
    }
  }

  void sum_rows(const Node& node, float* out) {
    const int64_t end = length(node);
    const float scale = node.scale;
    std::fill_n(out, end, 0.f);
    for (int y = 0; y < input(node, 0).height; ++y) {
      const float* in = row(node, 0, y);
      for (int64_t i = 0; i < end; i += kLanes)
        store(out + i, load(out + i) + load(in + i) * scale);
    }
  }

  void sum_columns(const Node& node, int y, float* out) {
    const float* in = row(node, 0, y);
    const int64_t pitch = node.pitch, end = length(input(node, 0));
    for (int64_t c = 0; c < pitch; c += kLanes) {
      Floats sum{};
      for (int64_t i = c; i < end; i += pitch) sum += load(in + i);
      store(out + c, sum * node.scale);
    }
  }

  // Its input is always stored, in bands that are first brought together.
  void statistics(const Node& node, float* out) {
    const Node& source = input(node, 0);
    for (int y = 0; y < source.height; ++y) {
      std::copy_n(row(node, 0, y), length(source), memory_ + y * length(source));
    }
    const auto view = [&](float* first, int height, int width) {
      char* data = reinterpret_cast<char*>(first);
      return Tensor{data,  DType::f32, 1, node.channels,  height,
                    width, 0,          1, length(source), node.pitch};
    };
    std::fill_n(out, length(node), 0.f);
    median_pool(Context{}, view(memory_, source.height, source.width), view(out, 1, 1),
                view(out + node.pitch, 1, 1), view(out + 2 * node.pitch, 1, 1));
  }

  const Program& program_;
  float* const memory_;
  std::vector<int> first_slot_, row_in_slot_;
};

}  // namespace

void network_layout(const Context&, const Tensor& layout) {
  *layout.at<int32_t>(0) = kLanes;
  *layout.at<int32_t>(1) = kInputsInWord;
}

void run_network(const Context& context, const Tensor& nodes, const Tensor& weights,
                 const Tensor& shared, const Tensor& own, const Tensor& image,
                 const Tensor& scores) {
  const Program program{reinterpret_cast<const Node*>(nodes.data),
                        int(nodes.n),
                        weights.at<float>(),
                        shared,
                        image,
                        scores};
  const int threads = lesser<int>(context.threads, own.n);
  std::deque<Schedule> schedules;
  std::vector<Worker> workers;
  for (int i = 0; i < program.count; ++i) {
    if (program.nodes[i].stored) schedules.emplace_back(program.nodes[i].height, threads);
  }
  for (int i = 0; i < threads; ++i) workers.emplace_back(program, own.at<float>(i));

  // A row that fails still counts as made, or the other threads would wait for it for ever.
  std::exception_ptr failure;
  std::mutex failing;
  parallel_for(context, threads, INT32_MAX, [&](int thread, int) {
    auto schedule = schedules.begin();
    for (const Node* node = program.nodes; node < program.nodes + program.count; ++node) {
      if (!node->stored) continue;
      (schedule++)->work(thread, [&](int y) {
        try {
          workers[thread].make(*node, y);
        } catch (...) {
          const std::lock_guard lock(failing);
          failure = std::current_exception();
        }
      });
    }
  });
  if (failure) std::rethrow_exception(failure);
}

}  // namespace usvs::USVS_ISA
