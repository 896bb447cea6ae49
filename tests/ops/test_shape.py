import pytest

import rushlight as rl

VIEWS = {
    "view": lambda x: x.view(4, -1),
    "reshape": lambda x: x[:, :, ::2].reshape(6, 2),
    "flatten": lambda x: x.flatten(1),
    "transpose": lambda x: x.transpose(0, -1),
    "permute": lambda x: x.permute(1, 2, 0),
    "movedim": lambda x: x.movedim(0, 2),
    "expand": lambda x: x[:, :1].expand(2, 2, 5, -1),
    "unsqueeze": lambda x: x.unsqueeze(1),
    "select": lambda x: x.select(1, -1),
    "narrow": lambda x: x.narrow(2, -3, 2),
    "diagonal": lambda x: x.diagonal(1, 1, 2),
    "unbind": lambda x: x.unbind(1)[2],
    "iteration": lambda x: list(x)[1],
    "one element": lambda x: x[1, 2, 3],
    "as_strided": lambda x: x.as_strided((2, 2), (5, 7), 3),
    "detach": lambda x: x.detach(),
    "dtype": lambda x: x.view(rl.uint64),
}


@pytest.mark.parametrize("name", VIEWS)
def test_a_view_shares_memory_and_version(name):
    base = rl.arange(24).view(2, 3, 4).clone()
    view = VIEWS[name](base)
    positions = view.reshape(-1).tolist()
    assert view.storage_offset() == positions[0]
    assert rl.equal(base.as_strided(view.shape, view.stride(), view.storage_offset()), view.long())
    view.fill_(99)
    assert base.view(-1).tolist() == [99 if i in positions else i for i in range(24)]
    base.zero_()
    assert view.sum() == 0
    assert view._version == base._version == 2


def test_the_base_of_a_chain_is_its_root():
    base = rl.zeros(2, 3)
    assert base.T[1:].unsqueeze(0)._base is base
    assert base._base is base.T.clone()._base is None


def test_reshape_copies_where_view_refuses():
    x = rl.arange(6).view(2, 3).T
    with pytest.raises(RuntimeError, match="use reshape"):
        x.view(6)
    flat = x.reshape(6)
    x.zero_()
    assert flat.tolist() == [0, 3, 1, 4, 2, 5]


@pytest.mark.parametrize("shape", [(4, -1), (-1, -1), (-2, -3), (-1, -2), (0, -1), (5,), (6, *[1] * 64)])
def test_an_impossible_shape(shape):
    with pytest.raises(RuntimeError, match="reshape"):
        rl.zeros(6).reshape(shape)


def test_strides_of_new_and_empty_dims():
    x = rl.zeros(2, 3)
    assert (x[:, None].stride(), x[None].stride(), rl.zeros(2, 0, 3).stride()) == ((3, 3, 1), (6, 3, 1), (3, 3, 1))


def test_an_in_place_view_leaves_earlier_views_their_shape():
    x = rl.arange(6).view(2, 3)
    row = x[0]
    x.t_()[2, 0] = 9
    assert (x.shape, row.tolist()) == ((3, 2), [0, 1, 9])


def test_cat_refuses_the_dim_that_numpy_takes_for_flattening():
    with pytest.raises(IndexError, match="cat"):
        rl.cat([rl.ones(2, 3)] * 2, -(2**31))
