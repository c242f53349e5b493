import pytest

from nightrun.model.sizes import parse_size, spell_excess


@pytest.mark.parametrize(
    ("limit", "excess", "spelled"),
    [
        ("100MB", 2_760_448, ("102.8MB", "100MB")),
        ("100MiB", 1, ("100.1MiB", "100MiB")),
        ("1.5GB", 10**8, ("1.6GB", "1.5GB")),
        ("1250MB", 1, ("1250.1MB", "1250MB")),
        ("0.7GiB", 1, ("716.9MiB", "716.7MiB")),
    ],
)
def test_a_size_past_a_limit_reads_as_larger_in_the_same_unit(limit, excess, spelled):
    assert spell_excess(parse_size(limit) + excess, parse_size(limit)) == spelled
