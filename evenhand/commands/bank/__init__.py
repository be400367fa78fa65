"""`evenhand bank`."""

import typer

from evenhand.commands.bank import changing, reading, reviewing

app = typer.Typer(help="Look at, change and review a bank of cases.", no_args_is_help=True)
app.command("list")(reading.list_cases)
app.command()(reading.show)
app.command()(reading.search)
app.command("import")(changing.import_cases)
app.command()(reading.export)
app.command()(reviewing.review)
app.command()(changing.retire)
app.command()(reading.versions)
app.command()(reading.diff)
app.command()(changing.activate)
app.command()(reading.check)
app.command()(changing.reembed)
app.command()(changing.copy)
