"""Matrix products and convolutions.

Those that reach the cube get its search space. Their own is for the types that the cube lacks.
"""

from autotile.language.operators.products import convolutions, matrices

OPERATORS = (*matrices.OPERATORS, *convolutions.OPERATORS)
