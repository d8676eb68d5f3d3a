// One block of CUTLASS's matrix product, for the interpreter's tests. Every fragment layout in it is CUTLASS's.
// out (64 x 64) = left (64 x depth, row-major) * right (depth x 64, in the layout RIGHT), then rounded to ELEMENT in pairs.
#include "cutlass/gemm/threadblock/default_mma.h"
#include "cutlass/numeric_conversion.h"

using namespace cutlass;

#if __CUDA_ARCH__ >= 800
using Arch = arch::Sm80;
constexpr int kStages = 3, kInstructionDepth = 16;
#else
using Arch = arch::Sm75;
constexpr int kStages = 2, kInstructionDepth = 8;
#endif

using Mma = gemm::threadblock::DefaultMma<ELEMENT, layout::RowMajor, 8, ELEMENT, layout::RIGHT, 8, float, layout::RowMajor,
    arch::OpClassTensorOp, Arch, gemm::GemmShape<64, 64, 32>, gemm::GemmShape<32, 32, 32>, gemm::GemmShape<16, 8, kInstructionDepth>,
    kStages, arch::OpMultiplyAdd>::ThreadblockMma;

extern "C" __global__ void product(ELEMENT* left, ELEMENT* right, float* out, Array<ELEMENT, 2>* rounded, int depth) {
  extern __shared__ __align__(128) char shared[];
  int thread = threadIdx.x, warp = __shfl_sync(0xffffffff, thread / 32, 0), lane = thread % 32;
  Mma::IteratorA lefts(layout::RowMajor(depth), left, {64, depth}, thread, {0, 0});
  Mma::IteratorB rights(layout::RIGHT::packed({depth, 64}), right, {depth, 64}, thread, {0, 0});
  Mma::FragmentC sums;
  sums.clear();
  Mma(*reinterpret_cast<Mma::SharedStorage*>(shared), thread, warp, lane)((depth + 31) / 32, sums, lefts, rights, sums);

  Mma::Operator::IteratorC results({out, 64}, lane);
  results.add_tile_offset({warp % 2, warp / 2});
  results.store(sums);
  __syncthreads();
  rounded[thread] = NumericArrayConverter<ELEMENT, float, 2>()(reinterpret_cast<Array<float, 2>*>(out)[thread]);
}
