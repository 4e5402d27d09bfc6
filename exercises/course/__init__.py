"""The grader and the demonstrations. Every handout gets a copy, so there are no answers here."""
