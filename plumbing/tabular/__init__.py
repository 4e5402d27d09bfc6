"""Problems for chapter 1 to solve, and the command that runs it."""

from plumbing.tabular.mazes import from_maze
from plumbing.tabular.models import Model
from plumbing.tabular.tables import read_table
from plumbing.tabular.worlds import collect, from_function, from_gymnasium

__all__ = ["Model", "collect", "from_function", "from_gymnasium", "from_maze", "read_table"]
