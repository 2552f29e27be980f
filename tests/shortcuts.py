"""What the tests leave out where they do not look at it. Each takes more time than training a tiny model."""

from functools import partial


def skip_syncing(patch):
    """What is written survives a kill all the same. Only a power cut would show the difference."""
    patch.setattr("os.fsync", lambda descriptor: None)


def skip_rendering(patch):
    """Figures are drawn, and their files are empty."""
    patch.setattr("headstart.report.canvas.render", lambda figure, form: b"")


def skip_drawing(patch):
    """Figures are chosen and given their data, and their files are empty."""
    from headstart.report.contents import Contents

    add = Contents._figure

    def blank(*data):
        return None

    def add_blank(self, section, name, task, caption, draw):
        add(self, section, name, task, caption, partial(blank, *draw.args))

    patch.setattr(Contents, "_figure", add_blank)
    skip_rendering(patch)


def skip_report(patch):
    """No spreadsheet, table or page is written. `Results` has every frame all the same."""
    patch.setattr("headstart.report.files.write_report", lambda *arguments: None)
