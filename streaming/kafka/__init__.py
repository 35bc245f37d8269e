"""The distributed runner: the embedded runner's stages, joined by Kafka topics.

Text agents are at least once. Each of their batches says which offsets of `posts` it covers, and
the scorer stores how far it has covered each partition in the transaction that stores the posts.
So every record counts exactly once, whatever becomes of an agent or of a batch.
"""

import logging

# The clients log every retry with a traceback, and their debug lines hold login exchanges.
for _name in ("kafka", "aiokafka", "faust", "mode", f"{__name__}.driver"):
    logging.getLogger(_name).addHandler(logging.NullHandler())
    if not logging.getLogger(_name).level:
        logging.getLogger(_name).setLevel(logging.WARNING)
