import os

from hypothesis import settings

from tests import ROOT

# Not the user's cache, but one that lasts, since the runtime takes long to build.
os.environ["XDG_CACHE_HOME"] = str(ROOT / ".pytest_cache")

# A compile that fails must fail its test, in child processes too, not just leave a sub interpreted.
os.environ["INTERP_JIT_STRICT"] = "1"

# The first example may have to build the runtime, and a run should be the same every time.
settings.register_profile("repeatable", deadline=None, derandomize=True, database=None)
settings.load_profile("repeatable")
