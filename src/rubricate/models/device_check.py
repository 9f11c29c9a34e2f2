"""Early validation of a device name, for callers that defer importing torch."""


def check_device(name: str | None) -> None:
    """Raise `InputError` if `select_device` would, without importing torch for "auto" or "cpu"."""
    if name not in (None, "auto", "cpu"):
        from rubricate.models.devices import select_device

        select_device(name)
