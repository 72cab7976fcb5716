"""Threads and channels. Each thread is a Python one, and only one runs until it blocks.

A program whose outcome could depend on the schedule is refused, as too big, where that is easy to
tell. All that may differ is the order of its lines.
"""

import threading
from collections import deque
from copy import copy as shallow

from interp.bytecode import ops
from tests.fuzz.reference.operations import key_of
from tests.fuzz.reference.values import (
    Bound,
    Builtin,
    Cell,
    Channel,
    Class,
    Closure,
    Coroutine,
    Error,
    Instance,
    List,
    Map,
    Pending,
    Thread,
    Throw,
    TooBig,
    fail,
    full_name,
    pending_for,
)

FIELDS = {  # that a copy goes through
    Cell: ["value"],
    Closure: ["captures"],
    Class: ["methods", "declared", "stand_in"],
    Instance: ["owner", "fields"],
    Bound: ["receiver", "method"],
    Pending: ["tag", "value"],
}


class Group:
    """What the threads of a run share."""

    def __init__(self):
        self.runs, self.threads, self.has_overlap = [], [], False
        self.turn = threading.Condition()  # the one that is running holds it
        self.awaited, self.is_abandoned = {}, False  # what each blocked run needs

    def block(self, run, until):
        self.awaited[run] = until
        self.hand_on()
        self.turn.wait_for(lambda: self.is_abandoned or until())
        del self.awaited[run]
        if self.is_abandoned:
            raise TooBig

    def hand_on(self):
        running = 1 + sum(each.parcel is None for each in self.threads)
        if len(self.awaited) == running and not any(it() for it in self.awaited.values()):
            self.is_abandoned = True
        self.turn.notify_all()

    def end(self, max_ops):
        """Threads take the op limit in slices, so they may meet it early."""
        ops = sum(each.ops for each in self.runs)
        if self.threads and (ops > 0.9 * max_ops or not all(it.is_awaited for it in self.threads)):
            self.is_abandoned = True
        self.turn.notify_all()
        if self.is_abandoned:
            raise TooBig
        return ops


def reached_by(sub, run):
    """The globals that a sub and its closures may read, each as its table's name and its key."""
    language = sub.namespace.partition("::")[0]
    yield from ((("rules", language), name) for name in run.languages[language])
    for each in sub.code:
        if each.op is ops.ONCE:
            yield "constants", each.operand
        elif each.op.name in ("load_global", "assign_global"):
            yield "globals", full_name(sub, each.operand)
        if each.op.operand is ops.SUB_NAME:
            yield from reached_by(each.operand, run)


def table_in(run, name):
    return run.languages[name[1]] if type(name) is tuple else getattr(run, name)


class Copier:
    def __init__(self, known, builtins, is_lenient=False):
        self.known, self.builtins, self.is_lenient = known, builtins, is_lenient
        self.copies, self.subs = {}, []

    def __call__(self, value):
        kind = type(value)
        if kind in (list, tuple, dict):  # a part of some object
            return {k: self(value[k]) for k in value} if kind is dict else [*map(self, value)]
        if kind is Coroutine:
            return None if self.is_lenient else fail("A coroutine can't go to another thread.")
        if kind is Builtin:
            return self.builtins[value.name]
        if kind is Class and value.identity in self.known:
            return self.known[value.identity]
        if kind not in (List, Map, *FIELDS):
            return value
        if value not in self.copies:
            made = self.copies[value] = shallow(value) if kind in FIELDS else kind()
            self.subs += [value.sub] if kind is Closure else []
            for name in FIELDS.get(kind, ()):
                setattr(made, name, self(getattr(value, name)))
            if kind is List:
                made += [self(item) for item in value]
            for key, item in value.values() if kind is Map else ():
                made[key_of(self(key))] = self(key), self(item)
        return self.copies[value]

    def classes(self):
        return [pair for pair in self.copies.items() if type(pair[0]) is Class]


def pack(run, value, is_lenient=False):
    """A copy, with those of the globals that it needs."""
    copier, library = Copier({}, run.builtins, is_lenient), dict(run.library)
    copy = copier(value)
    try:
        for sub in copier.subs:  # which grows meanwhile
            for table, key in reached_by(sub, run):
                if key in table_in(run, table) and (table, key) not in library:
                    library[table, key] = copier(table_in(run, table)[key])
    except Error:  # which of several globals it names isn't promised
        raise TooBig from None
    run.classes = {owner.identity: owner for owner, _ in copier.classes()} | run.classes
    run.library = library
    return copy, library, run


def unpack(run, parcel):
    (value, library, sender), copier = parcel, Copier(run.classes, run.builtins)
    copy = copier(value)
    for sub in copier.subs:  # which grows meanwhile
        for table, key in reached_by(sub, sender):
            if (table, key) in library and key not in table_in(run, table):
                table_in(run, table)[key] = copier(library[table, key])
    run.classes |= {owner.identity: owner for _, owner in copier.classes()}
    return copy


def spawn(run, *row):
    run.library, group = {}, run.group
    parcel, run.library = pack(run, List(row)), {}
    group.has_overlap |= any(it.spawner is run and not it.is_awaited for it in group.threads)
    thread, own = Thread(run), run.for_thread()

    def work():
        with group.turn:
            try:
                try:
                    thread.parcel = pack(own, own.call(*unpack(own, parcel)))
                except Throw as throw:
                    thread.parcel = pack(own, pending_for(throw, throw.trace), is_lenient=True)
                    thread.threw = True
            except Exception:  # an exit or a limit stops the others at no fixed place
                group.is_abandoned = True
            group.hand_on()

    group.threads.append(thread)
    threading.Thread(target=work, daemon=True).start()
    return thread


def wait(run, thread):
    run.group.block(run, lambda: thread.parcel is not None)
    thread.is_awaited, value = True, unpack(run, thread.parcel)
    if thread.threw:
        throw = Throw(value)
        throw.trace.append(None)  # in place of the `throw` that carries a pending value on
        raise throw
    return value


def new_channel(run, capacity=0):
    run.group.has_overlap = True
    return Channel(capacity, deque())


def send(run, channel, value):
    parcel = pack(run, value)
    if channel.is_closed:
        fail("Can't send on a closed channel.")
    channel.queue.append(parcel)
    ticket = channel.taken + len(channel.queue) - channel.capacity
    run.group.block(run, lambda: channel.taken >= ticket or channel.is_closed)


def take(run, channel):
    """The next value in a list, which is empty if there will be no more."""
    run.group.block(run, lambda: channel.queue or channel.is_closed)
    if not channel.queue:
        return []
    channel.taken += 1
    return [unpack(run, channel.queue.popleft())]


def receive(run, channel):
    return [*take(run, channel), None][0]


def close(channel):
    channel.is_closed = True
