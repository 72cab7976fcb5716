"""What native code knows of the Python that hosts it."""

from enum import IntEnum, auto

from interp.lowering import Embedded, Struct
from interp.native.heap.state import Buffer
from interp.native.state.group import WordMap

BUSY = -1  # in place of a bridge's free row: native code is running, and hasn't called the host
TEXT_STEP = 16 << 20  # bytes of strings that are copied to Python between checks of the limits


class PyObject(Struct):
    references: int
    type: "PyObject"


class Trouble(IntEnum):
    """Why Python's values couldn't be copied to the guest."""

    NONE = 0
    COLLECT = auto()  # a collection is due first
    FULL = auto()
    FOREIGN = auto()  # Crossing.culprit needs a stand-in. So does each of these, to be usable:
    NAN_KEY = auto()  # a dict
    NOT_UTF8 = auto()  # a str
    INEXACT = auto()  # an int that is to be a double
    STRANGER = auto()  # a handle of another VM or thread


class Copies(Struct):
    """Containers are made empty and filled later, so that cycles and depth cost nothing."""

    made: Embedded[WordMap]  # from originals to copies
    queue: Embedded[Buffer]  # the same pairs, in order
    text: int  # bytes of strings so far, in a copy to Python


class Crossing(Struct):
    """The thread's Converter keeps these objects alive."""

    none: PyObject
    true: PyObject
    false: PyObject
    float_type: PyObject
    int_type: PyObject
    str_type: PyObject
    bytes_type: PyObject
    list_type: PyObject
    tuple_type: PyObject
    dict_type: PyObject
    handle_type: PyObject
    bit_length: PyObject  # of an int
    to_bytes: PyObject  # the same, given a size
    converter: PyObject
    converter_name: PyObject  # the attributes that lead from a handle to that, and to its value
    cell_name: PyObject
    value_name: PyObject
    read_object: PyObject  # takes a word that isn't plain data
    check_text: PyObject  # takes `Copies.text`, and may raise
    serve: PyObject  # runs a host function
    machine: PyObject  # which sets this, the next and `none` itself
    answer: PyObject  # serves a Request
    bridge: PyObject
    row_name: PyObject
    cells: PyObject  # the bridge's
    released: PyObject  # the converter's
    finish: PyObject  # a call that took the short way, and then met something unusual
    doubles: bool  # an int becomes one
    claimant: int  # a pthread
    claims: int
    is_open: bool  # the short way is...
    opener: int  # ...to the Python thread with this id...
    floor: int  # ...whose stack goes down to here
    has_left: bool  # the guest has called a host function since it came that way
    # During a copy to the guest
    standins: PyObject  # null, or a dict by `id`
    trouble: Trouble
    culprit: int
    copies: Embedded[Copies]
