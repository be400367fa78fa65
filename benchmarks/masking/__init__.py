"""How masks fail: people missed, facts lost and replies restored wrongly."""
