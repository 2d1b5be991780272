"""Each of ONNX's own node cases is right, or refused by name at load."""

import pytest

import tenweft as tw
from onnx_cases import REFUSALS, cases, check

# Their expected values contradict the specification, and ONNX Runtime. What they ask for is only
# known from their inputs.
REFUSED_AT_RUN = {
    "maxunpool_export_with_output_shape",
    "resize_downsample_scales_cubic_align_corners",
    "resize_downsample_scales_linear_align_corners",
}


def load_unless_refused(case):
    try:
        return tw.onnx.load(case.path)
    except REFUSALS as error:
        assert case.is_named_in(str(error)), error
        return None


@pytest.mark.parametrize("name", cases())
def test_a_case_is_right_or_refused(name):
    case = cases()[name]
    model = load_unless_refused(case)
    if name in REFUSED_AT_RUN:
        with pytest.raises(NotImplementedError, match="|".join(case.ops)):
            check(case, model)
    elif model:
        check(case, model)


def test_few_plain_cases_are_refused():
    plain = [case for case in cases().values() if case.is_plain]
    refused = [case.name for case in plain if not load_unless_refused(case)]
    assert len(plain) == 1516
    assert len(plain) - len(refused) - len(REFUSED_AT_RUN) >= 1400, refused
