"""Native types. A struct is declared once, and the host reads and writes it by the same names."""

import ctypes
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property, total_ordering
from struct import Struct as Packer
from typing import Annotated, Any, ClassVar, Generic, NamedTuple, NewType, Self, TypeVar, get_origin

T = TypeVar("T")
Value = NewType("Value", int)  # a word that may refer to something that a collector moves
U8 = Annotated[int, 8]
U16 = Annotated[int, 16]
U32 = Annotated[int, 32]
# Ways to lay out a field
Byte = Annotated[T, 8]  # an enumeration, in one byte
Embedded = Annotated[T, "embedded"]  # a struct that lies inside this one
Alias = Annotated[T, "alias"]  # the field before, under another name and type, as in a C union


@total_ordering
class Struct:
    """A pointer to a struct whose fields are the subclass's annotations. `Name(0)` is null."""

    __slots__ = ("_as_parameter_",)
    _as_parameter_: int
    movable: ClassVar[bool] = False  # if so, a collection makes such a pointer stale

    def __init__(self, at: int) -> None:
        self._as_parameter_ = at

    def __init_subclass__(cls) -> None:
        for name in cls.__annotations__:
            setattr(cls, name, _HostField(cls, name))

    def __bool__(self) -> bool:
        return self._as_parameter_ != 0

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Struct) and self._as_parameter_ == other._as_parameter_

    def __lt__(self, other: "Struct") -> bool:
        return self._as_parameter_ < other._as_parameter_

    def __hash__(self) -> int:
        return self._as_parameter_

    def __add__(self, count: int) -> Self:
        return type(self)(self._as_parameter_ + count * size_of(type(self)))

    def __sub__(self, count: int) -> Self:
        return self + -count


@total_ordering
class Ptr(Generic[T]):
    """A pointer to consecutive items: `Ptr[int](at)`."""

    __orig_class__: Any

    def __init__(self, at: int) -> None:
        self._as_parameter_ = at

    def __bool__(self) -> bool:
        return self._as_parameter_ != 0

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Ptr) and self._as_parameter_ == other._as_parameter_

    def __lt__(self, other: "Ptr[T]") -> bool:
        return self._as_parameter_ < other._as_parameter_

    def __hash__(self) -> int:
        return self._as_parameter_

    def __add__(self, count: int) -> "Ptr[T]":
        kind = native_type(self.__orig_class__)
        return _wrap(kind, self._as_parameter_ + count * kind.item.size)  # type: ignore[no-any-return]

    def __getitem__(self, index: int) -> T:
        item = native_type(self.__orig_class__).item
        return _read(item, self._as_parameter_ + index * item.size)  # type: ignore[no-any-return]

    def __setitem__(self, index: int, value: T) -> None:
        item = native_type(self.__orig_class__).item
        _write(item, self._as_parameter_ + index * item.size, value)


class Inline(Ptr[T]):
    """As a struct's last field: items that lie in the struct itself."""


class Table(Ptr[int]):
    """Constant words that lie in the object code. They are computed only when that is built."""

    def __init__(self, compute: Callable[[], Iterable[int]]) -> None:
        self.compute = compute

    def data(self) -> bytes:
        return b"".join((word % 2**64).to_bytes(8, sys.byteorder) for word in self.compute())


class NativeType(NamedTuple):
    """What the lowering and the host need to know of a type."""

    llvm: str  # in a register
    stored: str  # in memory
    ctype: Any
    python: Any
    item: Any = None  # the Kind that a Ptr points to
    traced: bool = False
    is_inline: bool = False  # the field is the thing itself, so reading it gives its address

    @property
    def size(self) -> int:
        return ctypes.sizeof(self.ctype)

    @property
    def wrapper(self) -> Any:
        """What the host makes of the raw number, or None if that is all there is to it."""
        return None if self.python in (int, float, bool, str, Value, None) else self.python

    @property
    def is_struct(self) -> bool:
        return isinstance(self.python, type) and issubclass(self.python, Struct)


INT = NativeType("i64", "i64", ctypes.c_int64, int)
FLOAT = NativeType("double", "double", ctypes.c_double, float)
BOOL = NativeType("i1", "i8", ctypes.c_bool, bool)
TEXT = NativeType("ptr", "ptr", ctypes.c_char_p, str)
VOID = NativeType("void", "void", None, None)
_SCALARS: dict[Any, NativeType] = {
    **{kind.python: kind for kind in (INT, FLOAT, BOOL, TEXT, VOID)},
    Value: INT._replace(python=Value, traced=True),
}


@cache
def native_type(annotation: Any) -> NativeType:
    if annotation in _SCALARS:
        return _SCALARS[annotation]
    if get_origin(annotation) is Annotated:
        inner, marks = native_type(annotation.__origin__), annotation.__metadata__
        if isinstance(bits := marks[0], int):
            return inner._replace(stored=f"i{bits}", ctype=getattr(ctypes, f"c_uint{bits}"))
        return inner._replace(is_inline="embedded" in marks)
    if isinstance(annotation, type) and issubclass(annotation, int):  # an IntEnum or an IntFlag
        return INT._replace(python=annotation)
    if isinstance(annotation, type) and issubclass(annotation, Struct):
        return NativeType("ptr", "ptr", ctypes.c_uint64, annotation, traced=annotation.movable)
    if get_origin(annotation) in (Ptr, Inline):
        item, is_inline = native_type(annotation.__args__[0]), get_origin(annotation) is Inline
        return NativeType("ptr", "ptr", ctypes.c_uint64, annotation, item, is_inline=is_inline)
    raise TypeError(f"{annotation!r} is not a native type")


@cache
def _layout(struct: type) -> tuple[dict[str, tuple[int, NativeType]], int]:
    fields, end = {}, 0
    for base in reversed(struct.__mro__[:-2]):
        for name, annotation in base.__annotations__.items():
            if isinstance(annotation, str):
                annotation = eval(annotation, vars(sys.modules[base.__module__]))
            kind = native_type(annotation)
            if "alias" not in getattr(annotation, "__metadata__", ()):
                start = end + -end % kind.size
                own = size_of(kind.python) if kind.is_inline and kind.is_struct else 0
                end = start + (own if kind.is_inline else kind.size)
            fields[name] = (start, kind)
    return fields, end + -end % 8


def fields_of(struct: type) -> dict[str, tuple[int, NativeType]]:
    return _layout(struct)[0]


def size_of(struct: type) -> int:
    return _layout(struct)[1]


@cache
def offset_of(struct: type, path: str) -> int:
    """Of a field or, with dots, of a field of an embedded struct."""
    name, _, rest = path.partition(".")
    offset, kind = fields_of(struct)[name]
    return offset + (offset_of(kind.python, rest) if rest else 0)


def _format(struct: type, names: Iterable[str]) -> Packer:
    """The named fields, in the order of their declaration, with padding for the others."""
    layout, end = "=", 0
    for name in names:
        offset, kind = fields_of(struct)[name]
        layout += f"{offset - end}x" + {1: "B", 2: "H", 4: "I", 8: "q"}[kind.size]
        end = offset + kind.size
    return Packer(f"{layout}{size_of(struct) - end}x")


@cache
def packer(struct: type) -> Callable[..., bytes]:
    """A function that takes a struct's fields by keyword, as numbers, and gives its bytes."""
    places = {
        offset: name
        for name, (offset, kind) in reversed(fields_of(struct).items())
        if not kind.is_inline
    }
    names = [places[offset] for offset in sorted(places)]
    # Like `namedtuple`, write the function out: nothing else takes keywords quickly enough.
    text = f"lambda *, {'=0, '.join(names)}=0: pack({', '.join(names)})"
    return eval(text, {"pack": _format(struct, names).pack})  # type: ignore[no-any-return]


@cache
def row_format(struct: type, names: str) -> Packer:
    """Packs and unpacks the named fields by position. They go in the order of their declaration."""
    return _format(struct, names.split())


def read_rows(first: Struct, count: int, names: str) -> Iterator[tuple[int, ...]]:
    """The named fields of structs that lie in a row. Far quicker than a field at a time."""
    layout = row_format(first.__class__, names)  # type: ignore[arg-type]
    return layout.iter_unpack(ctypes.string_at(first._as_parameter_, count * layout.size))


def _wrap(kind: NativeType, raw: Any) -> Any:
    return kind.wrapper(raw) if kind.wrapper else raw


def _read(kind: NativeType, at: int) -> Any:
    return _wrap(kind, at if kind.is_inline else kind.ctype.from_address(at).value)


def _write(kind: NativeType, at: int, value: Any) -> None:
    kind.ctype.from_address(at).value = getattr(value, "_as_parameter_", value)


class _HostField:
    """A subclass puts its fields after its base's, so an offset holds for all that inherit it."""

    def __init__(self, struct: type, name: str) -> None:
        self.struct, self.name = struct, name

    @cached_property
    def place(self) -> tuple[int, Any, Any]:
        offset, kind = fields_of(self.struct)[self.name]
        return offset, None if kind.is_inline else kind.ctype.from_address, kind.wrapper

    def __get__(self, struct: Struct | None, owner: type) -> Any:
        if struct is None:
            return self
        offset, view, wrap = self.place
        raw = view(struct._as_parameter_ + offset).value if view else struct._as_parameter_ + offset
        return wrap(raw) if wrap else raw

    def __set__(self, struct: Struct, value: Any) -> None:
        offset, view, _ = self.place
        view(struct._as_parameter_ + offset).value = getattr(value, "_as_parameter_", value)
