"""Converting the HTML of a platform's rich-text editor to plain text."""

import re
from html import unescape
from html.parser import HTMLParser
from urllib.parse import unquote

_BLOCKS = (
    "html|body|p|div|ul|ol|li|dl|dt|dd|table|caption|tr|br|hr|pre|blockquote|section|article|"
    "figure|figcaption|h[1-6]"
)
_INLINES = "span|font|strong|em|b|i|u|a|sup|sub|code|meta|style|img|audio|video|iframe"
_MEDIA_TAGS = {"img", "audio", "video", "iframe", "object", "embed"}
_HIDDEN_TAGS = {"title", "script", "style", "xml", "annotation", "audio", "video", "iframe"}

_BLOCK_TAG = re.compile(_BLOCKS)
_OPENING_TAG = re.compile(
    rf"\s*+<(?P<name>{_BLOCKS}|{_INLINES})(?P<attributes>\s++[\w:-]++=[^>]*+)?\s*+/?>(?P<next>[\w<&])?",
    re.IGNORECASE,
)
_PROLOG = re.compile(r"\s*+<(?:!doctype html|\?xml|!--)", re.IGNORECASE)
# Editors may leave the first line unwrapped. Prose about a tag has spaces around the tag.
_LATER_TAG = re.compile(r"(?<=\w|[.?!,:])(?:<br ?/?>|</(?:p|div|li|sup|sub)>)", re.IGNORECASE)
_ATTACHMENT_URL = re.compile(r"@@PLUGINFILE@@|/(?:plugin|draft)file\.php/|/users/\d+/files/\d")
_SIMPLE_EXPONENT = re.compile(r"[+\-−]?[\w.]+")
_LITERAL_SUPERSCRIPT = re.compile(r"st|nd|rd|th|\W*", re.IGNORECASE)


def is_html(text: str) -> bool:
    """Whether `text` is an editor's markup. `a<b`, and prose that mentions a tag, are not."""
    if "<" not in text:
        return False
    if match := _OPENING_TAG.match(text):
        name = match["name"].lower()
        is_wrapper = match["next"] and _BLOCK_TAG.fullmatch(name)
        if is_wrapper or match["attributes"] or f"</{name}>" in text.lower():
            return True
    return bool(_PROLOG.match(text) or _LATER_TAG.search(text) or text.strip() in ("<br>", "<br/>"))


def convert_html(markup: str) -> str:
    """Return the visible text, with a line for each block and `^` before an exponent.

    Images and attached files are omitted; `find_attachments` lists them.
    """
    return "\n".join(_TextExtractor(markup).lines)


def find_attachments(markup: str) -> list[str]:
    """Return the names of the images, recordings and files whose content is not in the text."""
    return list(dict.fromkeys(_TextExtractor(markup).attachments))


class _TextExtractor(HTMLParser):
    """Builds no tree, so time is linear in the markup's length at any nesting depth."""

    def __init__(self, markup: str) -> None:
        super().__init__()
        self.lines: list[str] = []
        self.attachments: list[str] = []
        self._fragments: list[str] = []
        self._hidden_tag = ""
        self._is_preformatted = False
        self._superscript_index: int | None = None
        self.feed(markup)
        self.close()
        self._end_line()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if self._hidden_tag:
            return
        attributes = {name: value or "" for name, value in attrs}
        if "<" in tag or any("<" in name for name in attributes):
            # An unescaped `a<b` parses as a tag that extends to the end of the next real one.
            self.handle_data(unescape((self.get_starttag_text() or "").rpartition("<")[0]))
        elif _BLOCK_TAG.fullmatch(tag):
            self._end_line()
            self._is_preformatted |= tag == "pre"
        elif tag in ("td", "th"):
            self._fragments.append(" ")
        elif tag == "sup":
            self._superscript_index = len(self._fragments)
        elif tag in _MEDIA_TAGS:
            self._add_media(tag, attributes)
        elif tag == "a" and (
            "instructure_file_link" in attributes.get("class", "")
            or _ATTACHMENT_URL.search(attributes.get("href", ""))
        ):
            self._add_attachment(attributes, "file")
            self._hidden_tag = tag
        if tag in _HIDDEN_TAGS:
            self._hidden_tag = tag

    def handle_endtag(self, tag: str) -> None:
        if self._hidden_tag:
            if tag == self._hidden_tag:
                self._hidden_tag = ""
        elif _BLOCK_TAG.fullmatch(tag):
            self._end_line()
            self._is_preformatted &= tag != "pre"
        elif tag == "sup" and (index := self._superscript_index) is not None:
            self._fragments[index:] = [_format_superscript("".join(self._fragments[index:]))]
            self._superscript_index = None

    def handle_data(self, data: str) -> None:
        if not self._hidden_tag:
            self._fragments.append(data)

    def _add_media(self, tag: str, attributes: dict[str, str]) -> None:
        # Canvas renders an equation as an image, and keeps its LaTeX source in this attribute.
        if equation := attributes.get("data-equation-content"):
            self._fragments.append(equation)
        elif "emoticon" not in attributes.get("class", ""):
            self._add_attachment(attributes, "image" if tag == "img" else tag)

    def _add_attachment(self, attributes: dict[str, str], default_name: str) -> None:
        url = attributes.get("src") or attributes.get("href", "")
        file_name = unquote(url.partition("?")[0].rpartition("/")[2])
        if url.startswith("data:") or "." not in file_name:
            file_name = attributes.get("title") or attributes.get("alt") or default_name
        self.attachments.append(file_name[:100])

    def _end_line(self) -> None:
        text = "".join(self._fragments).replace("\u200b", "").replace("\ufeff", "")
        if text.strip():
            self.lines.append(
                "\n".join(text.replace("\xa0", " ").rstrip().lstrip("\r\n").splitlines())
                if self._is_preformatted
                else " ".join(text.split())
            )
        self._fragments, self._superscript_index = [], None


def _format_superscript(text: str) -> str:
    """Keep `10<sup>2</sup>` from becoming 102, and `1<sup>st</sup>` from gaining a caret."""
    exponent = text.strip()
    if _LITERAL_SUPERSCRIPT.fullmatch(exponent):
        return text
    formatted = exponent if _SIMPLE_EXPONENT.fullmatch(exponent) else f"({exponent})"
    return f"^{formatted}{text[len(text.rstrip()) :]}"
