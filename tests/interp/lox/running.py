import io

import pytest

from interp import VM, GuestError


def output(*sources, lang=None, **options):
    """The lines that these programs print, when one VM runs them in turn."""
    stdout = io.StringIO()
    with VM(stdout=stdout, **options) as vm:
        for source in sources:
            vm.run(source, lang=lang)
    return stdout.getvalue().splitlines()


def failure(source):
    with pytest.raises(GuestError) as caught:
        output(source)
    return caught.value
