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

    @property
    def prenorm(self) -> bool:
        """Pre-norm, ReLU, no biases and one embedding table; or XLM's post-norm and GELU."""
        return self.layout == "prenorm"

    @property
    def norm_epsilon(self) -> float:
        return 1e-5 if self.prenorm else 1e-12
