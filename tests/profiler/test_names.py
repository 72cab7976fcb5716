"""`--sub` takes the same spellings in both readers."""

import pytest

from interp import VM
from jit import __main__ as explainer
from profiler import cli
from profiler.support.names import Named, is_meant

AREA = Named(7, "area", "Square.area", "lib/my shapes.lox", 12)
AT = Named(3, "at:put:", "Array class>>at:put:", "Array.som", 4)


@pytest.mark.parametrize(
    ("spelling", "meant"),
    [
        *[(it, AREA) for it in ("area", "area()", "Square.area", "Square>>area", "Square#area")],
        ("my shapes.lox:12", AREA),
        ("lib/my shapes.lox:12", AREA),
        ("Square.area  my shapes.lox:12", AREA),
        ("Square.area (my shapes.lox:12) #7", AREA),
        *[(it, AT) for it in ("at:put:", "Array class >> at:put:", "Array class.at:put:")],
        *[(it, None) for it in ("", "Square", "Area", "area #8", "area (my shapes.lox:13)")],
    ],
)
def test_spellings(spelling, meant):
    assert [sub for sub in (AREA, AT) if is_meant(spelling, sub)] == [meant] * bool(meant)


@pytest.mark.parametrize(("runcore", "reader"), [("subprof", cli), ("speshlog", explainer)])
def test_both_readers(runcore, reader, tmp_path, capsys):
    with VM(runcore=runcore, jit=False) as vm:
        vm.run(
            "class A { size() {} }\nclass B { size() {} }\nA().size(); B().size();", file="a.lox"
        )
        vm.runcore.report("finished", path := str(tmp_path / "saved"))
    for spelling in "B.size", "B>>size()", "size (a.lox:2)", "a.lox:2":
        assert reader.main([path, "--sub", spelling]) == 0
        output = capsys.readouterr().out
        assert "B.size" in output and "A.size" not in output
    assert reader.main([path, "--sub", "B.sise"]) == 2
    assert "no sub named B.sise: try B.size" in capsys.readouterr().err
