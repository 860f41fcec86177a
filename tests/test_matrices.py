import jax
import numpy as np

from jaxmta import matrices


def test_the_inverse_root_is_that_of_numpy_s_cholesky_factor():
    columns = np.random.default_rng(0).normal(size=(9, 5))
    with jax.enable_x64(True):
        found = jax.jit(matrices.inverse_root)(columns.T @ columns)
    np.testing.assert_allclose(found, np.linalg.inv(np.linalg.cholesky(columns.T @ columns)), atol=1e-12)
