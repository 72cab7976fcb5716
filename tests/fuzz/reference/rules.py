"""A language's rules, and the ops that depend on them."""

from interp.bytecode.literals import Symbol
from tests.fuzz.reference.classes import bind, name_in, new, own_instance, undefined
from tests.fuzz.reference.operations import type_name
from tests.fuzz.reference.values import Bound, List, Map, fail, need, show, string


class Rules(dict):
    def rule(self, name, value):
        if name == "messages":
            self[name] = need(Map, value, "Operand must be a map.")
        else:
            self[name] = name_in(value) if name in ("call", "missing_method") else new(value)

    def instance_for(self, value):
        name = show(value).decode() if type(value) is bool else type_name(value)
        return own_instance(value) or self.get(name)

    def class_of(self, value):
        return (self.instance_for(value) or fail("%1 has no class.", value)).owner

    def get_field(self, name, receiver):
        instance = self.instance_for(receiver) or fail("Only instances have properties.")
        fields = instance.fields
        return fields[name] if name in fields else bind(name, receiver, instance.owner)

    def method_by(self, rule, receiver):
        """The method that a rule names, bound, or else None."""
        instance = self.instance_for(receiver)
        method = instance and instance.owner.methods.get(self.get(rule))
        return method and Bound(receiver, method)

    def send(self, name, receiver, arguments, owner):
        """What to call for a class's method, and with what."""
        if name in owner.methods:
            return Bound(receiver, owner.methods[name]), arguments
        handler = self.method_by("missing_method", receiver) or undefined(name)
        return handler, [Symbol(name), List(arguments)]

    def invoke(self, name, receiver, arguments):
        instance = self.instance_for(receiver) or fail("Only instances have methods.")
        if name in instance.fields and name not in instance.owner.declared:
            return instance.fields[name], arguments
        return self.send(name, receiver, arguments, instance.owner)

    def reword(self, error):
        _, own = self.get("messages", {}).get(error.pattern, (None, None))
        return error.worded(own) if string(own) else error.value
