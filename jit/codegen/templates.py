"""The LLVM instructions of each plain node.

In a template, {0}, {1} and {2} are the arguments, {p} points to the object that the first refers
to, {d} is the node's data, {tc} the thread, {r} the result, and {r}a, {r}b... are temporaries.
"""

from interp.lowering.types import offset_of
from interp.native.heap.objects import KIND_BITS, Bytes, Kind, String
from interp.native.heap.values import FALSE, PAYLOAD, Tag
from interp.native.state.thread import Thread

_FIELD = "{r}a = getelementptr i8, ptr {p}, i64 {d}"
_ITEM = "{r}a = getelementptr i64, ptr {p}, i64 {1}\n{r}b = getelementptr i8, ptr {r}a, i64 8"
_THREAD = "{r}a = getelementptr i8, ptr {tc}, i64 {d}"
_ABSOLUTE = "ptr inttoptr (i64 {d} to ptr)"


def _header_if(tag: int) -> str:
    """Points {r}h at the object's header or, for another tag, at zeros. That saves a branch."""
    return (
        f"{{r}}t = ashr i64 {{0}}, 48\n{{r}}u = icmp eq i64 {{r}}t, {tag}\n"
        f"{{r}}z = getelementptr i8, ptr {{tc}}, i64 {offset_of(Thread, 'zero')}\n"
        "{r}h = select i1 {r}u, ptr {p}, ptr {r}z, !unpredictable !{{}}\n"
    )


TEMPLATES = {
    # Conversions
    "bits": "{r} = bitcast double {0} to i64",
    "from_bits": "{r} = bitcast i64 {0} to double",
    "to_double": "{r} = sitofp i64 {0} to double",
    "truncate": "{r}a = fptosi double {0} to i64\n{r} = freeze i64 {r}a",
    "untag_int": "{r}a = shl i64 {0}, 16\n{r} = ashr i64 {r}a, 16",
    "tag_int": f"{{r}}a = and i64 {{0}}, {PAYLOAD}\n{{r}} = or i64 {{r}}a, {Tag.INT << 48}",
    "tag_bool": f"{{r}}a = zext i1 {{0}} to i64\n{{r}} = sub i64 {FALSE}, {{r}}a",
    # Tests
    "has_tag": "{r}a = ashr i64 {0}, 48\n{r} = icmp eq i64 {r}a, {d}",
    "is_float": f"{{r}} = icmp ult i64 {{0}}, {Tag.OBJECT << 48}",
    "unbox_int": _header_if(Tag.OBJECT) + "{r}a = getelementptr i8, ptr {r}h, i64 8\n"
    "{r}b = load i64, ptr {r}a\n{r}c = shl i64 {0}, 16\n{r}d = ashr i64 {r}c, 16\n"
    "{r} = select i1 {r}u, i64 {r}b, i64 {r}d",
    "compare": "{r} = icmp {d} i64 {0}, {1}",
    "compare_doubles": "{r} = fcmp {d} double {0}, {1}",
    "not": "{r} = xor i1 {0}, true",
    "either": "{r} = or i1 {0}, {1}",
    "both": "{r} = and i1 {0}, {1}",
    "overflows": "{r}a = call {{i64, i1}} @llvm.s{d}.with.overflow.i64(i64 {0}, i64 {1})\n"
    "{r} = extractvalue {{i64, i1}} {r}a, 1",
    # Arithmetic
    "integer": "{r} = {d} i64 {0}, {1}",
    "real": "{r} = {d} double {0}, {1}",
    "negate": "{r} = fneg double {0}",
    "math": "{r} = call double @llvm.{d}.f64(double {0})",
    "select": "{r} = select i1 {0}, i64 {1}, i64 {2}",
    "select_double": "{r} = select i1 {0}, double {1}, double {2}",
    # Objects
    "is_kind": _header_if(Tag.OBJECT) + f"{{r}}a = load i8, ptr {{r}}h\n"
    f"{{r}}b = and i8 {{r}}a, {KIND_BITS}\n{{r}} = icmp eq i8 {{r}}b, {{d}}",
    "shape_key": _header_if(Tag.INSTANCE) + "{r}a = getelementptr i8, ptr {r}h, i64 4\n"
    "{r}b = load i32, ptr {r}a\n{r} = zext i32 {r}b to i64",
    "extent": "{r}a = getelementptr i8, ptr {p}, i64 4\n{r}b = load i32, ptr {r}a\n"
    "{r} = zext i32 {r}b to i64",
    "set_extent": "{r}a = getelementptr i8, ptr {p}, i64 4\n{r}b = trunc i64 {1} to i32\n"
    "store i32 {r}b, ptr {r}a",
    "load": _FIELD + "\n{r} = load i64, ptr {r}a",
    "load_item": _ITEM + "\n{r} = load i64, ptr {r}b",
    # The word after a string's header is always readable, whether it is text or a view's buffer.
    "load_byte": f"{{r}}a = load i8, ptr {{p}}\n{{r}}b = and i8 {{r}}a, {KIND_BITS}\n"
    f"{{r}}c = icmp eq i8 {{r}}b, {Kind.VIEW}\n"
    f"{{r}}d = getelementptr i8, ptr {{p}}, i64 {offset_of(String, 'data')}\n"
    f"{{r}}e = load i64, ptr {{r}}d\n{{r}}f = and i64 {{r}}e, {PAYLOAD}\n"
    "{r}g = inttoptr i64 {r}f to ptr\n"
    f"{{r}}h = getelementptr i8, ptr {{r}}g, i64 {offset_of(Bytes, 'data')}\n"
    "{r}i = select i1 {r}c, ptr {r}h, ptr {r}d\n{r}j = getelementptr i8, ptr {r}i, i64 {1}\n"
    "{r}k = load i8, ptr {r}j\n{r} = zext i8 {r}k to i64",
    # The thread, and other things that never move
    "slot": "{r}a = getelementptr i64, ptr %slots, i64 {d}\n{r} = load i64, ptr {r}a",
    "frame": "{r}a = getelementptr i8, ptr %frame, i64 {d}\n{r} = ptrtoint ptr {r}a to i64",
    "stack": "{r}a = call ptr @llvm.addressofreturnaddress.p0()\n{r} = ptrtoint ptr {r}a to i64",
    "thread": _THREAD + "\n{r} = load volatile i64, ptr {r}a",
    "thread_flag": _THREAD + "\n{r}b = load i8, ptr {r}a\n{r} = icmp ne i8 {r}b, 0",
    "set_thread": _THREAD + "\nstore i64 {0}, ptr {r}a",
    "add_to_thread": _THREAD + "\n{r}b = load i64, ptr {r}a\n{r}c = add i64 {r}b, {0}\n"
    "store i64 {r}c, ptr {r}a",
    "load_at": "{r} = load i64, " + _ABSOLUTE,
    "table": "{r}a = getelementptr i64, " + _ABSOLUTE + ", i64 {0}\n{r} = load i64, ptr {r}a",
}
LOADS = ("load", "load_item", "load_at", "slot")  # each ends by loading a value
