"""The optimising JIT: log, statistics, plan, specialise, compile, deoptimise."""
