"""Models under test, behind one interface."""
