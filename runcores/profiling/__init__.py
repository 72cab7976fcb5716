"""`subprof` and `sample`. Native code records, and Python makes sense of it later."""
