"""Runs of a DQN: choosing, supervising, scoring, saving and showing them."""
