"""What every front end does to its input first."""


def clean_text(text: str) -> str:
    """Drop a byte-order mark and turn CRLF into LF, so that an editor's habits change nothing."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


def clean_file_name(file: str) -> str:
    """A path need not be UTF-8, but the name that reports show must be."""
    return file.encode(errors="replace").decode()
