"""transformers' SAM with seeded weights: the peer of the GPU check. As a program, it times the encoder."""

import argparse
import json
import math
import time

import torch
from transformers import SamConfig, SamModel

DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
# Width, depth and heads. "small" is for rehearsals.
SIZES = {"vit_b": (768, 12, 12), "vit_h": (1280, 32, 16), "small": (128, 4, 2)}
WARM_UP_RUNS = 3


def seeded_model(name: str, device: str) -> SamModel:
    width, depth, heads = SIZES[name]
    side = 256 if name == "small" else 1024
    vision = {"hidden_size": width, "num_hidden_layers": depth, "num_attention_heads": heads, "mlp_dim": 4 * width}
    vision |= {"image_size": side}
    every_quarter = {"global_attn_indexes": list(range(depth // 4 - 1, depth, depth // 4))}
    config = SamConfig(vision_config=vision | every_quarter, prompt_encoder_config={"image_size": side})
    torch.manual_seed(0)
    with torch.device(device):
        model = SamModel._from_config(config, attn_implementation="sdpa").eval()
    # transformers starts most of the encoder at or near zero, which would hide mistakes.
    for key, tensor in model.state_dict().items():
        if not key.endswith(".weight"):
            tensor.normal_(0, 0.2)
        elif tensor.dim() == 1:
            tensor.normal_(1, 0.1)
        else:
            tensor.normal_(0, 1 / math.sqrt(3 * tensor[0].numel()))
    return model


@torch.no_grad()
def encoder_rate(name: str, device: str, batch: int, compiled: bool, seconds: float) -> float:
    """Images a second in bf16, with the pixels already on the device and the embeddings left there."""
    encoder = seeded_model(name, device).vision_encoder.to(torch.bfloat16)
    # Compiling block by block takes a small part of the time that the whole model would.
    for block in encoder.layers if compiled else []:
        block.compile(dynamic=False)
    pixels = torch.randn(batch, 3, encoder.image_size, encoder.image_size, device=device, dtype=torch.bfloat16)

    def run(times: int) -> float:
        start = time.perf_counter()
        for _ in range(times):
            embeddings = encoder(pixels)[0]
        embeddings.sum().item()  # waits for the device
        return time.perf_counter() - start

    run(WARM_UP_RUNS)
    times = math.ceil(seconds / run(1))
    return times * batch / run(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=SIZES)
    parser.add_argument("device")
    parser.add_argument("batch", type=int)
    parser.add_argument("mode", choices=["eager", "compiled"])
    args = parser.parse_args()
    rate = encoder_rate(args.model, args.device, args.batch, args.mode == "compiled", seconds=3)
    print(json.dumps({"images_per_second": rate}))


if __name__ == "__main__":
    main()
