"""The timings of ``compare_devices`` against the number of rows."""

import numpy as np

from gpukmeans.plots.figure import Figure, new_figure
from gpukmeans.plots.style import MUTED, palette, short, styled
from gpukmeans.workflows.comparing import Comparison


@styled()
def device_times(comparison: Comparison, title: str = "") -> Figure:
    """Time, and where a GPU took part, its speed-up and its agreement with the CPU's labels."""
    has_gpu = any(timing.device != "cpu" for timing in comparison.timings)
    figure = new_figure(12 if has_gpu else 7, 4.4, title)
    times, *others = axes = figure.subplots(1, 3 if has_gpu else 1, sharex=True, squeeze=False)[0]
    colors = palette(len(comparison.contenders))
    for contender, color in zip(comparison.contenders, colors, strict=True):
        own = [timing for timing in comparison.timings if timing.device == contender.device]
        sizes, fits = [t.n_samples for t in own], np.array([t.fit_seconds for t in own])
        about = f"{short(contender.name, 30)}; start-up {contender.startup_seconds:.2g} s"
        solid, dashed = {"marker": "o", "ms": 4, "color": color}, {"ls": "--", "color": color}
        times.plot(sizes, fits, **solid, label=f"{contender.device} ({about})")
        if contender.device != "cpu" and own:
            totals = fits + [t.upload_seconds for t in own]
            times.plot(sizes, totals, **dashed, label=f"{contender.device} with upload")
            others[0].plot(sizes, [t.speedup for t in own], **solid)
            others[0].plot(sizes, [t.speedup_with_upload for t in own], **dashed)
            others[1].plot(sizes, [100 * t.agreement for t in own], **solid)

    times.set(title="Time of one fit", ylabel="seconds", xscale="log", yscale="log")
    if has_gpu:
        others[0].axhline(1, color=MUTED, lw=0.8)
        others[0].set(title="Speed-up over the CPU", ylabel="times", yscale="log")
        others[1].set(title="Labels equal to the CPU's", ylabel="% of rows", ylim=(0, 104))
    for ax in axes:
        # Logarithmic axes write their ticks as formulas unless they are told otherwise.
        ax.set_xticks(sorted({timing.n_samples for timing in comparison.timings}))
        ax.xaxis.set_major_formatter("{x:,.0f}")
        ax.tick_params(axis="x", labelrotation=45)
        ax.yaxis.set_major_formatter("{x:g}")
        if ax.get_yscale() == "log":
            low, high = np.log10(ax.get_ylim())
            ax.set_ylim(10 ** np.floor(low), 10 ** np.ceil(high))
        ax.minorticks_off()
        ax.set_xlabel("rows")
        ax.grid(axis="y")
    figure.legend(loc="outside lower left", ncols=3 if has_gpu else 1)
    return figure
