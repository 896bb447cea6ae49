"""What every operator stands on: the Tensor, its dtypes, primitives, dispatch and mutation. Private."""
