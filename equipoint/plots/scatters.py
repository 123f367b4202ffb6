"""Where the points lie: before and after training, during it, and stage by stage."""

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from equipoint.plots import canvas
from equipoint.plots.canvas import BLUE, GREY, ORANGE
from equipoint.plots.views import Square, Triangle, view_of
from equipoint.recipes.point_set import PointSet

MOST_STAGES = 8
MOST_TRAILS = 300


def points(figure: Figure, sample: PointSet) -> None:
    n, d = sample.unit.shape
    sets, view = canvas.before_and_after(sample), view_of(sample)
    canvas.headline(figure, sample, "Points", 3 if d == 3 else view.columns)
    if d == 3 and not isinstance(view, Triangle):
        _in_space(figure, sample, view)
        view.backdrop.legend(figure)
        return
    for axes, (title, unit, colour) in zip(canvas.panels(figure, len(sets), 2), sets, strict=True):
        view.lay(axes)
        view.backdrop.dots(axes, view.plane(unit), crowd=n, color=colour)
        axes.set_title(title)
        if d == 1:
            rug = unit[: canvas.VECTOR_POINTS, 0]
            axes.plot(rug, np.zeros(len(rug)), "|", color=colour, transform=axes.get_xaxis_transform(), ms=14, mew=0.7)
    view.backdrop.legend(figure)


def _in_space(figure: Figure, sample: PointSet, view: Square) -> None:
    sets, backdrop = canvas.before_and_after(sample), view.backdrop
    panels = canvas.panels(figure, len(sets), 2, 4.8, projection="3d", computed_zorder=False)
    low, high = view.span(2)
    for axes, (title, unit, _) in zip(panels, sets, strict=True):
        backdrop.cloud(axes, *backdrop.unit.T, alpha=0.25, depthshade=False)
        backdrop.dots(
            axes,
            unit.T,
            crowd=len(unit),
            c=unit[:, 2],
            cmap="viridis",
            vmin=low,
            vmax=low + 1.1 * (high - low),
            depthshade=False,
        )
        for j, axis in enumerate((axes.xaxis, axes.yaxis, axes.zaxis)):
            view.label(axis, j, 3)
            axis.set_pane_color("#f8fafc")
        axes.set(xlim=view.span(0), ylim=view.span(1), zlim=view.span(2), title=f"{title}, coloured by height")
        axes.set_box_aspect((1, 1, 1), zoom=0.86 if axes.get_gridspec().ncols == len(sets) else 0.78)
        axes.view_init(elev=20, azim=-58)


def snapshots(figure: Figure, sample: PointSet) -> None:
    frames = list(sample.snapshots) or [sample.unit]
    titles = [f"Step {step:,.0f}" for step in sample.snapshot_steps] or ["As given: these points were not trained"]
    rows, view = len(frames[0]), view_of(sample)
    canvas.headline(
        figure, sample, "Training" + (f", first {rows:,} rows" if rows < len(sample.unit) else ""), view.columns
    )
    panels = canvas.panels(figure, len(frames), 3 if len(frames) > 4 else 2, 3.5)
    for place, (axes, title) in enumerate(zip(panels, titles, strict=True)):
        view.lay(axes)
        now = view.plane(frames[place])
        if place and rows <= MOST_TRAILS and not sample.data_set:  # a table's rows are swapped, not moved
            trails = np.array([view.plane(frame) for frame in frames[: place + 1]]).transpose(2, 0, 1)
            axes.add_collection(LineCollection(list(trails), colors=GREY, linewidths=0.6, zorder=0.9))
        view.backdrop.dots(axes, now, crowd=rows, scale=0.7, color=ORANGE if place == 0 and len(frames) > 1 else BLUE)
        axes.set_title(title)
    view.backdrop.legend(figure)


def stages(figure: Figure, sample: PointSet) -> None:
    count, view = len(sample.stages), view_of(sample)
    shown = np.unique(np.linspace(0, count - 1, min(count, MOST_STAGES)).round().astype(int))
    canvas.headline(figure, sample, f"{count:,} stage{'s' * (count > 1)}", view.columns)
    columns = {4: 2, 5: 3, 6: 3}.get(len(shown), 4)
    where = view.plane(sample.unit)
    panels = canvas.panels(figure, len(shown), columns, 3.5 if len(shown) > 2 else canvas.PANEL)
    for axes, stage in zip(panels, shown, strict=True):
        frozen, rows = [0, *sample.stages][stage], sample.stages[stage]
        view.lay(axes)
        view.backdrop.dots(axes, where[:, :frozen], crowd=rows, scale=0.7, color=GREY)
        view.backdrop.dots(axes, where[:, frozen:rows], frozen, crowd=rows, scale=0.7, color=BLUE)
        axes.set_title(f"Stage {stage + 1:,}: " + (f"{frozen:,} + {rows - frozen:,}" if frozen else f"{rows:,}"))
    view.backdrop.legend(figure, *[("earlier, frozen", GREY), ("added in this stage", BLUE)] * (count > 1))
