"""The profile model, its dump format and its reports. `python -m profiler` reads dumps."""
