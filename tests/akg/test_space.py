from autotile.akg.space import AkgSpace, Candidate


def test_dims_are_found_whichever_knobs_they_have():
    listed = [{}, {"loop0": 64}, {"loop0": 32, "loop1": 8}]
    space = AkgSpace(Candidate(dims, dims) for dims in listed)
    assert [space.index(dims) for dims in listed] == [0, 1, 2]
    assert space.nearest({"loop1": 8, "loop0": 32}) == listed[2]
    assert {"loop0": 32} not in space
