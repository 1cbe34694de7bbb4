import dataclasses
import io
import subprocess
import sys

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import betjax as bj
from betjax import plots
from betjax.studies.study import Study

AWKWARD = r"_costs $5 or $\frac{10$"


@pytest.fixture
def ax():
    return Figure().subplots()


def study(times=(2, 2, 5, 10), rejected=(True, True, True, False), log_wealth=None):
    return Study(np.array(rejected), np.zeros(len(times), bool), np.array(times), 10, 0.05, log_wealth)


def legend(ax):
    ax.figure.savefig(io.BytesIO(), dpi=20)
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_power_curves_show_the_share_rejected_so_far(ax):
    assert plots.power_curves({AWKWARD: study()}, ax=ax) is ax
    assert list(ax.lines[0].get_ydata()) == [0, 0.5, 0.5, 0.5, *[0.75] * 6]
    assert legend(ax) == [AWKWARD, "alpha = 0.05"]


def test_curves_differ_without_colour_and_count_observations(ax):
    crossed = dataclasses.replace(study(), unit="observations", per_round=2)
    plots.power_curves({"crossed": crossed, "chained": dataclasses.replace(crossed, per_round=1)}, ax=ax)
    assert [line.get_xdata()[-1] for line in ax.lines[:2]] == [20, 10]
    assert ax.lines[0].get_linestyle() != ax.lines[1].get_linestyle()
    assert ax.get_xlabel() == "observations read"


def test_stopping_times_do_not_draw_a_cut_off_trial_as_stopped(ax):
    plots.stopping_times({AWKWARD: study(), "never": study([10], [False])}, ax=ax)
    assert list(ax.patches[0].get_data().values) == [0, 0.5, 0, 0, 0.25]
    assert ax.patches[0].get_edgecolor() != ax.patches[2].get_edgecolor()
    assert legend(ax) == [f"{AWKWARD}: mean over 5, 25.0% cut off", "never: mean over 10, 100.0% cut off"]


def test_a_wealth_fan_survives_wealth_too_large_for_a_float(ax):
    paths = np.outer([1, 2, 3], np.arange(1, 11)) * 1000 * np.log(10)
    plots.wealth_fan(study([1] * 3, [True] * 3, paths), ax=ax)
    np.testing.assert_allclose(ax.lines[0].get_ydata(), 2000 * np.arange(1, 11))
    assert legend(ax)[-1] == "reject at 20"


def test_a_witness_curve_is_the_function_itself(ax):
    game, rows = bj.Game(bj.witnesses.Fixed(lambda point: 2 * point)), np.linspace(-1, 1, 9)
    plots.witness(game, game.init(None, rows[0]), rows, rows, names=(AWKWARD, "b"), columns=[AWKWARD], ax=ax)
    np.testing.assert_allclose(ax.lines[0].get_ydata(), 2 * ax.lines[0].get_xdata(), rtol=1e-5)
    assert legend(ax) == [AWKWARD, "b"]


def test_a_witness_map_is_high_where_x_is_denser(ax):
    xs, ys = np.random.default_rng(0).normal(size=(2, 64, 2)) + np.array([[[2, 0]], [[-2, 0]]])
    game = bj.kernel_mmd(capacity=64)
    plots.witness(game, bj.run_with_state(game, xs, ys)[0], xs, ys, ax=ax)
    field = ax.collections[0].get_array()
    assert field[40, 60] > 0 > field[40, 20]
    assert field[0, 0] is np.ma.masked, "no row lies near the corner"


def test_what_cannot_be_drawn_is_named():
    with pytest.raises(ValueError, match="paths=True"):
        plots.wealth_fan(study())
    with pytest.raises(TypeError, match="dict"):
        plots.power_curves([study()])
    with pytest.raises(ValueError, match="one or two columns"):
        plots.witness(bj.kernel_mmd(), None, np.zeros((5, 3)), np.zeros((5, 3)))


def test_without_axes_a_plot_opens_a_figure():
    figure = plots.power_curves(study()).figure
    assert figure.number in pyplot.get_fignums()
    pyplot.close(figure)


@pytest.mark.parametrize("curves", [1, 8])
def test_a_legend_hides_no_curve_and_stays_on_the_page(curves):
    rising = (np.minimum(np.arange(100) // (rate + 1) + 1, 10) for rate in np.geomspace(4, 90, curves).astype(int))
    studies = {f"{AWKWARD} {n}": study(times, times < 10) for n, times in enumerate(rising)}
    ax = plots.power_curves(studies, ax=Figure((4.4, 3.1), layout="constrained").subplots())
    assert legend(ax)[:-1] == list(studies)
    ax.figure.draw_without_rendering()
    box = ax.get_legend().get_window_extent()
    paths = (line.get_transform().transform_path(line.get_path()) for line in ax.lines)
    assert not any(path.intersects_bbox(box, filled=False) for path in paths)
    assert not box.overlaps(ax.xaxis.label.get_window_extent())
    assert ax.figure.bbox.count_contains(box.corners()) == 4
    assert box.overlaps(ax.bbox) == (curves == 1)


def test_a_new_figure_embeds_truetype_fonts_and_changes_no_setting():
    figure, file = plots.power_curves(study()).figure, io.BytesIO()
    figure.savefig(file, format="pdf")
    pyplot.close(figure)
    assert b"/FontFile2" in file.getvalue()
    assert b"/Type3" not in file.getvalue()
    assert pyplot.rcParams["pdf.fonttype"] == 3


def test_matplotlib_loads_on_first_use():
    subprocess.run(
        [sys.executable, "-c", "import sys, betjax.plots; assert 'matplotlib' not in sys.modules"], check=True
    )
