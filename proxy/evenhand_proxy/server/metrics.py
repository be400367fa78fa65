"""Prometheus metrics. A label's values come from the settings or a fixed set, never from a request."""

import os

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from evenhand_proxy.relay.exchange import Exchange
from evenhand_proxy.relay.guarding import Plan
from evenhand_proxy.server.traffic import Traffic, traffic_in

SHARED_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"

_GUARD_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
_REPLY_BUCKETS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 180, 600)


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"evenhand_{name}", meaning, labels, registry=registry)

        def histogram(name: str, meaning: str, buckets: tuple[float, ...]) -> Histogram:
            return Histogram(f"evenhand_{name}", meaning, ["route"], buckets=buckets, registry=registry)

        self._requests = counter("requests", "Finished requests.", "route", "dialect", "decision", "status")
        self._errors = counter("errors", "Requests with no whole, successful reply.", "route", "error")
        self._retries = counter("retries", "Requests that were sent a second time.", "route", "reason")
        self._unknown_headers = counter("unknown_headers", "Requests with a misspelt x-evenhand-* header.")
        self._added_tokens = counter("added_tokens", "Estimated tokens added to requests.", "route")
        self._treatments = counter(
            "treatments", "Requests, by what the guard did and why.", "route", "treatment", "reason"
        )
        self._masked = counter("masked", "Masked requests, by what was hidden.", "route", "hidden")
        self._unmasked = counter("unmasked", "Requests, by why something was left.", "route", "reason")
        self._guard = histogram("guard_seconds", "Time spent guarding a request.", _GUARD_BUCKETS)
        self._first_byte = histogram(
            "first_byte_seconds", "Time to the first byte of a body.", _REPLY_BUCKETS
        )
        self._total = histogram("request_seconds", "Time to the end of a reply.", _REPLY_BUCKETS)
        self.bank_failures = counter("bank_reload_failures", "Failed looks for a newly activated version.")
        self.counted = counter(
            "experiment_requests", "Requests that an experiment counts.", "experiment", "arm"
        )
        self.probes = counter("probes", "Probes, by what came of them.", "result")
        self.dropped_events = counter("dropped_events", "Events and scores that met a full queue.")
        self.dropped_lines = counter("dropped_log_lines", "Log lines that standard error did not take.")
        self.store_failures = counter("event_store_failures", "Failed attempts to use the store of events.")
        self.bank_version = Gauge(
            "evenhand_bank_version",
            "The version being served.",
            registry=registry,
            multiprocess_mode="mostrecent",
        )

    def observe(self, exchange: Exchange) -> None:
        route, plan = exchange.route or "", exchange.plan
        status = f"{exchange.status // 100}xx" if exchange.status else ""
        self._requests.labels(route, exchange.dialect or "", exchange.decision, status).inc()
        self._total.labels(route).observe(exchange.seconds)
        if exchange.first_byte_seconds is not None:
            self._first_byte.labels(route).observe(exchange.first_byte_seconds)
        if exchange.error:
            self._errors.labels(route, exchange.error).inc()
        if exchange.warning:
            self._unknown_headers.inc()
        if plan:
            self._observe_plan(route, plan)

    def render(self) -> bytes:
        """Return the text that Prometheus scrapes."""
        return generate_latest(self._all_workers())

    def traffic(self) -> Traffic:
        """Sum the traffic of all workers. This may read files, so call it off the event loop."""
        return traffic_in(self._all_workers().collect())

    def _observe_plan(self, route: str, plan: Plan) -> None:
        self._treatments.labels(route, plan.treatment, plan.why).inc()
        for hidden in plan.masked:
            self._masked.labels(route, hidden).inc()
        for reason in plan.unmasked:
            self._unmasked.labels(route, reason).inc()
        if plan.seconds:
            self._guard.labels(route).observe(plan.seconds)
        if plan.retry:
            self._retries.labels(route, plan.retry).inc()
        if plan.has_examples:
            self._added_tokens.labels(route).inc(plan.added_tokens)

    def _all_workers(self) -> CollectorRegistry:
        if SHARED_FOLDER_VARIABLE not in os.environ:
            return self._registry
        shared = CollectorRegistry()
        MultiProcessCollector(shared)  # type: ignore[no-untyped-call]
        return shared
