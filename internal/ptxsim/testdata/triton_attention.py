"""Prints the PTX of a small attention kernel that Triton compiles, with no GPU: triton_attention.py fp16|bf16."""

import sys

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def attend(q, k, v, out, keys):
    square = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    queries = tl.load(q + square)
    peak, total = tl.full([64], -float("inf"), tl.float32), tl.zeros([64], tl.float32)
    mixed = tl.zeros([64, 64], tl.float32)
    for first in range(0, keys, 64):
        scores = tl.dot(queries, tl.trans(tl.load(k + first * 64 + square))) * (0.125 * 1.44269504)
        most = tl.maximum(peak, tl.max(scores, 1))
        weights, fade = tl.exp2(scores - most[:, None]), tl.exp2(peak - most)
        mixed = tl.dot(weights.to(queries.dtype), tl.load(v + first * 64 + square), mixed * fade[:, None])
        peak, total = most, total * fade + tl.sum(weights, 1)
    tl.store(out + square, mixed / total[:, None])


pointer = f"*{sys.argv[1]}"
signature = {"q": pointer, "k": pointer, "v": pointer, "out": "*fp32", "keys": "i32"}
aligned = {(i,): [["tt.divisibility", 16]] for i in range(len(signature))}
source = ASTSource(attend, signature, attrs=aligned)
print(triton.compile(source, target=GPUTarget("cuda", 80, 32), options={"num_warps": 4, "num_stages": 3}).asm["ptx"])
