"""Write the JavaScript and Lua twins of Lox programs."""

import argparse
import sys
from pathlib import Path

from interp import CompileError

from . import Untranslatable, write_twins

parser = argparse.ArgumentParser("python -m programs.benchmarks.twins", description=__doc__)
parser.add_argument("folder", type=Path, help="where to write them")
parser.add_argument("sources", type=Path, nargs="*", metavar="NAME.lox")
options = parser.parse_args()
for source in options.sources:
    try:
        write_twins(source, options.folder)
    except (CompileError, OSError, Untranslatable) as error:
        sys.exit(f"{source}: {error}")
