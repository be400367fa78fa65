"""The app and its process: listening, access, limits, logs and metrics."""
