"""The settings that fix a model's weights and what it computes with them."""

import dataclasses


@dataclasses.dataclass(frozen=True, kw_only=True)
class Architecture:
    """Stored in every model folder. `config.py` explains the fields that users set."""

    vocabulary_size: int
    tags: int  # Rows of the language embedding: see `data.views`.
    width: int
    heads: int
    encoder_layers: int
    decoder_layers: int
    layout: str = "prenorm"
    feed_forward_ratio: int = 4
    max_positions: int = 512
    epsilon: float = 0.0  # Of the layer norms, as a pretrained model gives it. 0 is the layout's.

    @property
    def prenorm(self) -> bool:
        """Pre-norm, ReLU, no biases and one embedding table; or XLM's post-norm and GELU."""
        return self.layout == "prenorm"

    @property
    def output_transform(self) -> bool:
        """Whether a dense layer, GELU and a norm come before the logits, as in XLM-R."""
        return self.layout == "xlm-r"

    @property
    def norm_epsilon(self) -> float:
        return self.epsilon or (1e-12 if self.layout == "xlm" else 1e-5)
