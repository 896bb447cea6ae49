import dataclasses
import pickle
from collections import OrderedDict, defaultdict, deque, namedtuple

import pytest

import rushlight as torch
from rushlight.utils import _pytree as pytree

Point = namedtuple("Point", "x y")
TREE = {"a": [1, (2, None)], "b": Point(3, deque([4], 2)), "c": OrderedDict(d=defaultdict(list, e=5))}


@dataclasses.dataclass
class Pair:
    first: object
    second: object = None


class Named(dict):
    pass


@pytest.fixture
def registered():
    pytree.register_dataclass(Pair, serialized_type_name="tests.Pair")
    yield
    pytree._deregister_pytree_node(Pair)


def test_the_standard_containers_come_apart_and_go_together():
    leaves, spec = pytree.tree_flatten(TREE)
    assert leaves == [1, 2, None, 3, 4, 5]
    assert repr(pytree.tree_unflatten(leaves, spec)) == repr(TREE)
    assert (spec.type, spec.context, spec.num_children, spec.num_leaves) == (dict, ["a", "b", "c"], 3, 6)
    assert pickle.loads(pickle.dumps(spec)) == spec
    with pytest.raises(ValueError, match="pass 6"):
        spec.unflatten([1])


def test_a_spec_can_be_built_by_hand():
    spec = pytree.TreeSpec(dict, ["k"], [pytree.TreeSpec(list, None, [pytree.LeafSpec()])])
    assert {spec} == {pytree.tree_structure({"k": [0]})}
    assert spec == pytree.TreeSpec({"k": [None]}, 1) == pytree.TreeSpec(skeleton=spec.skeleton, num_leaves=1)
    with pytest.raises(TypeError, match="children_specs"):
        pytree.TreeSpec(list, None)


def test_a_spec_of_format_1_opens():
    saved = b"\x80\x02crushlight.utils._pytree\nTreeSpec\n)\x81}(Vskeleton\n](NNeVnum_leaves\nK\x02ub."
    assert pickle.loads(saved).unflatten("ab") == ["a", "b"]


def test_paths_lead_to_the_leaves():
    found = pytree.tree_leaves_with_path(TREE)
    assert [pytree.key_get(TREE, path) for path, _ in found] == pytree.tree_leaves(TREE)
    assert pytree.tree_map_with_path(lambda path, _: pytree.keystr(path), TREE)["b"].y[0] == "['b'].y[0]"


def test_maps():
    assert pytree.tree_map(lambda x, y: (x, y), {"a": 1, "b": 2}, {"b": [3], "a": 4}) == {"a": (1, 4), "b": (2, [3])}
    assert (
        pytree.tree_map_only(int | float, str, [1, None])
        == pytree.tree_map_only(lambda x: x, str, [1, None])
        == ["1", None]
    )
    seen = []
    assert pytree.tree_map_only_(int, seen.append, TREE) is TREE
    assert seen == [1, 2, 3, 4, 5]
    assert pytree.tree_all_only(int, bool, TREE) and not pytree.tree_all(bool, TREE)


def test_a_subclass_is_a_leaf_here_but_not_for_the_transforms():
    x = Named(w=torch.ones(2))
    assert pytree.tree_leaves([x])[0] is x
    gradient = torch.func.grad(lambda p: (3 * p["w"]).sum())(x)
    assert type(gradient) is Named and gradient["w"].tolist() == [3, 3]


def test_the_transforms_see_registered_types(registered):
    pair = Pair(torch.tensor([1.0, 2.0]), torch.tensor([3.0, 4.0]))
    gradient = torch.func.grad(lambda p: p.first @ p.second)(pair)
    assert (gradient.first.tolist(), gradient.second.tolist()) == ([3, 4], [1, 2])
    result = torch.vmap(lambda p: Pair(p.first * p.second), in_dims=(Pair(0, 0),))(pair)
    assert (result.first.tolist(), result.second) == ([3, 8], None)
    with pytest.raises(ValueError, match="does not match"):
        torch.vmap(lambda p: p.first, in_dims=((0, 0),))(pair)


def test_a_bad_registration_changes_nothing(registered):
    with pytest.raises(ValueError, match="already registered"):
        pytree.register_pytree_node(Pair, None, None)
    with pytest.raises(ValueError, match="or neither"):
        pytree.register_pytree_node(Named, None, None, to_dumpable_context=str)
    assert Named not in pytree.SUPPORTED_NODES
    assert pytree.tree_leaves(Pair(1, [2])) == [1, 2]


def test_specs_as_text(registered):
    spec = pytree.tree_structure([Pair(1), TREE["c"], deque([1], 3)])
    assert pytree.treespec_loads(pytree.treespec_dumps(spec)) == spec
    with pytest.raises(NotImplementedError, match="Point"):
        pytree.treespec_dumps(pytree.tree_structure(TREE))
