"""One module for each command: flags in, a call to a package below, text out."""
