"""What Evenhand adds to a call, beside the LiteLLM proxy: `python benchmarks/speed [PART...]`.

Prints the results of docs/reference/speed.md.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

import servers
import uvloop
from banks import write_bank
from load import Call, at_once, call, in_a_crowd, one_by_one
from machine import described
from prompts import Prompt, advice, decisions, with_cv
from servers import Server
from table import DIRECT, GUARDED, LITELLM, NONE, Rounds, cell, comparison_heading, heading, line, row

CONNECTIONS = 64
CROWD = 4
MOST_IN_A_CROWD = 5
"""How many times its idle delay a short request may take beside long documents."""


@dataclass
class Bench:
    rounds: int
    running: dict[str, Server]
    fresh: Iterator[Prompt] = field(default_factory=decisions)

    def in_turn(self) -> Iterator[list[tuple[str, Server]]]:
        """For each round, the servers in another order, so that drift falls on all alike."""
        order = list(self.running.items())
        for number in range(self.rounds):
            yield order[number % len(order) :] + order[: number % len(order)]

    def short(self, count: int, stream: bool = False) -> list[Call]:
        return [call(prompt, stream=stream) for prompt in islice(self.fresh, count)]

    def cvs(self, count: int, tokens: int) -> list[Call]:
        return [call(with_cv(prompt, tokens)) for prompt in islice(self.fresh, count)]

    def warm(self, calls: list[Call]) -> None:
        for server in self.running.values():
            uvloop.run(one_by_one(server.port, calls, server.guarded))

    def times(self, calls: Callable[[], list[Call]]) -> dict[str, list[list[float]]]:
        """In each round every server gets the same new calls. Milliseconds, for each server and round."""
        times = defaultdict(list)
        for order in self.in_turn():
            sent = calls()
            for name, server in order:
                times[name].append(uvloop.run(one_by_one(server.port, sent, server.guarded)))
        return times


def added(times: dict[str, list[list[float]]], figure: Callable[[list[float]], float] = median) -> Rounds:
    """Each proxy's figure less the direct call's of the same round."""
    direct = list(map(figure, times[DIRECT]))
    return {DIRECT: direct} | {
        name: [figure(one) - base for one, base in zip(rounds, direct, strict=True)]
        for name, rounds in times.items()
        if name != DIRECT
    }


def p99(times: list[float]) -> float:
    return quantiles(times, n=100, method="inclusive")[98]


def latency(bench: Bench) -> None:
    times = bench.times(partial(bench.short, 200))
    row("added median, short prompt, ms", added(times))
    row("added p99, short prompt, ms", added(times, p99))
    open_ones = advice()
    times = bench.times(lambda: [call(prompt, examples=True) for prompt in islice(open_ones, 40)])
    row("added median, short prompt with examples, ms", added(times))
    row("added to the first streamed byte, ms", added(bench.times(partial(bench.short, 40, stream=True))))


def conversation(bench: Bench) -> None:
    turns = list(islice(bench.fresh, 49))
    bench.warm([call(*turns)])
    times = bench.times(lambda: [call(*turns, prompt) for prompt in islice(bench.fresh, 20)])
    row("added median, turn 50, ms", added(times))


def long(bench: Bench) -> None:
    for tokens in (500, 2000, 8000):
        row(f"added median, CV of {tokens:,} tokens, ms", added(bench.times(partial(bench.cvs, 10, tokens))))


def crowd(bench: Bench) -> None:
    """A short request's added delay while long documents are in flight, beside its delay on an idle proxy."""
    direct, proxy = bench.running[DIRECT].port, bench.running[GUARDED].port
    print()
    heading(f"beside {CROWD} CVs in flight", "added median, ms", "added p99, ms", "times the idle median", "")
    for tokens in (2000, 8000, 64_000):
        medians, tails, ratios = [], [], []
        for _ in range(bench.rounds):
            base = median(uvloop.run(one_by_one(direct, bench.short(50), guarded=False)))
            idle = median(uvloop.run(one_by_one(proxy, bench.short(100), guarded=True))) - base
            # The proxy remembers a document's vote, but must find its people again each time.
            documents = cycle(bench.cvs(20, tokens))
            times = uvloop.run(in_a_crowd(proxy, bench.short(100), documents, CROWD))
            medians.append(median(times) - base)
            tails.append(p99(times) - base)
            ratios.append(medians[-1] / idle)
        verdict = "within" if median(ratios) <= MOST_IN_A_CROWD else "OVER"
        line(f"{tokens:,} tokens", cell(medians), cell(tails), cell(ratios), f"{verdict} {MOST_IN_A_CROWD}")


def throughput(bench: Bench, seconds: float = 1.5) -> None:
    rates, cpu = defaultdict(list), defaultdict(list)
    for order in bench.in_turn():
        sent = bench.short(int(2500 * seconds))
        for name, server in order:
            # Only the guard remembers a prompt, so only it must never meet one twice.
            calls = iter(sent) if server.guarded else cycle(sent)
            before = server.cpu_seconds()
            done, taken = uvloop.run(at_once(server.port, calls, server.guarded, CONNECTIONS, seconds))
            rates[name].append(done / taken)
            cpu[name].append(1000 * (server.cpu_seconds() - before) / done)
    row(f"requests a second, {CONNECTIONS} connections", rates, more_is_better=True)
    row("CPU for each of those, ms", {name: cpu[name] for name in cpu if name != DIRECT})


def start(bench: Bench, starters: dict[str, Callable]) -> None:
    seconds = defaultdict(list)
    for _ in range(min(bench.rounds, 3)):
        for name in [name for name in starters if name != NONE]:
            with starters[name]() as server:
                seconds[name].append(server.seconds_to_ready)
    row("start to ready, s", seconds)


def banks(bench: Bench, sizes: Sequence[int]) -> None:
    with ExitStack() as stack:
        folder, running = Path(stack.enter_context(TemporaryDirectory())), {DIRECT: bench.running[DIRECT]}
        for size in sizes:
            write_bank(path := folder / f"{size}.db", size)
            running[f"{size:,}"] = stack.enter_context(servers.evenhand(running[DIRECT], "auto", path))
        sized = Bench(bench.rounds, running, bench.fresh)
        times = added(sized.times(partial(sized.short, 50)))
        print()
        heading("cases in the bank", "added median, short prompt, ms", "start to ready, s", "memory, MB")
        for name, server in list(running.items())[1:]:
            line(name, cell(times[name]), cell([server.seconds_to_ready]), cell([server.megabytes()]))


def compare(bench: Bench, parts: Sequence[str], starters: dict[str, Callable]) -> None:
    with ExitStack() as stack:
        proxies = {name: stack.enter_context(starter()) for name, starter in starters.items()}
        bench = Bench(bench.rounds, bench.running | proxies, bench.fresh)
        bench.warm(bench.short(30) + bench.short(10, stream=True))
        comparison_heading()
        for part in (latency, conversation, long, throughput):
            if part.__name__ in parts:
                part(bench)
        row("memory after all that, MB", {name: [server.megabytes()] for name, server in proxies.items()})
        if "crowd" in parts:
            crowd(bench)
    if "start" in parts:
        start(bench, starters)


def main() -> None:
    every = ["latency", "conversation", "long", "throughput", "crowd", "start", "banks"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(every)}; default: all")
    parser.add_argument("--rounds", type=int, default=5, choices=range(1, 11), metavar="N")
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000], help="of the banks")
    default = Path(__file__).parents[2] / ".tools/litellm-proxy/bin/litellm"
    parser.add_argument(
        "--litellm", type=Path, default=default, help="its program; default: scripts/test-tools'"
    )
    parser.add_argument("--no-litellm", action="store_true")
    arguments = parser.parse_args()
    parts = arguments.parts or every
    if unknown := set(parts) - set(every):
        parser.error(f"There is no part {unknown.pop()!r}. Give any of: {', '.join(every)}.")
    litellm = None if arguments.no_litellm or parts == ["banks"] else arguments.litellm.absolute()
    if litellm and not litellm.exists():
        parser.error(f"There is no {litellm}. Run scripts/test-tools, or give --no-litellm.")

    with described(litellm), servers.mock() as mock:
        bench = Bench(arguments.rounds, {DIRECT: mock})
        starters = {
            GUARDED: partial(servers.evenhand, mock, "auto"),
            NONE: partial(servers.evenhand, mock, "none"),
        }
        if litellm:
            starters[LITELLM] = partial(servers.litellm, mock, litellm)
        if parts != ["banks"]:
            compare(bench, parts, starters)
        if "banks" in parts:
            banks(bench, arguments.sizes)


if __name__ == "__main__":
    main()
