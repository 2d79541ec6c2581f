"""`python -m benchmarks [SUITE…]` runs the named suites, or all. Keep the machine otherwise idle."""

import importlib
import os
import pkgutil
import platform
import sys

from benchmarks import suites
from benchmarks.report import Report


def main():
    known = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    if unknown := set(sys.argv[1:]) - set(known):
        sys.exit(f"no such suite: {', '.join(unknown)}; there are {', '.join(known)}")
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    report = Report()
    for name in sys.argv[1:] or known:
        print(name, flush=True)
        importlib.import_module(f"{suites.__name__}.{name}").run(report)
    print(f"missed: {'; '.join(report.misses)}" if report.misses else "every target that was measured is met")


if __name__ == "__main__":
    main()
