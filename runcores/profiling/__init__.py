"""What `subprof` and `sample` are made of. Native code records, and Python makes sense of it later.

table      the hash table that the native parts record into
counting   the hooks that count calls and bytes      timing    those that read the clock
sampler    the timer and its signal handler
tallies    reads back what the hooks counted         samples   reads back the sampled stacks
base       the runcore that puts a profile together
"""
