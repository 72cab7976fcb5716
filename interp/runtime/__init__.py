"""What ops and built-ins mean, and the interpreter that runs them.

A function that can't do its work has no effect that a guest can see, and returns FAIL with the
reason in the thread. So an op can be tried again after a collection, and compiled code can leave
every error to the interpreter.
"""
