"""Our Transformer in PyTorch, on our weights, with fused attention and padded batches."""

import jax
import numpy as np
import torch
from flax.traverse_util import flatten_dict
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn import functional

from bdnmt_jax.model.architecture import Architecture
from bdnmt_jax.model.transformer import Params
from bdnmt_jax.text.subwords import PAD

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

Ids = Int[Tensor, "rows length"]
Hidden = Float[Tensor, "rows length width"]
Mask = Bool[Tensor, "rows 1 1 keys"]
Heads = Float[Tensor, "rows heads keys head_width"]
KeysValues = tuple[Heads, Heads]
Memory = list[KeysValues]  # For each decoder block.


def tensor(array: np.ndarray) -> Tensor:
    return torch.from_numpy(array).long().to(DEVICE, non_blocking=True)


class TorchModel:
    def __init__(
        self, architecture: Architecture, params: Params, dropout: float, bfloat16: bool
    ) -> None:
        self.architecture, self.dropout, self.bfloat16 = architecture, dropout, bfloat16
        self.weights = {
            name: torch.tensor(x.T if name.endswith("kernel") else x, device=DEVICE)
            .contiguous()
            .requires_grad_()
            for name, x in flatten_dict(jax.device_get(params), sep="/").items()
        }
        self.target_embedding = "embedding" if architecture.prenorm else "decoder_embedding"

    def autocast(self) -> torch.autocast:
        return torch.autocast(DEVICE, torch.bfloat16, enabled=self.bfloat16)

    def encode(self, tokens: Ids, tag: int) -> tuple[Hidden, Mask]:
        mask = (tokens != PAD)[:, None, None]
        x = self._embed("encoder", "embedding", tokens, tag, 0)
        for index in range(self.architecture.encoder_layers):
            name = f"encoder/blocks_{index}"
            y = self._before(f"{name}/attention_norm", x)
            y = self._attend(f"{name}/attention", y, self._project(f"{name}/attention", y), mask)
            x = self._feed_forward(name, self._add(f"{name}/attention_norm", x, y))
        return self._before("encoder/norm", x), mask

    def read(self, encoded: Hidden) -> Memory:
        """The keys and values for each block's cross-attention."""
        blocks = range(self.architecture.decoder_layers)
        return [self._project(f"decoder/blocks_{i}/cross_attention", encoded) for i in blocks]

    def decode(
        self, tokens: Ids, tag: int, source: Memory, mask: Mask, cache: Memory | None = None
    ) -> tuple[Hidden, Memory]:
        """Continues from the `cache`, and returns it extended. A source may have several rows."""
        start = cache[0][0].shape[2] if cache else 0
        x, extended = self._embed("decoder", self.target_embedding, tokens, tag, start), []
        for index, memory in enumerate(source):
            name = f"decoder/blocks_{index}"
            y = self._before(f"{name}/attention_norm", x)
            keys, values = self._project(f"{name}/attention", y)
            if cache:
                keys = torch.cat([cache[index][0], keys], 2)
                values = torch.cat([cache[index][1], values], 2)
            extended.append((keys, values))
            y = self._attend(f"{name}/attention", y, (keys, values), None, causal=not cache)
            x = self._add(f"{name}/attention_norm", x, y)
            # A beam's hypotheses read their source as one row, so it is never copied.
            y = self._before(f"{name}/cross_attention_norm", x).view(len(mask), -1, x.shape[-1])
            y = self._attend(f"{name}/cross_attention", y, memory, mask).view(x.shape)
            x = self._feed_forward(name, self._add(f"{name}/cross_attention_norm", x, y))
        return self._before("decoder/norm", x), extended

    def logits(self, embedding: str, x: Tensor) -> Tensor:
        weights = self.weights
        return functional.linear(
            x, weights[f"{embedding}/tokens"], weights.get(f"{embedding}/bias")
        )

    def _embed(self, stack: str, embedding: str, tokens: Ids, tag: int, start: int) -> Hidden:
        x = functional.embedding(tokens, self.weights[f"{embedding}/tokens"])
        x = x + self.weights[f"{embedding}/positions"][start : start + tokens.shape[1]]
        x = x + self.weights[f"{embedding}/tags"][tag]
        x = x * x.shape[-1] ** 0.5 if self.architecture.prenorm else self._norm(f"{stack}/norm", x)
        return functional.dropout(x, self._rate)

    def _project(self, name: str, x: Hidden) -> KeysValues:
        return self._heads(f"{name}/key", x), self._heads(f"{name}/value", x)

    def _attend(
        self, name: str, x: Hidden, memory: KeysValues, mask: Mask | None, causal: bool = False
    ) -> Hidden:
        mixed = functional.scaled_dot_product_attention(
            self._heads(f"{name}/query", x), *memory, mask, self._rate, causal
        )
        return self._linear(f"{name}/output", mixed.transpose(1, 2).flatten(2))

    def _feed_forward(self, block: str, x: Hidden) -> Hidden:
        y = self._linear(f"{block}/expand", self._before(f"{block}/feed_forward_norm", x))
        y = functional.relu(y) if self.architecture.prenorm else functional.gelu(y)
        return self._add(f"{block}/feed_forward_norm", x, self._linear(f"{block}/contract", y))

    def _before(self, norm: str, x: Hidden) -> Hidden:
        return self._norm(norm, x) if self.architecture.prenorm else x

    def _add(self, norm: str, x: Hidden, branch: Hidden) -> Hidden:
        x = x + functional.dropout(branch, self._rate)
        return x if self.architecture.prenorm else self._norm(norm, x)

    def _heads(self, name: str, x: Hidden) -> Tensor:
        return self._linear(name, x).unflatten(-1, (self.architecture.heads, -1)).transpose(1, 2)

    def _linear(self, name: str, x: Tensor) -> Tensor:
        return functional.linear(
            x, self.weights[f"{name}/kernel"], self.weights.get(f"{name}/bias")
        )

    def _norm(self, name: str, x: Hidden) -> Hidden:
        scale, bias = self.weights[f"{name}/scale"], self.weights[f"{name}/bias"]
        return functional.layer_norm(x, scale.shape, scale, bias, self.architecture.norm_epsilon)

    @property
    def _rate(self) -> float:
        return self.dropout if torch.is_grad_enabled() else 0.0
