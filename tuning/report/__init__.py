"""The docs' tables and plots, from the committed results and the zoo's cards."""
