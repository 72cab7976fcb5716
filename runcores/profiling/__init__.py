"""What `subprof` and `sample` are made of. Native code records, and Python makes sense of it later.

Recording                                             Reading back
base       the runcore                                reading   puts a profile together
counting   the hooks that count calls and bytes       counts    what they counted
timing     those that read the clock
tallies    the memory that both use
sampler    the timer and its signal handler           samples   the sampled stacks
table      the hash table that they record into       places    the step at an address
"""
