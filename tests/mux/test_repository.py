from cyberlegion.mux.repository import locate
from tests.support.git import git, make_repo


def facts(folder):
    checkout = locate(str(folder))
    return checkout.root, checkout.main, checkout.branch


def test_a_checkout_from_a_subfolder_a_symlink_and_its_git_folder(tmp_path):
    repo = make_repo(tmp_path / "shop")
    (repo / "deep/objects").mkdir(parents=True)
    (repo / "deep/.git").touch()
    (tmp_path / "link").symlink_to(repo / "deep")
    for folder in (repo, repo / "deep", tmp_path / "link", repo / ".git/refs"):
        assert facts(folder) == (str(repo), str(repo), "main")


def test_a_linked_worktree_shares_the_identity(tmp_path):
    repo, linked = make_repo(tmp_path / "shop"), tmp_path / "日本 x"
    git(repo, "worktree", "add", "-b", "feat/é", linked)
    assert facts(linked) == (str(linked), str(repo), "feat/é")
    git(linked, "checkout", "--detach")
    assert facts(linked) == (str(linked), str(repo), None)


def test_a_bare_repository_is_its_own_identity(tmp_path):
    bare, linked = tmp_path / "shop.git", tmp_path / "linked"
    git(tmp_path, "clone", "--bare", make_repo(tmp_path / "shop"), bare)
    git(bare, "worktree", "add", linked, "main")
    assert facts(bare)[:2] == (str(bare), str(bare))
    assert facts(linked) == (str(linked), str(bare), "main")


def test_a_submodule_is_a_repository_of_its_own(tmp_path):
    repo = make_repo(tmp_path / "shop")
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", make_repo(tmp_path / "lib"), "lib")
    git(repo / "lib", "worktree", "add", tmp_path / "linked")
    assert facts(repo / "lib")[1] == facts(tmp_path / "linked")[1] == str(repo / "lib")


def test_outside_any_repository(tmp_path):
    assert locate(str(tmp_path)) is None
    assert locate(str(make_repo(tmp_path / "shop") / "missing")) is None
