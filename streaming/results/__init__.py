"""Every read of a run's results. The dashboard, reports, alerts and exports all ask here.

Only this package and the store know the tables under `internal`. Each question has one owner:

- When did the stream start, and was it silent? `timeline`
- Which topic absorbed this one? `topics`
- Is a topic rising? `trends`
- Are there too few people to show? `selection`
"""
