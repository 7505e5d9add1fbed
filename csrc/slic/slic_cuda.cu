// Launches the kernels of slic.cuh and connect.cuh.
#include "slic/connect.cuh"

namespace usvs::cuda {

using namespace clustering;

void slic(const Context& context, const Tensor& images, const Tensor& mask,
          const SlicSettings& settings, const Tensor& labels) {
  if (mask.data || settings.min_size == 0) {
    throw std::invalid_argument("usvs-ext: masks and unconnected labels are for the CPU");
  }
  const Device device(context);
  const Grid grid{settings, int(images.h), int(images.w)};
  const int64_t pixels = labels.numel(), cells = images.n * grid.cells();
  const Batch batch{grid, images.n, device.scratch<Lab>(pixels), device.scratch<Point>(cells),
                    labels.at<int32_t>()};
  Totals* totals = device.scratch<Totals>(cells);

  device.for_items(convert, pixels, batch, images);
  device.for_items(place_seeds, cells, batch, totals);
  for (int round = 0; round + 1 < grid.rounds; ++round) {
    const Sampling some = Sampling::of(grid, grid.row_phase(round), grid.row_step());
    device.for_items(assign, some.items(batch), batch, some, totals);
    device.for_items(move_centres, cells, batch, totals);
  }
  const Sampling all = Sampling::of(grid, 0, 1);
  device.for_items(assign, all.items(batch), batch, all, static_cast<Totals*>(nullptr));

  const int blocks = ceil_div(images.pixels(), kThreads);
  const Forest forest{device.scratch<int32_t>(pixels), device.scratch<int32_t>(pixels),
                      device.scratch<unsigned long long>(pixels),
                      device.scratch<int32_t>(images.n * blocks), blocks};
  for (const auto kernel : {start_runs, join_runs, measure_pieces, offer_merges, merge_pieces}) {
    device.launch(kernel, images.n * blocks, kThreads, batch, forest);
  }
  device.launch(accumulate_offsets, images.n, kThreads, forest);
  device.launch(write_labels, images.n * blocks, kThreads, batch, forest);
}

}  // namespace usvs::cuda
