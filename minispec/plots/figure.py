"""A Figure subclass for notebooks. This module loads matplotlib, so import it lazily."""

from io import BytesIO

from matplotlib.figure import Figure


class NotebookFigure(Figure):
    """A Figure that Jupyter displays as an image.

    A plain Figure is displayed as its text representation until pyplot has been used.
    """

    def _repr_png_(self) -> bytes:
        """Render the figure as PNG bytes. The name is part of IPython's display protocol."""
        buffer = BytesIO()
        self.savefig(buffer, format="png", dpi=100)
        return buffer.getvalue()
