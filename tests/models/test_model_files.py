import os
import shutil

import pytest
import transformers
from support.tiny_models import save_tiny_bert
from tokenizers import Tokenizer

from rubricate.models.encoders.pretrained import load_pretrained
from rubricate.platform.errors import ModelError

HUB_NAME = "test-owner/tiny"
REQUIRED_FILES = ["config.json", "model.safetensors", "tokenizer.json"]
FAULTS = {"missing": os.remove, "corrupt": lambda path: os.truncate(path, path.stat().st_size // 2)}


@pytest.fixture
def encoder_copy(tiny_encoder, tmp_path):
    return shutil.copytree(tiny_encoder, tmp_path / "encoder")


@pytest.fixture
def cached_snapshot(tiny_encoder, tmp_path, monkeypatch):
    """The snapshot directory of `HUB_NAME` in a temporary hub cache, in offline mode."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    repository, commit_hash = tmp_path / "models--test-owner--tiny", "0" * 40
    (repository / "refs").mkdir(parents=True)
    (repository / "refs" / "main").write_text(commit_hash)
    return shutil.copytree(tiny_encoder, repository / "snapshots" / commit_hash)


@pytest.fixture
def downloaded_names(cached_snapshot, encoder_copy, monkeypatch):
    """Mock a hub that serves `encoder_copy`, and record the names of the downloaded files."""
    downloaded_names, load_config = [], transformers.AutoConfig.from_pretrained

    def download_file(_, filename, force_download=False, **__):
        if force_download or not (cached_snapshot / filename).exists():
            shutil.copy(encoder_copy / filename, cached_snapshot)
            downloaded_names.append(filename)

    def download_and_load_config(name, **options):
        if not options.get("local_files_only", True):
            for path in encoder_copy.iterdir():
                download_file(name, path.name)
        return load_config(name, **options)

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download_file)
    monkeypatch.setattr(transformers.AutoConfig, "from_pretrained", download_and_load_config)
    return downloaded_names


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("filename", REQUIRED_FILES)
class TestFaultyFile:
    def test_directory_error_names_file(self, encoder_copy, filename, fault):
        FAULTS[fault](encoder_copy / filename)
        with pytest.raises(ModelError, match=f"In that directory, {filename} is {fault}. Copy"):
            load_pretrained(encoder_copy)

    def test_offline_cache_error_names_file(self, cached_snapshot, filename, fault):
        FAULTS[fault](cached_snapshot / filename)
        with pytest.raises(ModelError, match=f", {filename} is {fault}, .* network connection"):
            load_pretrained(HUB_NAME)

    def test_cache_is_completed_once(self, cached_snapshot, downloaded_names, filename, fault):
        FAULTS[fault](cached_snapshot / filename)
        for _ in range(2):
            model, tokenizer = load_pretrained(HUB_NAME)
            assert len(tokenizer) == model.config.vocab_size
        assert downloaded_names == [filename]


def test_missing_chat_template_is_downloaded(cached_snapshot, encoder_copy, downloaded_names):
    config = transformers.GPT2Config(vocab_size=900, n_embd=8, n_layer=1, n_head=1)
    for directory in (cached_snapshot, encoder_copy):
        transformers.GPT2LMHeadModel(config).save_pretrained(directory)
    (encoder_copy / "chat_template.jinja").write_text("{{ messages }}")
    _, tokenizer = load_pretrained(HUB_NAME, role="language model", head="CausalLM")
    assert tokenizer.chat_template == "{{ messages }}"


def test_bert_without_vocabulary_is_rejected(tmp_path):
    # transformers would map every word to [UNK].
    save_tiny_bert(tmp_path, ["The oak is taller than the birch."])
    (tmp_path / "tokenizer.json").unlink()
    with pytest.raises(ModelError, match=r"tokenizer\.json is missing"):
        load_pretrained(tmp_path)


def test_tokenizer_config_is_required_only_if_defaults_differ(tmp_path):
    texts = ["The oak is taller than the birch."]
    save_tiny_bert(tmp_path, texts)
    (tmp_path / "tokenizer_config.json").unlink()
    load_pretrained(tmp_path)
    cased_tokenizer = transformers.BertTokenizer(do_lower_case=False)
    cased_tokenizer.train_new_from_iterator(texts, 200).save_pretrained(tmp_path)
    (tmp_path / "tokenizer_config.json").unlink()
    with pytest.raises(ModelError, match=r"tokenizer_config\.json is missing"):
        load_pretrained(tmp_path)


def test_vocabulary_and_merges_replace_tokenizer_file_only_together(encoder_copy):
    Tokenizer.from_file(str(encoder_copy / "tokenizer.json")).model.save(str(encoder_copy))
    (encoder_copy / "tokenizer.json").unlink()
    load_pretrained(encoder_copy)
    (encoder_copy / "merges.txt").unlink()
    with pytest.raises(ModelError, match=r"merges\.txt is missing"):
        load_pretrained(encoder_copy)


def test_missing_weights_shard_is_named(encoder_copy):
    model, _ = load_pretrained(encoder_copy)
    (encoder_copy / "model.safetensors").unlink()
    model.save_pretrained(encoder_copy, max_shard_size="100KB")
    shard_path = max(encoder_copy.glob("*.safetensors"))
    shard_path.unlink()
    with pytest.raises(ModelError, match=f"directory, {shard_path.name} is missing"):
        load_pretrained(encoder_copy)
