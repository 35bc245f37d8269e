"""Left and right, from words and from links.

After Temporão, Vande Kerckhove, van der Linden, Dufresne and Hendrickx (2018), "Ideological
Scaling of Social Media Users: A Dynamic Lexicon Approach", Political Analysis 26(4).

A stream needs only `lexicon`, `network`, `roster` and `explanation`, which do not import SciPy.
"""
