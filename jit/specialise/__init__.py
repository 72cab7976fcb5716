"""Stage 3: turn steps and their feedback into a graph of typed nodes and guards."""

from interp.machine.build import import_declarations

import_declarations()
