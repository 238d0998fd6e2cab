"""`python -m tuning.report`."""

from tuning.report import main

main()
