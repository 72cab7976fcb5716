"""The guest's objects in Python, Python's in the guest, and `eval`."""

import dataclasses
import weakref
from collections.abc import Iterator, MutableMapping, Sequence

import pytest

from interp import VM, CompileError, GuestError, HostObject, JitOptions, UsageError
from tests.interp.embedding.test_conversion import open_vm

PRELUDE = """
class Box { init(x) { this.x = x; this._tags = []; } twice() { return 2 * this.x; } }
var items = [1, "two", [3]];
var table = {"a": 1, 2: {"b": nil}};
fun count(n) { for (var i = 0; i < n; i += 1) n = yield(i) or n; return "end"; }
fun counter(n) { return Coroutine(fun () { return count(n); }); }
"""


@pytest.fixture
def vm():
    with open_vm() as vm:
        vm.run(PRELUDE)
        yield vm


def test_a_list_is_a_sequence(vm):
    items = vm.handle("items")
    assert isinstance(items, Sequence) and not isinstance(items, Iterator)
    assert (len(items), items[-2], items[:2], "two" in items) == (3, "two", [1, "two"], True)
    items[0] = {"k": (1,)}
    items[2].append(4)
    vm.collect()
    assert items.copy() == vm["items"] == [{"k": [1]}, "two", [3, 4]]
    assert [*reversed(items[2])] == [4, 3] and items[2] == [*items][2]
    for use in (lambda: items[3], lambda: items[-4], lambda: items.__setitem__(3, 0)):
        with pytest.raises(IndexError):
            use()
    with pytest.raises(TypeError):
        items["a"]


def test_a_map_is_a_mapping(vm):
    table = vm.handle("table")
    assert isinstance(table, MutableMapping)
    assert ([*table], table.get("c"), table[2]["b"], "b" in table[2]) == (
        ["a", 2],
        None,
        None,
        True,
    )
    table[2]["c"] = [5]
    del table["a"]
    assert len(table) == 1 and vm["table"] == {2: {"b": None, "c": [5]}}
    for use in (table.__getitem__, table.__delitem__):
        with pytest.raises(KeyError):
            use("a")
    with pytest.raises(ValueError, match="nan"):
        table[float("nan")] = 1


def test_an_instance_has_attributes(vm):
    box = vm.call("Box", 4)
    box.x, box.new = 5, "field"
    box._tags.append("a")
    assert (box.twice(), box.new, vm.field(box, "_tags")) == (10, "field", ["a"])
    assert dir(box) == ["_tags", "init", "new", "twice", "x"]
    for handle, name in (box, "count"), (box, "nowhere"), (vm["Box"], "twice"), (vm["count"], "x"):
        assert not hasattr(handle, name)
    for handle in vm["Box"], vm["count"]:
        with pytest.raises(AttributeError):
            handle.x = 1


def test_compiled_code_sees_what_a_handle_writes():
    with VM(jit=JitOptions(blocking=True)) as vm:
        vm.register("poke", lambda box, i: i == 2500 and setattr(box, "x", 2.0))
        vm.run(PRELUDE + "var box = Box(1); var sum = 0;")
        vm.run("for (var i = 0; i < 3000; i += 1) { poke(box, i); sum += box.x; }")
        assert vm["sum"] == 3500


def test_every_handle_is_true_and_equals_only_its_object(vm):
    vm.run("var a = []; var b = []; var c = {};")
    a, b, c = map(vm.handle, "abc")
    assert a and c and vm.call("Box", 0) and a != b and a != [] and c != {}
    assert {a: 1, c: 2}[vm.handle("c")] == 2


def test_a_coroutine_is_a_generator(vm):
    assert [*vm.call("counter", 3)] == [0, 1, 2]
    counter = vm.call("counter", 9)
    assert isinstance(counter, Iterator) and [next(counter), counter.send(2)] == [0, 1]
    for result in "end", None:
        with pytest.raises(StopIteration) as caught:
            next(counter)
        assert caught.value.value == result
    with pytest.raises(GuestError, match="in count"):
        next(vm.call("counter", "many"))


def test_repr_is_short_and_never_fails(vm):
    vm.run('var long = List(1000, join(List(50, "x"), "")); var wide = Box(Box(1));')
    wide = vm["wide"]
    wide.a, wide.b, wide.c = 1, 2, 3
    shown = {
        "items": "[1, 'two', [...]]",
        "table": "{'a': 1, 2: {...}}",
        "long": "[" + f"'{'x' * 40}...', " * 6 + "... 994 more]",
        "wide": "Box(x=Box instance, _tags=[...], a=1, b=2, c=3)",
        "Box": "class Box",
        "count": "fn count",
    }
    assert {name: repr(vm.handle(name))[8:-1] for name in shown} == shown
    assert repr(vm.call("counter", 1)) == "<Handle new coroutine>"
    vm.close()
    assert repr(wide) == "<Handle: the VM is closed>"
    with pytest.raises(UsageError, match="closed"):
        _ = wide.x


def test_handles_work_on_a_guest_thread(vm):
    def host(items, box, counter):
        items.append(box.twice())
        return [len(items), *counter(2)]

    vm.register("host", host, copy=False)
    vm.run("fun work() { var xs = [0]; return [host(xs, Box(4), counter), xs]; }")
    assert vm.eval("wait(spawn(work))") == [[2, 0, 1], [0, 8]]


def test_eval(vm):
    assert vm.eval('{"n": len(items) + Box(1).x} // a comment') == {"n": 4}
    assert vm.eval("fun (x) { return upper(x); };")("a") == "A"
    assert vm.eval("push 3\nret", lang="asm") == 3
    for text in "", "1 2", "1; print 2;", "var x = 1;", "1) + (2":
        with pytest.raises(CompileError):
            vm.eval(text)
    with pytest.raises(GuestError, match="Undefined variable 'nope'"):
        vm.eval("nope")


class Account:
    def __init__(self, balance=0):
        self.balance, self.secret = balance, "hidden"

    def add(self, amount: int):
        self.balance += amount
        return self


@pytest.fixture
def bank():
    hooks = {Account: lambda it: HostObject(it, ["balance", "add"]), object: HostObject}
    with open_vm(convert=hooks, annotations=True) as vm:
        yield vm


def test_a_host_object_shows_only_its_listed_members(bank):
    bank["a"] = account = Account()
    assert repr(bank.eval("a.add(2).add(3).balance()")) == repr(account.balance) == "5"
    assert bank.eval("[a.add(0) == a, str(a), {a: [a]}]") == [
        True,
        "Account instance",
        {account: [account]},
    ]
    for text, error in ("a.secret()", "Undefined property"), ("a.balance(1)", "takes no arguments"):
        with pytest.raises(GuestError, match=error):
            bank.eval(text)
    things = [1j, object()]
    assert all(a is b for a, b in zip(bank.call("same", things), things, strict=True))
    assert bank.call("same", HostObject(things)).thing is things
    with pytest.raises(TypeError, match="list of names"):
        HostObject(things, "append")


def test_printing_a_host_object_shows_nothing_of_it(vm, capsys):
    vm.call("print_error", HostObject({"pin": 1234}))
    assert capsys.readouterr().err == "dict instance\n"


@dataclasses.dataclass
class Card:
    pin: str = "1234"

    def itself(self):
        return self


@pytest.mark.parametrize("thing", [Card(), {"pin": "1234"}, ["1234"], "1234", lambda: "1234"])
def test_a_host_object_stays_closed_whatever_it_passes_through(vm, thing):
    vm["a"] = wrapped = HostObject(thing)
    vm["lookup"], vm["head"], vm["place"] = {}.get, lambda items: items[0], [].index
    assert vm.eval("[lookup(0, a) == a, head([a]) == a]") == [True, True]
    assert vm["a"] == HostObject(thing) != HostObject(thing, ["pin"])
    vm.run("var keyed = {a: 1};")
    assert dict(vm.handle("keyed")) == vm["keyed"] == {wrapped: 1}
    with pytest.raises(GuestError) as caught:
        vm.eval("place(a)")
    assert "1234" not in caught.value.message


def test_a_member_that_gives_the_object_gives_the_same_instance(vm):
    vm["card"] = HostObject(Card(), ["itself", *(f"unused{n}" for n in range(300))])
    assert vm.eval("card.itself() == card")


@pytest.mark.parametrize("jit", [False, JitOptions(eager=True, strict=True)])
def test_a_guest_cannot_change_a_host_object(jit):
    with open_vm(jit=jit) as vm:
        vm["a"] = HostObject(Account(7), ["balance"])
        vm.run(
            "class C {} fun set(it) { it.balance = 5; } for (var i = 0; i < 9; i += 1) set(C());"
        )
        for text in "set(a)", "wait(spawn(set, a))":
            with pytest.raises(GuestError, match="Can't set the field 'balance' of a host object"):
                vm.eval(text)
        assert vm.eval("a.balance()") == 7


def test_a_method_refuses_a_receiver_that_lacks_it(bank):
    bank["a"], bank["b"] = Account(), HostObject(Account(), ["balance"])
    text = "load_global b\npush 1\nload_global a\nclass_of\ninvoke_super add 1\nret"
    with pytest.raises(GuestError, match="no member 'add'"):
        bank.run(text, lang="asm")


def test_a_host_object_lives_as_long_as_the_guest_has_it(bank):
    def given():
        made.add(account := Account(len(made)))
        return account

    made = weakref.WeakSet()
    bank.register("given", given)
    bank.run("var kept = given(); for (var i = 0; i < 2200; i += 1) given();")
    assert len(made) <= 1025
    bank.collect()
    assert [*made] == [bank["kept"]] and bank.eval("kept.balance()") == 0
    bank.close()
    assert not made


def test_a_thread_keeps_and_uses_its_copy_of_a_host_object(bank):
    alive = weakref.ref(account := Account(7))
    bank.register("another", Account)
    bank.run("""
    var go = Channel();
    fun start(a) { return spawn(fun () { receive(go); return [a, a.balance()]; }); }
    """)
    thread = bank.call("start", account)
    del account
    bank.collect()
    bank.eval("send(go, nil)")
    assert bank.call("wait", thread) == [alive(), 7]
    with pytest.raises(GuestError, match="main thread"):
        bank.eval("wait(spawn(fun () { return another(); }))")
