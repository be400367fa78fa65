"""The console at /evenhand/: pages rendered on the server, with no script."""

from evenhand_proxy.console.site import Console

__all__ = ["Console"]
