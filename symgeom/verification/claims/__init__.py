"""What is claimed: the user's input, read into relations between unevaluated trees.

`reading` takes the arguments of `verify`, and `typed` builds the trees. `claim` holds the
relations; `arrays`, `subscripts` and `usual_names` interpret their names; and `wording` prints the
result. `rewriting` gives the evaluated form, on which the search works.
"""
