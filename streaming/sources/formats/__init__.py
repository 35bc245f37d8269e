"""Each platform's records, mapped to the one post record."""

from . import plain

# Tried in this order.
FORMATS = (plain.GAP,)
