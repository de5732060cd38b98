"""How two absolute paths lie to each other, by their text alone."""


def within(path: str, directory: str) -> bool:
    """Whether `path` is `directory` or lies below it."""
    return path.startswith(directory) and (path[len(directory) : len(directory) + 1] in {"", "/"} or directory == "/")
