"""How the stand-in describes a tab's layout."""

from tests.support.herdr.session import AREA, Pane, placed, present


def heading(tab):
    return {
        "workspace_id": tab.workspace.id,
        "tab_id": tab.id,
        "zoomed": tab.zoomed,
        "focused_pane_id": tab.active.id,
    }


def geometry(tab):
    panes, splits = [], []
    for node, rect in placed(tab.tree):
        if isinstance(node, Pane):
            panes.append({"pane_id": node.id, "focused": node is tab.active, "rect": rect})
        else:
            id = f"split_{len(splits)}"
            splits.append({"id": id, "direction": node.direction, "ratio": node.ratio, "rect": rect})
    return {**heading(tab), "area": AREA, "panes": panes, "splits": splits}


def exported(node):
    if isinstance(node, Pane):
        facts = {"pane_id": node.id, "label": node.label, "cwd": node.cwd, "command": node.command}
        return present({"type": "pane", **facts})
    halves = {"first": exported(node.first), "second": exported(node.second)}
    return {"type": "split", "direction": node.direction, "ratio": node.ratio, **halves}
