"""Display names of the attribution methods."""

_METHOD_NAMES = {
    "states": "Integrated gradients at the encoder's hidden states",
    "embeddings": "Integrated gradients at the word embeddings",
    "gradient": "Gradient times input",
    "occlusion": "Masking one word at a time",
}


def format_method_name(method: str) -> str:
    """Return the name of a method such as `states:mean`, or `method` itself if it has none."""
    return _METHOD_NAMES.get(method.partition(":")[0], method)
