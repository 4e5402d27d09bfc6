"""Problems for chapter 1 to solve, and the command that runs it."""
