"""The statistical models. They need no broker, database or clock."""
