// graph.Patches. The grid is (pixels of the input square, items).
#include "tensor.cuh"

KERNEL(kThreads) patches(Tensor pixels, Tensor size, Tensor levels, Tensor out, unsigned grid, unsigned patch) {
  unsigned pixel = thread_in_row_of_blocks(), line = pixel / patch, cell = line / patch;
  if (cell >= grid * grid) return;
  int y = cell / grid * patch + line % patch, x = cell % grid * patch + pixel % patch;
  const int* picture = size.item(blockIdx.y).as<int>();
  const float *mean = levels.item(blockIdx.y).as<float>(), *deviation = mean + 3;
  bool inside = x < picture[0] && y < picture[1];
  const uint8_t* from = pixels.as<uint8_t>() + int64_t(blockIdx.y) * pixels.item_values + 3 * (y * picture[0] + x);
  UNROLLED for (int c = 0; c < 3; c++) {
    out.item(blockIdx.y).set(3 * pixel + c, inside ? (from[c] - mean[c]) / deviation[c] : 0);
  }
}
