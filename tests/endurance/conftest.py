import pytest

pytest.register_assert_rewrite("tests.endurance.killer", "tests.endurance.remains", "tests.endurance.shop")
