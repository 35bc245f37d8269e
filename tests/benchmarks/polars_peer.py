"""Only the citizens' two sums, in Polars: python polars_peer.py POSTS TERMS STOP_WORDS OUT"""

import sys
from pathlib import Path

import polars as pl
import Stemmer

posts, terms, stop_words, out = sys.argv[1:]
stemmer, word, stem = Stemmer.Stemmer("english"), pl.col("word"), pl.col("stem")

words = (
    pl.scan_ndjson(posts)
    .with_row_index("post")
    .select("post", "author", word=pl.col("text").str.to_lowercase().str.extract_all(r"\w+"))
    .explode("word")
    .filter(~word.is_in(Path(stop_words).read_text().split()))
    .collect(engine="streaming")
)
distinct = words["word"].drop_nulls().unique()
stems = pl.LazyFrame({"word": distinct, "stem": stemmer.stemWords(distinct.to_list())})
tokens = words.lazy().join(stems, on="word", maintain_order="left")
pairs = tokens.with_columns(stem=stem + " " + stem.shift(-1)).filter(
    pl.col("post") == pl.col("post").shift(-1)
)
lexicon = pl.read_csv(terms, schema_overrides={"term": pl.String})
spelt = [" ".join(stemmer.stemWords(term.split())) for term in lexicon["term"].fill_null("")]
weights = pl.LazyFrame({"stem": spelt, "weight": lexicon["weight"]}).unique("stem")
(
    pl.concat([tokens, pairs])
    .join(weights, on="stem")
    .unique(["post", "stem"])
    .group_by("author")
    .agg(terms=pl.len(), weight=pl.col("weight").sum())
    .sink_parquet(out)
)
