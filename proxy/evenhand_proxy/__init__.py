"""The online half: routes, the upstream relay, access, experiments, metrics and the console."""
