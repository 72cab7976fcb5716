"""The loop of filter.lox, as one would write it for CPython."""

import sys
import time


def run() -> None:
    hits: dict[str, int] = {}
    sent = 0
    for line in sys.stdin:
        fields = line.split(" ")
        path = fields[2]
        hits[path] = hits.get(path, 0) + 1
        sent += int(fields[4])
        if fields[3] == "500":
            print(fields[0] + " " + path)
    for path in sorted(hits):
        print(path, hits[path])
    print(sent)


start = time.perf_counter()
run()
print(time.perf_counter() - start, file=sys.stderr)
