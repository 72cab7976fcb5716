"""What `subprof` and `sample` are made of. Native code records, and Python makes sense of it later.

Recording                                             Reading back
base       the runcore                                counts     what the hooks counted
counting   the hooks that count calls and bytes       samples    what the sampler found
timing     those that read the clock                  places     the step at an address
tallies    the memory that both use                   recording  all of that, and its summary
sampler    the timer and its signal handler           reading    a whole profile...
table      the hash table that they record into       stacks     ...and its tree of stacks
"""
