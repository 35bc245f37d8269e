"""Prints tweetopic's messages per second per sweep on one story set.

It must be told how many topics to allow. The first figure is for the true number, which a user
would not know, and the second for the bound that is given as the second argument.

`topics.py` runs this in an environment of its own, so it must import nothing of Hustings.
"""

import gzip
import json
import sys
import time

from sklearn.feature_extraction.text import CountVectorizer
from tweetopic import DMM

with gzip.open(sys.argv[1], "rt") as lines:
    posts = [json.loads(line) for line in lines]
counts = CountVectorizer(analyzer=str.split).fit_transform([post["text"] for post in posts])


def seconds(rows, topics, sweeps):
    start = time.process_time()
    DMM(n_components=topics, n_iterations=sweeps).fit(rows)
    return time.process_time() - start


seconds(counts[:100], 2, 1)  # compiles
rates = [
    len(posts) / (seconds(counts, topics, 1) - seconds(counts, topics, 0))
    for topics in (len({post["topic"] for post in posts}), int(sys.argv[2]))
]
print(*rates)
