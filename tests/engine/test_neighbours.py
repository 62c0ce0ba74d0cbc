import numpy as np

from setpiece.cli.warm import corner_photo, corner_views
from setpiece.predict.neighbours import SOURCES, plan, thin_out


def plans_for(views):
    points = views[len(views) // 2].lift(corner_photo(views[len(views) // 2])[1])[::9, ::9].reshape(-1, 3)
    return plan(views, points, [np.flatnonzero(view.shows(points)) for view in views])


def test_sources_stand_apart_and_on_both_sides():
    middle = plans_for(corner_views(31))[15]
    assert len(middle.sources) == SOURCES
    assert min(middle.sources) < 15 < max(middle.sources)
    assert min(abs(source - 15) for source in middle.sources) >= 2


def test_photos_from_one_spot_have_no_plan():
    assert plans_for(corner_views(1) * 3) == []


def test_the_number_of_depth_maps_follows_the_scene_and_not_the_photos():
    few, many, more = (len(thin_out(plans_for(corner_views(count)), 3)) for count in (3, 20, 60))
    assert few == 3
    assert 3 < many <= more + 1 < 12
