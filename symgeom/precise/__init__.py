"""Many-digit values with bounds on their errors: at a point, and of integrals and limits."""
