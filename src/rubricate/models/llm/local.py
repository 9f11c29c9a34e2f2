"""A transformers chat model that runs in this process."""

from pathlib import Path
from threading import Lock
from typing import Any

from jinja2 import TemplateError

from rubricate.models.devices import select_device
from rubricate.models.encoders.pretrained import load_pretrained
from rubricate.models.llm.chat import ChatError, ChatRequest, ChatUnavailableError, strip_reasoning
from rubricate.platform.errors import ModelError


class LocalChatModel:
    """A `ChatModel` by its Hugging Face name or directory. It is loaded on first use."""

    max_concurrency = 1

    def __init__(self, name: str, device: str | None = None) -> None:
        self._device = select_device(device)
        directory = Path(name)
        self.name = self.cache_namespace = str(directory.resolve()) if directory.is_dir() else name
        if directory.is_dir():
            # The directory's weights may have been replaced.
            modified = max((path.stat().st_mtime for path in directory.iterdir()), default=0)
            self.cache_namespace += f" {modified}"
        self._model: Any = None
        self._tokenizer: Any = None
        self._load_error = ""
        self._lock = Lock()

    def load_weights(self) -> None:
        """Load the model unless it is loaded, or raise `ChatUnavailableError`."""
        if self._model is None and not self._load_error:
            try:
                model, self._tokenizer = load_pretrained(
                    self.name, None, "language model", "CausalLM"
                )
                if not self._tokenizer.chat_template:
                    raise ModelError(
                        f"{self.name} is not a chat model, or its chat_template.jinja is missing. "
                        "Name an instruction-tuned one."
                    )
                self._model = model.to(self._device).eval()
            except ModelError as error:
                self._load_error = str(error)
        if self._load_error:
            raise ChatUnavailableError(self._load_error)

    def generate_reply(self, request: ChatRequest) -> str:
        with self._lock:
            self.load_weights()
            prompt = self._encode_prompt(request).to(self._model.device)
            prompt_length = prompt["input_ids"].shape[1]
            max_length = getattr(self._model.config, "max_position_embeddings", None)
            max_tokens = request.max_tokens
            if max_length and (max_tokens := min(max_tokens, max_length - prompt_length)) <= 0:
                raise ChatError(
                    f"The prompt has {prompt_length} tokens, and {self.name} accepts {max_length}."
                )
            [tokens] = self._model.generate(**prompt, max_new_tokens=max_tokens, do_sample=False)
            reply = self._tokenizer.decode(tokens[prompt_length:], skip_special_tokens=True)
        return strip_reasoning(reply)

    def _encode_prompt(self, request: ChatRequest) -> Any:
        for has_system_role in (True, False):
            try:
                return self._tokenizer.apply_chat_template(
                    request.build_messages(has_system_role),
                    add_generation_prompt=True,
                    return_tensors="pt",
                    enable_thinking=False,
                )
            except TemplateError as error:
                cause = str(error)
        raise ChatUnavailableError(f"The chat template of {self.name} failed: {cause}")
