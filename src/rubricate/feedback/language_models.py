"""The two kinds of language model that can reword drafts."""

import logging

from rubricate.models.llm.chat import ChatError, ChatModel, ChatRequest, ChatUnavailableError
from rubricate.models.llm.endpoint import Endpoint
from rubricate.models.llm.remote import RemoteChatModel

MAX_REPLY_TOKENS = 400
MAX_TOKENS_PER_WORD = 3

log = logging.getLogger("rubricate")


class _RewordingModel:
    """A `LanguageModel`. If a request fails, the text is returned unchanged.

    Only a model that has been unavailable from the start raises, since an option is then wrong.
    """

    def __init__(self, chat_model: ChatModel) -> None:
        self._chat_model = chat_model
        self._was_available = self._has_warned = False

    def __call__(self, instructions: str, text: str) -> str:
        max_tokens = min(MAX_REPLY_TOKENS, MAX_TOKENS_PER_WORD * len(text.split()))
        try:
            reply = self._chat_model.generate_reply(ChatRequest(instructions, text, max_tokens))
        except ChatError as error:
            if isinstance(error, ChatUnavailableError) and not self._was_available:
                raise
            if not self._has_warned:
                log.warning(f"{error} Where rewording fails, the plain draft stands.")
            reply, self._has_warned = text, True
        self._was_available = True
        return reply


class LocalModel(_RewordingModel):
    """A transformers chat model, by its Hugging Face name or directory."""

    def __init__(self, name: str, *, device: str | None = None) -> None:
        from rubricate.models.llm.local import LocalChatModel

        chat_model = LocalChatModel(name, device)
        chat_model.load_weights()
        super().__init__(chat_model)


class RemoteModel(_RewordingModel):
    """A model behind an OpenAI-compatible address, such as http://localhost:11434/v1."""

    def __init__(self, name: str, address: str) -> None:
        super().__init__(RemoteChatModel(name, Endpoint.parse(address)))
