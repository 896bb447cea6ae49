"""Transforms of functions. They nest in any order."""

from .derivatives import grad, grad_and_value, hessian, jacfwd, jacrev, jvp, vjp
from .mutation import functionalize
from .vectorize import vmap

__all__ = ["functionalize", "grad", "grad_and_value", "hessian", "jacfwd", "jacrev", "jvp", "vjp", "vmap"]
