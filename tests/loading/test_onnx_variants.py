"""The modes, negative indices and optional outputs of ONNX's operators, against its reference."""

import numpy as np
import pytest
from onnx_models import by_reference, compare, execute, layers_of, model

import autotile

COORDINATES = "asymmetric align_corners half_pixel pytorch_half_pixel half_pixel_symmetric"
ROUNDINGS = "floor ceil round_prefer_floor round_prefer_ceil"
IMAGE = "(float[1, 2, 4, 11] x) => (float y)"


def floats(*values):
    return np.array(values, np.float32)


def resize(attrs, operands, signature=IMAGE, **weights):
    return model(signature, f"y = Resize<{attrs}>(x, {operands})", 19, **weights)


def tuned(workload, arrays):
    result = autotile.tune(workload, ":memory:", trials=2)
    assert result.verified == "full"
    return autotile.compile(workload, dims=result.dims).run(**arrays).values()


@pytest.mark.parametrize("rounding", ROUNDINGS.split())
@pytest.mark.parametrize("coordinates", COORDINATES.split())
def test_resize_picks_the_pixel_that_onnx_does(coordinates, rounding):
    attrs = f'coordinate_transformation_mode="{coordinates}", nearest_mode="{rounding}"'
    for scales in ((2.2, 2.2), (2, 3), (0.6, 0.6), (0.55, 1.1)):
        proto = resize(attrs, ", scales", scales=floats(1, 1, *scales))
        compare(proto, dtype="float32", run=by_reference)
    for sizes in ((7, 4), (1, 22)):
        proto = resize(attrs, ", , sizes", sizes=np.array([1, 2, *sizes]))
        compare(proto, dtype="float32", run=by_reference)


def columns_read(proto):
    (layer,) = layers_of(proto)[1].found
    x = np.broadcast_to(np.arange(11, dtype=np.float16), (1, 2, 4, 11))
    return next(iter(by_reference(layer.workload, {"x": x})))[0, 0, 0].tolist()


def test_a_pixel_exactly_on_a_boundary_is_rounded_exactly():
    """ONNX's evaluator puts the first at 0.999..., and so reads pixel 0."""
    attrs = 'coordinate_transformation_mode="half_pixel_symmetric", nearest_mode="floor"'
    assert columns_read(resize(attrs, ", scales", scales=floats(1, 1, 1, 0.5))) == [1, 3, 5, 7, 9]


def test_the_modes_of_early_opsets():
    def early(node, opset, scale):
        return columns_read(model(IMAGE, f"y = {node}", opset, s=floats(1, 1, 1, scale)))[:5]

    assert early("Upsample(x, s)", 9, 1.5) == [0, 0, 1, 2, 2]
    assert early("Resize(x, s)", 10, 0.75) == [0, 2, 3, 4, 6]
    for_nn = 'Resize<coordinate_transformation_mode="tf_half_pixel_for_nn">(x, s, s)'
    assert early(for_nn, 11, 0.5) == [1, 3, 5, 7, 9]


@pytest.mark.parametrize("policy", ["not_larger", "not_smaller"])
def test_resize_keeps_the_aspect_ratio(policy):
    attrs = f'axes=[3, 2], keep_aspect_ratio_policy="{policy}"'
    compare(resize(attrs, ", , sizes", sizes=np.array([7, 9])), dtype="float32", run=by_reference)


@pytest.mark.parametrize("roi", [(0.4, 0.6, 0.6, 0.8), (-0.3, 0.6, 1.2, 1.7), (0.9, 1, 0.1, 0)])
def test_resize_crops_and_extrapolates(roi):
    attrs = 'axes=[2, 3], coordinate_transformation_mode="tf_crop_and_resize"'
    weights = {"roi": floats(*roi), "sizes": np.array([5, 8])}
    compare(resize(f"{attrs}, extrapolation_value=10.0", "roi, , sizes", **weights), run=execute)


def test_a_whole_factor_stays_one_plain_subscript():
    _, layers = layers_of(resize('mode="nearest"', ", scales", scales=floats(1, 1, 2, 3)))
    assert layers.found[0].workload.compute.endswith("j // 2, k // 3]\n")


CASES = {
    "resize": resize('nearest_mode="ceil"', ", scales", scales=floats(1, 1, 2.2, 2.2)),
    "resize_channels": model(
        IMAGE,
        "p = MaxPool<kernel_shape=[1, 1]>(x)\ny = Resize(p, , scales)",
        scales=floats(1, 1.5, 1.3, 0.7),
    ),
    "resize_in_blocks": model(
        IMAGE,
        "p = MaxPool<kernel_shape=[1, 1]>(x)\ny = Resize(p, , scales)",
        scales=floats(1, 1, 1.5, 0.7),
    ),
    "gather": model(IMAGE, "y = Gather<axis=2>(x, places)", places=np.array([-1, 2, -4])),
    "layer_norm": model(
        "(float[3, 4, 20] x) => (float y, float mean, float scale)",
        "y, mean, scale = LayerNormalization<axis=1>(x, gamma, beta)",
        gamma=(4, 20),
        beta=(4, 20),
    ),
    "only_the_last_output": model(
        "(float[3, 20] x) => (float y)",
        "normal, , scale = LayerNormalization(x, gamma)\ny = Neg(scale)",
        gamma=(20,),
    ),
    "batch_norm": model(
        "(float[2, 3, 4, 5] x) => (float y, float mean, float variance)",
        "y, mean, variance = BatchNormalization<training_mode=1>(x, a, b, c, d)",
        **dict.fromkeys("abcd", (3,)),
    ),
    "dropout": model(IMAGE, "kept, mask = Dropout(x)\ny = Where(mask, kept, low)", low=floats(-1)),
    **{
        f"max_pool_{order}": model(
            "(float[1, 1, 5, 6] x) => (float y, int64 where)",
            "y, where = MaxPool<kernel_shape=[3, 2], strides=[2, 2], pads=[1, 1, 1, 0], "
            f"storage_order={order}>(x)",
        )
        for order in (0, 1)
    },
}


@pytest.mark.parametrize("case", CASES)
def test_it_tunes_and_gives_what_onnx_does(case):
    compare(CASES[case], target="ascend910b3", run=tuned)


@pytest.mark.parametrize("target", ["ascend910", "ascend910b3"])
@pytest.mark.parametrize("axis", [0, 1])
def test_indices_that_arrive_at_run_time_may_count_from_the_end(target, axis):
    proto = model("(float[10, 10] x, int64[5] at) => (float y)", f"y = Gather<axis={axis}>(x, at)")
    feeds = {"x": np.arange(100, dtype="f").reshape(10, 10), "at": np.array([0, -9, -10, 9, -1])}
    compare(proto, feeds, target, run=tuned)


def test_a_dropout_in_training_is_not_taken_for_a_copy():
    proto = model(IMAGE, "y = Dropout(x, ratio, on)", ratio=np.float32(0.5), on=np.True_)
    assert [node.op for node in layers_of(proto)[1].refused] == ["Dropout"]
