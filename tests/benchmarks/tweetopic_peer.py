"""Prints tweetopic's messages per second per sweep on one story set.

`topics.py` runs this in an environment of its own, so it must import nothing of Hustings.
"""

import gzip
import json
import sys
import time

from sklearn.feature_extraction.text import CountVectorizer
from tweetopic import DMM

SWEEPS = 2

with gzip.open(sys.argv[1], "rt") as lines:
    posts = [json.loads(line) for line in lines]
counts = CountVectorizer(analyzer=str.split).fit_transform([post["text"] for post in posts])
topics = len({post["topic"] for post in posts})  # the true number, which it needs and we do not get


def seconds(rows, sweeps):
    start = time.process_time()
    DMM(n_components=topics, n_iterations=sweeps).fit(rows)
    return time.process_time() - start


seconds(counts[:100], 1)  # compiles
print(len(posts) * SWEEPS / (seconds(counts, SWEEPS) - seconds(counts, 0)))
