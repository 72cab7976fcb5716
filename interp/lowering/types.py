"""Native types. A struct is declared once, and the host reads and writes it by the same names."""

import ctypes
import sys
from collections.abc import Iterator
from functools import cache, cached_property, total_ordering
from struct import Struct as Packer
from typing import Annotated, Any, ClassVar, Generic, NamedTuple, NewType, Self, TypeVar, get_origin

T = TypeVar("T")
Value = NewType("Value", int)  # a word that may refer to something that a collector moves
U8 = Annotated[int, 8]
U16 = Annotated[int, 16]
U32 = Annotated[int, 32]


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
        kind = kind_of(self.__orig_class__)
        return _wrap(kind, self._as_parameter_ + count * kind.item.size)  # type: ignore[no-any-return]

    def __getitem__(self, index: int) -> T:
        item = kind_of(self.__orig_class__).item
        return _read(item, self._as_parameter_ + index * item.size)  # type: ignore[no-any-return]

    def __setitem__(self, index: int, value: T) -> None:
        item = kind_of(self.__orig_class__).item
        _write(item, self._as_parameter_ + index * item.size, value)


class Inline(Ptr[T]):
    """As a struct's last field: items that lie in the struct itself."""


class Kind(NamedTuple):
    """What the lowering and the host need to know of a type."""

    llvm: str  # in a register
    stored: str  # in memory
    ctype: Any
    python: Any
    item: Any = None  # the Kind that a Ptr points to
    traced: bool = False

    @property
    def size(self) -> int:
        return ctypes.sizeof(self.ctype)

    @property
    def is_struct(self) -> bool:
        return isinstance(self.python, type) and issubclass(self.python, Struct)

    @property
    def is_inline(self) -> bool:
        return get_origin(self.python) is Inline


INT = Kind("i64", "i64", ctypes.c_int64, int)
FLOAT = Kind("double", "double", ctypes.c_double, float)
BOOL = Kind("i1", "i8", ctypes.c_bool, bool)
TEXT = Kind("ptr", "ptr", ctypes.c_char_p, str)
VOID = Kind("void", "void", None, None)
_SCALARS: dict[Any, Kind] = {
    **{kind.python: kind for kind in (INT, FLOAT, BOOL, TEXT, VOID)},
    Value: INT._replace(python=Value, traced=True),
    U8: Kind("i64", "i8", ctypes.c_uint8, int),
    U16: Kind("i64", "i16", ctypes.c_uint16, int),
    U32: Kind("i64", "i32", ctypes.c_uint32, int),
}


@cache
def kind_of(annotation: Any) -> Kind:
    if annotation in _SCALARS:
        return _SCALARS[annotation]
    if isinstance(annotation, type) and issubclass(annotation, Struct):
        return Kind("ptr", "ptr", ctypes.c_uint64, annotation, traced=annotation.movable)
    if get_origin(annotation) in (Ptr, Inline):
        return Kind("ptr", "ptr", ctypes.c_uint64, annotation, kind_of(annotation.__args__[0]))
    raise TypeError(f"{annotation!r} is not a native type")


@cache
def _layout(struct: type) -> tuple[dict[str, tuple[int, Kind]], int]:
    fields, end = {}, 0
    for base in reversed(struct.__mro__[:-2]):
        for name, annotation in base.__annotations__.items():
            if isinstance(annotation, str):
                annotation = eval(annotation, vars(sys.modules[base.__module__]))
            kind = kind_of(annotation)
            end += -end % kind.size
            fields[name] = (end, kind)
            end += 0 if kind.is_inline else kind.size
    return fields, end + -end % 8


def fields_of(struct: type) -> dict[str, tuple[int, Kind]]:
    return _layout(struct)[0]


def size_of(struct: type) -> int:
    return _layout(struct)[1]


def offset_of(struct: type, field: str) -> int:
    return fields_of(struct)[field][0]


@cache
def packer(struct: type, names: str) -> Packer:
    """Packs the named fields, given in the order of their declaration, into a whole struct."""
    layout, end = "=", 0
    for name in names.split():
        offset, kind = fields_of(struct)[name]
        layout += f"{offset - end}x" + {1: "B", 2: "H", 4: "I", 8: "q"}[kind.size]
        end = offset + kind.size
    return Packer(f"{layout}{size_of(struct) - end}x")


def read_rows(first: Struct, count: int, names: str) -> Iterator[tuple[int, ...]]:
    """The named fields of structs that lie in a row. Far quicker than a field at a time."""
    layout = packer(first.__class__, names)  # type: ignore[arg-type]
    return layout.iter_unpack(ctypes.string_at(first._as_parameter_, count * layout.size))


def _wrap(kind: Kind, raw: Any) -> Any:
    return kind.python(raw) if kind.ctype is ctypes.c_uint64 else raw


def _read(kind: Kind, at: int) -> Any:
    return _wrap(kind, at if kind.is_inline else kind.ctype.from_address(at).value)


def _write(kind: Kind, at: int, value: Any) -> None:
    kind.ctype.from_address(at).value = getattr(value, "_as_parameter_", value)


class _HostField:
    """A subclass puts its fields after its base's, so an offset holds for all that inherit it."""

    def __init__(self, struct: type, name: str) -> None:
        self.struct, self.name = struct, name

    @cached_property
    def place(self) -> tuple[int, Any, Any]:
        offset, kind = fields_of(self.struct)[self.name]
        wrap = kind.python if kind.ctype is ctypes.c_uint64 else None
        return offset, None if kind.is_inline else kind.ctype.from_address, wrap

    def __get__(self, struct: Struct | None, owner: type) -> Any:
        if struct is None:
            return self
        offset, view, wrap = self.place
        raw = view(struct._as_parameter_ + offset).value if view else struct._as_parameter_ + offset
        return wrap(raw) if wrap else raw

    def __set__(self, struct: Struct, value: Any) -> None:
        offset, view, _ = self.place
        view(struct._as_parameter_ + offset).value = getattr(value, "_as_parameter_", value)
