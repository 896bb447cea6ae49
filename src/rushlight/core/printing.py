def tensor_repr(x):
    return f"tensor({x._data})"


def set_printoptions(): ...
