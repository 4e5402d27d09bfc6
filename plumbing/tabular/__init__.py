"""Problems for chapter 1 to solve, and the command that runs it."""

from plumbing.tabular.mazes import Maze
from plumbing.tabular.models import Model
from plumbing.tabular.tables import read_table
from plumbing.tabular.worlds import FunctionWorld, GymWorld, collect

from_maze, from_function, from_gymnasium = Maze, FunctionWorld, GymWorld
__all__ = ["Model", "collect", "from_function", "from_gymnasium", "from_maze", "read_table"]
