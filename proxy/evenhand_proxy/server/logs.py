"""Logs: one JSON object a line, on standard error, with no prompt, reply, key, path or query."""

import json
import logging
import traceback
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from evenhand_proxy.relay.exchange import Exchange
from evenhand_proxy.server.log_writer import LogWriter

log = logging.getLogger("evenhand")


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            # After its first line, asyncio's message prints objects, which may hold a request.
            "event": record.getMessage().partition("\n")[0],
            **getattr(record, "fields", {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's message may quote the text that caused it; its type and its place do not.
            line["exception"] = type(error).__name__
            line["at"] = [
                f"{frame.filename}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)
            ]
        return json.dumps(line)


def log_config(level: str) -> dict[str, Any]:
    """Build the `dictConfig` that uvicorn applies in each worker. Libraries log only warnings."""
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"json": {"()": JsonFormatter}},
        "handlers": {"stderr": {"()": LogWriter, "formatter": "json"}},
        "root": {"handlers": ["stderr"], "level": "ERROR" if level == "error" else "WARNING"},
        "loggers": {"evenhand": {"level": level.upper()}, "uvicorn.error": {"level": level.upper()}},
    }


def count_dropped_lines(count: Callable[[int], None]) -> None:
    for handler in logging.getLogger().handlers:
        if isinstance(handler, LogWriter):
            handler.on_drop = count


def log_exchange(exchange: Exchange) -> None:
    plan, summary = exchange.plan, exchange.summary
    unusual = exchange.detail or exchange.warning or exchange.decision == "failed"
    level = logging.WARNING if unusual else logging.INFO
    if not log.isEnabledFor(level):
        return
    fields: dict[str, object] = {
        "id": exchange.entry and exchange.entry.id,
        "route": exchange.route,
        "dialect": exchange.dialect,
        "status": exchange.status,
        "decision": exchange.decision or None,
        "error": exchange.error,
        "detail": exchange.detail,
        "warning": exchange.warning and "unknown_header",
        "ms": round(exchange.seconds * 1000, 1),
    }
    if plan:
        fields |= {
            "arm": plan.arm.name,
            "reason": plan.reason or None,
            "cases": plan.case_ids or None,
            "masked": plan.masked or None,
            "unmasked": plan.unmasked or None,
            "bank": plan.bank_version,
            "retry": plan.retry,
        }
    if summary:
        fields |= {"input_tokens": summary.input_tokens, "output_tokens": summary.output_tokens}
    log.log(
        level,
        "request",
        extra={"fields": {name: value for name, value in fields.items() if value is not None}},
    )
