"""Turns `NAME=VALUE` from the command line into a keyword for a runcore's constructor."""

from inspect import Parameter, signature
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

BOOLEANS = dict.fromkeys(["true", "yes", "on", "1"], True)
BOOLEANS |= dict.fromkeys(["false", "no", "off", "0"], False)
WANTED = {bool: "true or false", int: "a whole number", float: "a number"}


def read_option(kind: type, text: str) -> tuple[str, Any]:
    """The value gets the type of the parameter's annotation or default. Or else: ValueError."""
    name, has_value, value = text.partition("=")
    try:
        parameters = signature(kind, eval_str=True).parameters
    except NameError:  # an annotation names what only a type checker imports
        parameters = signature(kind).parameters
    keywords = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
    known = {each.name: each for each in parameters.values() if each.kind in keywords}
    keyword = name.replace("-", "_")
    if keyword in known:
        annotation, default = known[keyword].annotation, known[keyword].default
        is_annotated = annotation is not Parameter.empty and not isinstance(annotation, str)
        wanted = _without_none(annotation) if is_annotated else type(default)
    elif name and any(each.kind is Parameter.VAR_KEYWORD for each in parameters.values()):
        wanted = str
    else:
        choices = f"it takes {', '.join(known)}" if known else "it takes none"
        raise ValueError(f"there is no option {name!r}: {choices}")
    if not has_value and wanted is not bool:
        raise ValueError(f"the option {name} needs a value, as in {name}=VALUE")
    return keyword, _convert(name, value if has_value else "true", wanted)


def _without_none(annotation: Any) -> Any:
    if get_origin(annotation) in (Union, UnionType):
        return next(each for each in get_args(annotation) if each is not NoneType)
    return annotation


def _convert(name: str, text: str, wanted: Any) -> Any:
    origin, arguments = get_origin(wanted) or wanted, get_args(wanted)
    if origin in (list, tuple, set, frozenset):
        item = arguments[0] if arguments else str
        return origin(_convert(name, each, item) for each in text.split(",") if text)
    choices = {str(each): each for each in arguments}
    try:
        if origin is Literal:
            return choices[text]
        if wanted is bool:
            return BOOLEANS[text.lower()]
        return wanted(text) if wanted in WANTED else text
    except (KeyError, ValueError):
        expected = " or ".join(choices) if origin is Literal else WANTED[wanted]
        raise ValueError(f"the option {name} must be {expected}, not {text!r}") from None
