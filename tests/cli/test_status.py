from gpukmeans.progress import Event
from gpukmeans_cli.status import LiveLine, PlainLines


def on_screen(written):
    line = ""
    for part in written.split("\r"):
        line = part + line[len(part) :]
    return line.rstrip()


def test_the_live_line_follows_the_work_and_leaves_nothing(capsys):
    status, written = LiveLine("Clustering"), ""
    for event, expected in [
        (Event("start", 0, 3), "Clustering: start 1 of 3, 1 s"),
        (Event("compiling"), "Compiling for this machine (first run only), 1 s"),
        (Event("compiled"), "Clustering: start 1 of 3, 1 s"),
        (Event("seeding", 4, 10), "Clustering: start 1 of 3, seeding 4 of 10, 1 s"),
        (Event("iterating", 7, 300), "Clustering: start 1 of 3, iteration 7, 1 s"),
    ]:
        status.record(event)
        status.draw(1.0)
        written += capsys.readouterr().err
        assert on_screen(written) == expected
    status.clear()
    assert on_screen(written + capsys.readouterr().err) == ""


def test_an_hour_of_work_logs_a_few_plain_lines(capsys):
    status = PlainLines("Clustering")
    for second in range(3600):
        for event in (Event("compiling"), Event("compiled"), Event("iterating", second, 3600)):
            status.record(event)
        status.draw(second)
    out, err = capsys.readouterr()
    assert out == ""
    assert err.startswith("Compiling for this machine (first run only)\nClustering: iteration 2,")
    assert (err.count("Compiling"), err.count("\n"), err.count("\r")) == (1, 12, 0)
