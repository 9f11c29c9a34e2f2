"""Tiny transformers with random weights, built offline."""

import torch
from transformers import (
    BertConfig,
    BertForSequenceClassification,
    BertModel,
    BertTokenizer,
    RobertaConfig,
    RobertaModel,
    RobertaTokenizer,
)


def save_tiny_roberta(directory, texts, vocab_size=900, hidden_size=32):
    """Save a two-layer RoBERTa whose window is 64 tokens."""
    base_tokenizer = RobertaTokenizer(
        vocab={"<s>": 0, "<pad>": 1, "</s>": 2, "<unk>": 3, "<mask>": 4}
    )
    tokenizer = base_tokenizer.train_new_from_iterator(texts, vocab_size, show_progress=False)
    tokenizer.save_pretrained(directory)
    torch.manual_seed(0)
    config = RobertaConfig(
        vocab_size=len(tokenizer),
        pad_token_id=tokenizer.pad_token_id,
        hidden_size=hidden_size,
        intermediate_size=2 * hidden_size,
        num_attention_heads=2,
        num_hidden_layers=2,
        max_position_embeddings=66,
    )
    RobertaModel(config).save_pretrained(directory)
    return directory


def save_tiny_bert(directory, texts, labels=(), **config_overrides):
    """Save a one-layer BERT. With `labels`, it has a sequence classification head."""
    tokenizer = BertTokenizer().train_new_from_iterator(texts, 200, show_progress=False)
    tokenizer.save_pretrained(directory)
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=len(tokenizer),
        hidden_size=16,
        intermediate_size=16,
        num_attention_heads=2,
        num_hidden_layers=1,
        **config_overrides,
    )
    if labels:
        config.id2label = dict(enumerate(labels))
        config.label2id = {label: index for index, label in enumerate(labels)}
    (BertForSequenceClassification if labels else BertModel)(config).save_pretrained(directory)
    return directory
