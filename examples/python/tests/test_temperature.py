import pytest
from temperature import fahrenheit


def test_water_boils_at_212() -> None:
    assert fahrenheit(100) == 212


def test_nothing_is_colder_than_absolute_zero() -> None:
    with pytest.raises(ValueError):
        fahrenheit(-300)
