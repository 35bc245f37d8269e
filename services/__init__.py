"""The command line, the Python entry points, the HTTP API and the dashboard."""
