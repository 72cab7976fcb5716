"""What each op does, and the strings, lists, maps and classes that ops work on.

A function that can't do its work has no effect that a guest can see, and returns FAIL with the
reason in the thread. So an op can be tried again after a collection, and compiled code can leave
every error to the interpreter.
"""
