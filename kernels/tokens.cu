// graph.Tokens. The grid is (tokens, items).
#include "tensor.cuh"

KERNEL(kThreads) tokens(Tensor points, Tensor frequencies, Tensor table, Tensor out, int half, int first_placed) {
  const float* point = points.item(blockIdx.y).as<float>() + 3 * blockIdx.x;
  int kind = point[2];
  table = table.from(kind * 2 * half), out = out.item(blockIdx.y).from(blockIdx.x * 2 * half);
  ROLLED for (int i = threadIdx.x; i < half; i += kThreads) {
    float sine = 0, cosine = 0;
    if (kind >= first_placed) sincospif(2 * (point[0] * frequencies.get(i) + point[1] * frequencies.get(half + i)), &sine, &cosine);
    out.set(i, table.get(i) + sine);
    out.set(half + i, table.get(half + i) + cosine);
  }
}
