"""Writes very small XLM-R and XLM folders in Hugging Face's format, with random weights."""

import collections
import io
import json

import numpy as np
import sentencepiece
from safetensors.numpy import save_file

WIDTH, LAYERS, HEADS = 16, 2, 2
_XLM_MARKERS = ["<s>", "</s>", "<pad>", "<unk>", *(f"<special{index}>" for index in range(10))]


def write_sentencepiece(path, lines, algorithm="unigram"):
    """With SentencePiece's own ids and normalisation, as other projects train it."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=model,
        model_type=algorithm,
        vocab_size=300,
        hard_vocab_limit=False,
        character_coverage=1.0,
        minloglevel=2,
    )
    path.write_bytes(model.getvalue())
    return sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())


def write_xlm_r(folder, corpora):
    """`corpora` has a list of lines for each language."""
    folder.mkdir(exist_ok=True)
    lines = [line for corpus in corpora for line in corpus]
    size = write_sentencepiece(folder / "sentencepiece.bpe.model", lines).vocab_size() + 2
    tables = {"word": size, "position": 514, "token_type": 1}
    shapes = {f"roberta.embeddings.{k}_embeddings.weight": (n, WIDTH) for k, n in tables.items()}
    shapes |= _norms("roberta.embeddings.LayerNorm", "lm_head.layer_norm")
    shapes |= _map("lm_head.dense") | {"lm_head.bias": (size,)}
    for layer in (f"roberta.encoder.layer.{index}" for index in range(LAYERS)):
        for name in ("self.query", "self.key", "self.value", "output.dense"):
            shapes |= _map(f"{layer}.attention.{name}")
        shapes |= _map(f"{layer}.intermediate.dense", 4) | _map(f"{layer}.output.dense", 1, 4)
        shapes |= _norms(f"{layer}.attention.output.LayerNorm", f"{layer}.output.LayerNorm")
    config = {
        "model_type": "xlm-roberta",
        "vocab_size": size,
        "hidden_size": WIDTH,
        "intermediate_size": 4 * WIDTH,
        "num_hidden_layers": LAYERS,
        "num_attention_heads": HEADS,
        "max_position_embeddings": 514,
        "type_vocab_size": 1,
        "layer_norm_eps": 1e-3,  # Large enough that ignoring it would show.
    }
    return _write_model(folder, config, shapes)


def write_xlm(folder, corpora, lowercase=False):
    """Has language embeddings for `de` and `en`. Needs the `xlm` extra."""
    from subword_nmt.apply_bpe import BPE
    from subword_nmt.learn_bpe import learn_bpe

    folder.mkdir(exist_ok=True)
    lines = [line.replace(".", " .").replace("'", "' ") for lines in corpora for line in lines]
    codes = io.StringIO()
    learn_bpe(io.StringIO("\n".join(lines)), codes, 150)
    pieces = collections.Counter(BPE(codes).segment(" ".join(lines)).split())
    marked = [p.removesuffix("@@") if p.endswith("@@") else p + "</w>" for p in pieces]
    vocabulary = {piece: index for index, piece in enumerate(_XLM_MARKERS + marked)}
    (folder / "vocab.json").write_text(json.dumps(vocabulary))
    merges = [f"{merge} 1\n" for merge in codes.getvalue().splitlines()[1:]]
    (folder / "merges.txt").write_text("".join(merges), "utf-8")
    settings = {"do_lowercase_and_remove_accent": lowercase}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))

    tables = {"": len(vocabulary), "position_": 512, "lang_": 2}
    shapes = {f"transformer.{k}embeddings.weight": (n, WIDTH) for k, n in tables.items()}
    shapes |= _norms("transformer.layer_norm_emb") | {"pred_layer.proj.bias": (len(vocabulary),)}
    for index in range(LAYERS):
        for name in ("q", "k", "v", "out"):
            shapes |= _map(f"transformer.attentions.{index}.{name}_lin")
        shapes |= _map(f"transformer.ffns.{index}.lin1", 4)
        shapes |= _map(f"transformer.ffns.{index}.lin2", 1, 4)
        shapes |= _norms(f"transformer.layer_norm1.{index}", f"transformer.layer_norm2.{index}")
    config = {
        "model_type": "xlm",
        "vocab_size": len(vocabulary),
        "emb_dim": WIDTH,
        "n_layers": LAYERS,
        "n_heads": HEADS,
        "n_langs": 2,
        "lang2id": {"de": 0, "en": 1},
    }
    return _write_model(folder, config, shapes)


def _map(name, outputs=1, inputs=1):
    return {f"{name}.weight": (outputs * WIDTH, inputs * WIDTH), f"{name}.bias": (outputs * WIDTH,)}


def _norms(*names):
    return {f"{name}.{part}": (WIDTH,) for name in names for part in ("weight", "bias")}


def _write_model(folder, config, shapes):
    rng = np.random.default_rng(0)
    tensors = {name: rng.normal(0, 0.4, shape).astype(np.float32) for name, shape in shapes.items()}
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    (folder / "config.json").write_text(json.dumps(config))
    return folder
