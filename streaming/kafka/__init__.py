"""The distributed runner: the embedded runner's stages, joined by Kafka topics.

Text agents are at least once. Each of their batches says which offsets of `posts` it covers, and
the scorer stores how far it has covered each partition in the transaction that stores the posts.
So every record counts exactly once, whatever becomes of an agent or of a batch.
"""
