import pytest

from nightrun.model.errors import BadInput
from nightrun.model.messages import Assignment
from nightrun.worker.step import Steps

GOOD = b'{"name": "a", "zone": "UTC", "job": {"run": "true"}}'


@pytest.mark.parametrize(
    ("definition", "params", "step", "cause"),
    [
        (
            GOOD.replace(b'"run"', b'"retry": true, "run"'),
            "{}",
            0,
            "stored definition cannot be read: .*retry",
        ),
        (b"\xff", "{}", 0, "stored definition cannot be read"),
        (GOOD, "[1]", 0, "stored parameters cannot be read"),
        (GOOD, "{}", 1, "has no step 2"),
    ],
)
def test_what_cannot_be_decoded_is_bad_input(tmp_path, definition, params, step, cause):
    with pytest.raises(BadInput, match=cause):
        Steps(tmp_path).prepare(Assignment(1, 1, step, 1, definition, params, "ada", "2027-01-15", 0, None))
