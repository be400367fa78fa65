"""Fault drills: python -m benchmarks.faults [DRILL...]

Each starts `evenhand serve` in front of a loopback mock, causes a fault under load, and checks what happened.
With no name, every drill runs but `soak`. Linux only. Exits 1 if a check fails.
"""

import argparse
import asyncio
import signal
import sys
import tempfile
from pathlib import Path

import aiohttp
import psutil

from benchmarks.faults import changes, disk, limits, masking, outages, soak, streams
from benchmarks.faults.stage import Report
from evenhand_proxy.server.run import allow_many_sockets

DRILLS = {
    drill.__name__: drill
    for drill in (
        *(streams.streams, streams.stall, streams.sigterm, changes.kill, changes.activate),
        *(outages.sqlite, outages.postgres, disk.disk, limits.limits, limits.waiting),
        *(masking.masking, soak.soak),
    )
}


def main() -> bool:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(f"{name:10}{drill.__doc__}" for name, drill in DRILLS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("drills", nargs="*", metavar="DRILL")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="a setting of the proxy's, in place of the drill's own: shows that a check can fail",
    )
    options = parser.parse_args()
    names = options.drills or [name for name in DRILLS if name != "soak"]
    if not all("=" in setting for setting in options.set):
        parser.error("--set takes KEY=VALUE, such as drain_timeout=0.")
    if unknown := set(names) - set(DRILLS):
        parser.error(f"There is no drill {min(unknown)!r}. Give any of: {', '.join(DRILLS)}.")
    allow_many_sockets()
    # As Ctrl-C does, so that the drill's processes are stopped too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    report = Report(dict(setting.split("=", 1) for setting in options.set))
    for name in names:
        print(f"{name}: {DRILLS[name].__doc__}", flush=True)
        with tempfile.TemporaryDirectory(prefix="evenhand-drill-") as folder:
            try:
                asyncio.run(DRILLS[name](report, Path(folder)))
            except (OSError, aiohttp.ClientError, psutil.Error) as error:
                report.check("the drill comes to its end", False, repr(error))
    print(f"{len(report.failed)} checks failed." if report.failed else "Every check holds.")
    return bool(report.failed)


if __name__ == "__main__":
    sys.exit(main())
