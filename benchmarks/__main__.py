"""Run the named suites, or all of them: ``python -m benchmarks ward kmeans``."""

import importlib
import pkgutil
import sys

import benchmarks
from klaster.errors import choose


def main():
    modules = [module.name for module in pkgutil.iter_modules(benchmarks.__path__)]
    names = [choose("suite", name, modules) for name in sys.argv[1:]] or modules
    for name in names:
        suite = importlib.import_module(f"benchmarks.{name}")
        if hasattr(suite, "run"):
            print(f"\n{name}: {suite.__doc__.splitlines()[0]}")
            suite.run()


if __name__ == "__main__":
    main()
