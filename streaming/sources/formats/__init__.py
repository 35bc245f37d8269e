"""Each platform's records, mapped to the one post record."""

from . import bluesky, mastodon, plain, x_v1, x_v2, x_web

# A record is of the first format whose marks it has.
FORMATS = (
    plain.GAP,
    *x_web.FORMATS,
    *x_v1.FORMATS,
    *x_v2.FORMATS,
    *bluesky.FORMATS,
    *mastodon.FORMATS,
)
