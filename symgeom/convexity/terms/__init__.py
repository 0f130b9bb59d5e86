"""Lower bounds on the Hessian of one term. `bounds` chooses among the rules."""
