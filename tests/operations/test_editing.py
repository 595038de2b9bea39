import codecs
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings, strategies as st

from station.domain.errors import OperationError
from station.operations.recipes import editing
from station.operations.recipes.editing import edit_region, editable_values, open_recipe, region_in
from station.recipe.library import SHIPPED_FOLDER
from station.recipe.loading import load_recipe
from station.store.audit.audit_database import audit_entries
from station.store.audit.recipe_history import earlier_recipe_files
from tests.kit import view_of, write_recipe
from tests.store.inspected_parts import ENGINEER, station_in

TEXT = """\
# 阀板, as agreed with the customer
number: 7
views:
  - &shot
    name: top
    camera: main
    exposure_us: 100
    regions:
      - name: face
        steps:
          # The clamp lies outside this.
          - {step: rectangle, x: 10, y: 10, width: 200, height: 150}
        model: toy
        threshold: 0.5 # from the first trial
        doubt: 0.3
        rules:
          - {class: pit, verdict: reject} # never reworked
          - {class: burr, verdict: rework} # can be ground off
  - {<<: *shot, name: bottom}
"""


def station_with(folder, text):
    context = station_in(folder)
    (folder / "recipes" / "plate.yaml").write_bytes(text)
    return context


@pytest.fixture
def context(tmp_path):
    return station_with(tmp_path, TEXT.encode())


def draft_of(context, name="plate", view="top", region="face", **wanted):
    file = open_recipe(context, name)
    return edit_region(
        file, view, region, editable_values(region_in(file.loaded_recipe().recipe, view, region)) | wanted
    )


def text_of(context):
    return (context.folder / "recipes" / "plate.yaml").read_text("utf-8")


def refusal_of(action, *arguments, **options):
    with pytest.raises(OperationError) as caught:
        action(*arguments, **options)
    return caught.value


@pytest.mark.parametrize(("mark", "ending"), [(b"", "\n"), (codecs.BOM_UTF8, "\r\n")])
def test_a_save_changes_the_value_and_no_other_byte(tmp_path, mark, ending):
    written = mark + TEXT.replace("\n", ending).encode()
    context = station_with(tmp_path, written)

    editing.save_recipe(context, ENGINEER, draft := draft_of(context, threshold=0.6))

    path = tmp_path / "recipes" / "plate.yaml"
    assert path.read_bytes() == written.replace(b"0.5 #", b"0.6 #")
    assert list(path.parent.iterdir()) == [path]
    assert load_recipe(path).version == draft.after.version != draft.before.version
    [change] = audit_entries(context, 5)
    assert (change.who, change.action, change.subject) == ("engineer1", "recipe.save", "plate")
    assert change.before == {"version": draft.before.version, "top, bottom: face.threshold": 0.5}
    assert change.after == {"version": draft.after.version, "top, bottom: face.threshold": 0.6}


def test_a_removed_rule_takes_its_own_comment_with_it(context):
    editing.save_recipe(
        context, ENGINEER, draft_of(context, doubt=None, rules=[{"class": "burr", "verdict": "reject"}])
    )

    assert "- {class: burr, verdict: reject} # can be ground off\n" in text_of(context)
    assert "never reworked" not in text_of(context) and "doubt" not in text_of(context)


def test_views_that_repeat_a_region_without_an_anchor_change_together_and_others_do_not(context):
    views = [view_of(name="top"), view_of(name="bottom"), view_of({"threshold": 0.4}, name="side")]
    write_recipe(context.folder, views=views)

    after = draft_of(context, view="bottom", threshold=0.7).after

    assert [view.regions[0].threshold for view in after.recipe.views] == [0.7, 0.7, 0.4]


def test_what_an_anchor_carries_to_another_region_is_among_the_differences(tmp_path):
    text = TEXT.replace("      - name: face", "      - &face\n        name: face").replace(
        "  - {<<: *shot, name: bottom}", "      - {<<: *face, name: rim}"
    )
    context = station_with(tmp_path, text.encode())

    assert [each.key for each in draft_of(context, threshold=0.6).differences] == ["face.threshold", "rim.threshold"]
    assert [each.key for each in draft_of(context, region="rim", doubt=None).differences] == ["rim.doubt"]


def test_every_problem_is_told_and_the_file_stays(context):
    refusal = refusal_of(draft_of, context, threshold="high", gates={"min_brightness": 0}, rules=[{"class": "pit"}])

    assert refusal.code == "recipe_invalid"
    assert all(problem.startswith("plate.yaml:") for problem in refusal.problems)
    assert all(key in str(refusal) for key in ("threshold", "gates.min_brightness", "rules[0].verdict"))
    assert "no class 'dent'" in str(refusal_of(draft_of, context, rules=[{"class": "dent", "verdict": "reject"}]))
    assert "threshold" in str(refusal_of(draft_of, context, threshold=None))
    assert text_of(context) == TEXT


def test_of_several_who_save_at_once_one_wins_and_the_others_are_refused(context):
    drafts = [draft_of(context, threshold=threshold) for threshold in (0.6, 0.7, 0.8)]
    with ThreadPoolExecutor(3) as pool:
        errors = [
            job.exception() for job in [pool.submit(editing.save_recipe, context, ENGINEER, each) for each in drafts]
        ]

    assert sorted(error.code for error in errors if error) == ["recipe_changed"] * 2
    assert text_of(context).encode() == drafts[errors.index(None)].text
    assert len(audit_entries(context, 5)) == 1


def test_a_comment_that_someone_added_meanwhile_is_not_overwritten(context):
    draft = draft_of(context, threshold=0.6)
    draft.file.path.write_text(TEXT + "# mine\n", "utf-8")

    assert refusal_of(editing.save_recipe, context, ENGINEER, draft).code == "recipe_changed"
    assert text_of(context).endswith("# mine\n")


def test_the_old_version_can_be_restored_even_over_a_broken_file_which_is_kept_too(context):
    editing.save_recipe(context, ENGINEER, draft_of(context, threshold=0.6))
    (context.folder / "recipes" / "plate.yaml").write_text("views: [")

    editing.restore_recipe(
        context, ENGINEER, open_recipe(context, "plate"), earlier_recipe_files(context, "plate")[0].id
    )

    assert text_of(context) == TEXT
    assert [bool(each.version) for each in earlier_recipe_files(context, "plate")] == [False, True]
    assert audit_entries(context, 1)[0].action == "recipe.restore"


def test_a_save_that_cannot_be_written_is_not_audited(context, monkeypatch):
    def full(path, data):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(editing, "write_atomically", full)

    assert "No space" in str(refusal_of(editing.save_recipe, context, ENGINEER, draft_of(context, threshold=0.6)))
    assert (text_of(context), audit_entries(context, 5)) == (TEXT, [])


WITH_MODELS = sorted(path for path in (SHIPPED_FOLDER / "recipes").glob("*.yaml") if "model:" in path.read_text())


@pytest.mark.parametrize("path", WITH_MODELS, ids=lambda path: path.stem)
def test_a_shipped_recipe_is_saved_into_the_station_with_one_line_changed(context, path):
    shipped, view = path.read_text("utf-8"), load_recipe(path).recipe.views[-1]

    editing.save_recipe(
        context, ENGINEER, draft_of(context, path.stem, view.name, view.regions[0].name, threshold=0.987)
    )

    own = (context.folder / "recipes" / path.name).read_text("utf-8")
    assert path.read_text("utf-8") == shipped
    assert own == shipped.replace(f"threshold: {view.regions[0].threshold}", "threshold: 0.987")


def test_only_a_listed_name_is_opened_and_never_the_shipped_library(context, monkeypatch):
    assert refusal_of(open_recipe, context, "../station").code == "no_such_recipe"
    monkeypatch.setattr(editing, "SHIPPED_FOLDER", context.folder)
    assert refusal_of(open_recipe, context, "plate").code == "recipe_shipped"


RULES = st.fixed_dictionaries(
    {"class": st.sampled_from(["pit", "burr"]), "verdict": st.sampled_from(["reject", "rework"])},
    optional={"score": st.just(0.7), "count": st.integers(1, 2)},
)
STEPS = st.sampled_from(
    [
        {"step": "rectangle", "x": 10, "y": 10, "width": 200, "height": 150},
        {"step": "rectangle", "x": 0, "y": 10, "width": 90, "height": 150},
        {"step": "ignore", "rectangle": [1, 2, 3, 4]},
        {"step": "ignore", "polygon": [[0, 0], [9, 0], [9, 9]]},
    ]
)
ZONES = st.dictionaries(st.sampled_from(["1", "no", "座: a"]), st.just({"circle": [5, 5, 4]}))


@settings(max_examples=8)
@given(st.lists(st.tuples(st.lists(RULES, max_size=4), st.lists(STEPS, max_size=3), ZONES), min_size=2, max_size=2))
def test_the_file_holds_whatever_was_asked_for(tmp_path, edits):
    context = station_with(tmp_path, TEXT.encode())
    for rules, steps, zones in edits:
        draft = draft_of(context, rules=rules, steps=steps, zones=zones)
        draft.file.path.write_bytes(draft.text)

        region = draft.after.recipe.views[1].regions[0].model_dump(mode="json", exclude_defaults=True)
        assert [{"count": 1} | rule for rule in region.get("rules", [])] == [{"count": 1} | rule for rule in rules]
        assert (region.get("steps", []), region.get("zones", {})) == (steps, zones)
        assert bool(draft.differences) == (draft.after.version != draft.before.version)
        assert "阀板" in text_of(context) and "*shot" in text_of(context)
