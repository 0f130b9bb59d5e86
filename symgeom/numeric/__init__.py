"""Arrays alone: batched linear algebra, constrained Newton steps, quadrature."""
