"""The plots. A family is imported only when one of its results is drawn, so attribution's need no JAX."""
