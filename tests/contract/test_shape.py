"""Which fields of a payload are shown, and how long values are cut."""

from hypothesis import given
from hypothesis import strategies as st

from cyberlegion.contract.shape import PREVIEW, Shape, Table, View, record

LISTING = Shape(rows=Table("id path body note", "id body note", prose="body"))
ROW = {"id": "a", "path": "/p" * 200, "body": "b" * 200, "note": None}


def shown(**options):
    view = View(LISTING, **options)
    payload = view.of({"count": 1, "rows": [ROW]})
    assert payload["count"] == 1
    return payload["rows"][0], bool(view.saved)


def test_by_default_a_row_has_its_few_fields_with_prose_cut():
    assert shown(complete=False) == ({"id": "a", "body": "b" * PREVIEW + "… (200 chars)", "note": None}, True)


def test_full_cuts_nothing_and_adds_no_field():
    assert shown(complete=False, full=True) == ({"id": "a", "body": ROW["body"], "note": None}, False)


def test_a_complete_view_has_every_field_uncut():
    assert shown(complete=True) == (ROW, False)


def test_fields_are_picked_in_the_order_asked_and_a_path_is_never_cut():
    for complete in (True, False):
        row, _ = shown(complete=complete, fields=["path", "id"])
        assert list(row.items()) == [("path", ROW["path"]), ("id", "a")]


def test_a_record_leaves_out_empty_fields_unless_they_are_asked_for():
    shape = record("id note reply", reply=Table("id body", "body"))
    payload = {"id": "a", "note": None, "reply": {"id": "b", "body": "ok"}}

    assert View(shape, complete=False).of(payload) == {"id": "a", "reply": {"body": "ok"}}
    assert View(shape, complete=False, fields=["note"]).of(payload) == {"note": None}


@given(st.integers(0, 200))
def test_a_value_is_whole_or_else_shorter_and_says_its_size(length):
    view = View(LISTING, complete=False)
    body = view.of({"rows": [{"body": "é" * length}]})["rows"][0]["body"]

    if view.saved:
        assert (length - len(body), body.endswith(f"({length} chars)")) == (view.saved, True)
    else:
        assert body == "é" * length
